"""Turn the evidence and the dependencies into a verdict for each model and column."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing, plural, spell_length, spell_time
from airflow_dbt_audit.results.base import ABSENT
from airflow_dbt_audit.results.usage import ColumnUsage, ModelUsage, UsageWindow, Verdict
from airflow_dbt_audit.usage.attribution.evidence import Evidence, ReadCounts, TableOrColumn
from airflow_dbt_audit.usage.dependencies.from_settings import KEEP
from airflow_dbt_audit.usage.dependencies.graph import Dependency, DependencyGraph, Keep
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.models.selection import CheckedModel
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY, from_micros

_NO_AGE = "Nothing tells the model's age: it is not in the log, and no catalog or profile_table dates it."
_ONLY_STAR = (
    "Only a * reads it, and the log cannot tell whether the reader uses it. "
    "Set count_star to say whether such a read counts."
)
_KEEP = {Verdict.UNUSED: Keep.NO, Verdict.UNKNOWN: Keep.MAYBE}


class Decision(NamedTuple):
    verdict: Verdict
    reason: str | None = None
    needed_by: tuple[str, ...] = ()


class VerdictRules:
    """The first verdict that fits applies."""

    def __init__(self, windows: Sequence[Evidence], found: Sequence[Dependency], catalog_gaps: Sequence[str]) -> None:
        """:param windows: the evidence for each window. The last is that of the check as a whole."""
        self._by_length = {evidence.arguments.length: evidence for evidence in windows}
        self._arguments, self._catalog_gaps, models = windows[-1].arguments, catalog_gaps, windows[-1].models
        model_of = {table: model.relation for model in models for table in model.stored}
        read = (each for evidence in windows for each in evidence.columns_read)
        keep = {TableOrColumn(model_of.get(table, table), column): Keep.YES for table, column in read}
        for model in models:
            for column in (None, *model.columns):
                verdict = self._by_log(model, column, counts_writes=True).verdict
                keep[TableOrColumn(model.relation, column)] = _KEEP.get(verdict, Keep.YES)
        self.graph = DependencyGraph(found, keep, self._arguments.count_star)

    def by_people(self, model: CheckedModel) -> Verdict:
        """Return the verdict that people's own queries give."""
        return self._by_log(model, None, counts_writes=False).verdict

    def model_usage(self, model: CheckedModel, sizes: Mapping[Relation, int]) -> ModelUsage:
        evidence = self._evidence(model, None)
        counts = evidence.of(model)
        users = sorted({(user or "").strip() for user in counts.users} - {""})
        verdict, reason, needed_by = self._decide(model, None)
        counted = None if verdict in (Verdict.UNKNOWN, Verdict.TOO_NEW) else self._against_threshold(model, None)
        known_sizes = [sizes[table] for table in model.stored if table in sizes]
        return ModelUsage(
            relation=model.label,
            **model.relation._asdict(),
            unique_id=model.unique_id,
            kind=model.table.kind,
            verdict=verdict,
            reason=" ".join(filter(None, [counted, reason])),
            needed_by=needed_by,
            user_queries=counts.named,
            indirect_queries=counts.indirect,
            other_reads=counts.other_named,
            background_scans=counts.background_scans,
            users=tuple(users),
            user_count=len(users),
            last_queried_at=_time(counts.last),
            first_seen_at=_time(counts.first_seen) if evidence.undecided(model) else None,
            queries_by_day={_date(day): count for day, count in sorted(counts.by_day.items())},
            size_bytes=sum(known_sizes) if known_sizes else None,
            columns=tuple(self._column_usage(model, name) for name in model.columns),
            **self._own_criteria(model, None),
        )

    def _evidence(self, model: CheckedModel, column: str | None) -> Evidence:
        return self._by_length[model.criteria[column].length]

    def _counts(self, model: CheckedModel, column: str | None) -> ReadCounts:
        counts = self._evidence(model, column).of(model)
        return counts if column is None else counts.columns[column]

    def _own_criteria(self, model: CheckedModel, column: str | None) -> dict[str, Any]:
        (length, threshold, _), usual = model.criteria[column], self._arguments
        return {
            "window": ABSENT if length == usual.length else UsageWindow(usual.end - length, usual.end),
            "threshold": ABSENT if threshold == usual.threshold else threshold,
        }

    def _column_usage(self, model: CheckedModel, name: str) -> ColumnUsage:
        counts, (verdict, reason, needed_by) = self._counts(model, name), self._decide(model, name)
        if verdict in (Verdict.USED, Verdict.UNUSED) and any(self._own_criteria(model, name).values()):
            reason = " ".join(filter(None, [self._against_threshold(model, name), reason]))
        if verdict is Verdict.UNUSED and model.table.unreadable:
            verdict, reason = Verdict.UNKNOWN, "The view cannot be read, so its columns may have changed. Mend it."
        return ColumnUsage(
            column_name=name,
            verdict=verdict,
            reason=reason,
            needed_by=needed_by,
            named=counts.named,
            star=counts.star,
            last_queried_at=_time(counts.last),
            **self._own_criteria(model, name),
        )

    def _decide(self, model: CheckedModel, column: str | None) -> Decision:
        item, is_direct = TableOrColumn(model.relation, column), self._arguments.direct_only
        logged = self._by_log(model, column, counts_writes=not is_direct)
        if logged.verdict is Verdict.USED:
            return logged
        found = [each for each in self.graph.on(item) if not is_direct or each.dependant.kind == KEEP]
        keeping = {each.dependant.name for each in found if self.graph.keeps(each) is Keep.YES}
        if needed_by := (*sorted(keeping), *logged.needed_by):
            return Decision(Verdict.NEEDED, f"It is needed by {listing(needed_by)}.", needed_by)
        if logged.verdict is Verdict.UNKNOWN:
            return logged
        if perhaps := [_might_need(each, self.graph) for each in found if self.graph.keeps(each) is Keep.MAYBE]:
            return Decision(Verdict.UNKNOWN, min(perhaps))
        idle = sorted({each.dependant.name for each in found if each.holder != TableOrColumn(item.relation)})
        if idle and logged.verdict is Verdict.UNUSED:
            return Decision(Verdict.UNUSED, f"Only what can go too depends on it: {listing(idle)}. Remove that first.")
        return logged

    def _by_log(self, model: CheckedModel, column: str | None, *, counts_writes: bool) -> Decision:
        evidence, counts = self._evidence(model, column), self._counts(model, column)
        arguments = evidence.arguments
        if evidence.is_used(counts):
            return Decision(Verdict.USED)
        if counts_writes and (writes := counts.other_named + (counts.other_star if arguments.count_star else 0)):
            return Decision(Verdict.NEEDED, None, (plural(writes, "write or export", "writes or exports"),))
        if doubt := self._doubt(evidence, model, counts):
            return Decision(Verdict.UNKNOWN, doubt)
        star_might_count = counts.named + counts.star >= counts.threshold or (counts_writes and counts.other_star)
        if star_might_count and arguments.count_star is None:
            return Decision(Verdict.UNKNOWN, _ONLY_STAR)
        if (first_seen := _time(evidence.of(model).first_seen)) is None:
            return Decision(Verdict.UNKNOWN, _NO_AGE)
        if first_seen > arguments.start:
            return Decision(
                Verdict.TOO_NEW, f"The model was first seen at {spell_time(first_seen)}, inside the window."
            )
        return Decision(Verdict.UNUSED)

    def _doubt(self, evidence: Evidence, model: CheckedModel, counts: ReadCounts) -> str | None:
        if self._catalog_gaps:
            return self._catalog_gaps[0]
        if evidence.of(model).is_unread:
            return None
        if gap := next(
            filter(None, [evidence.log.shortfall, *map(evidence.log.table_omissions.get, model.stored)]), None
        ):
            return gap
        if not (doubts := [*counts.doubts.items(), *evidence.doubts.items()]):
            return None
        cause, doubt = max(doubts, key=lambda each: (each[1].calls, each[0].name))
        wording = evidence.log.doubt_wording.get(cause, cause.value)
        reason = f"{plural(doubt.calls, 'query', 'queries')} might read it: {wording}."
        if cause is DoubtCause.NO_TIME:
            return reason
        by = f" by {listing(users, 3)}" if (users := sorted(filter(None, doubt.latest.users))) else ""
        return f"{reason} Last run at {spell_time(from_micros(doubt.latest.last))}{by}."

    def _against_threshold(self, model: CheckedModel, column: str | None) -> str:
        counts, (length, threshold, _) = self._counts(model, column), model.criteria[column]
        queries = counts.named + (counts.star if self._arguments.count_star else 0)
        window = "the window" if length == self._arguments.length else f"its own window of {spell_length(length)}"
        counted = plural(queries, "user query", "user queries") if queries else "No user query"
        below = f", below the threshold of {threshold:,}" if 0 < queries < threshold else ""
        return f"{counted} in {window}{below}."


def _might_need(dependency: Dependency, dependencies: DependencyGraph) -> str:
    name = dependency.dependant.name
    if dependency.doubt:
        return f"It might be needed by {name}: {dependency.doubt}."
    if dependency.passed_as is None:
        return f"It is read by {name}, whose own use is unknown."
    if dependency.holder and dependencies.must_keep(dependency.holder) is Keep.NO:
        return f"Only a * passes it on to {name}, where nobody reads it. Set count_star to say whether that counts."
    if dependencies.is_checked(dependency.holder):
        return f"A * passes it on to {name}, where its use is unknown."
    return f"A * passes it on to {name}, where it was not checked. Check that model's columns too."


def _time(micros: int | None) -> datetime | None:
    return None if micros is None else from_micros(micros)


def _date(day: int) -> str:
    return from_micros(day * MICROS_A_DAY).date().isoformat()
