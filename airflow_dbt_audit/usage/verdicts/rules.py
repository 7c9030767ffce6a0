"""From evidence to verdicts."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.reports.usage import spell_time
from airflow_dbt_audit.results.usage import ColumnUsage, ModelUsage, Verdict
from airflow_dbt_audit.usage.attribution.evidence import Cause, ColumnEvidence, Doubt, ModelEvidence
from airflow_dbt_audit.usage.attribution.read_counts import Ledger
from airflow_dbt_audit.usage.dependencies.graph import Dependencies, Dependency, Item, Stays
from airflow_dbt_audit.usage.model_selection import Model
from airflow_dbt_audit.warehouse.dialect.usage_log import MICROS_A_DAY, from_micros

_NO_AGE = "Nothing tells the model's age: it is not in the log, and no catalog or profile_table dates it."
_ONLY_STAR = (
    "Only a * reads it, and the log cannot tell whether the reader uses it. "
    "Set count_star to say whether such a read counts."
)
_STAYS = {Verdict.UNUSED: Stays.NO, Verdict.UNKNOWN: Stays.MAYBE}


class Ruling(NamedTuple):
    """A verdict, and why."""

    verdict: Verdict
    reason: str | None = None
    needed_by: tuple[str, ...] = ()


class Judge:
    """Applies the first verdict that fits."""

    def __init__(
        self, ledger: Ledger, options: UsageArguments, shortfall: str | None, catalog_gaps: Sequence[str]
    ) -> None:
        """:param shortfall: why the log does not cover the window, if it does not."""
        self._ledger, self._options, self._shortfall, self._catalog_gaps = ledger, options, shortfall, catalog_gaps

    def is_all_used(self, model: Model) -> bool:
        """Whether the model and its columns are used, so that their age, earlier reads and dependants do not matter."""
        return not any(self.undecided(model))

    def undecided(self, model: Model) -> Iterator[Item]:
        """The model and its columns, as far as they are not used."""
        return (item for item, own in self._items(model) if self._reads(own) < self._options.threshold)

    def stays(self, model: Model) -> dict[Item, Stays]:
        """Whether the log alone keeps the model and each of its columns."""
        evidence = self._ledger.of(model)
        verdicts = {item: self._by_log(own, evidence, counts_writes=True).verdict for item, own in self._items(model)}
        return {item: _STAYS.get(verdict, Stays.YES) for item, verdict in verdicts.items()}

    def by_people(self, model: Model) -> Verdict:
        """The verdict that people's own queries give."""
        return self._by_log(self._ledger.of(model), self._ledger.of(model), counts_writes=False).verdict

    def judge(self, model: Model, size_bytes: int | None, dependencies: Dependencies) -> ModelUsage:
        evidence = self._ledger.of(model)
        queries, users = evidence.by_day.total(), sorted({(user or "").strip() for user in evidence.users} - {""})
        verdict, reason, needed_by = self._rule(Item(model.relation), evidence, evidence, dependencies)
        counted = None if verdict in (Verdict.UNKNOWN, Verdict.TOO_NEW) else self._count_against_threshold(queries)
        return ModelUsage(
            relation=model.label,
            **model.relation._asdict(),
            unique_id=model.unique_id,
            kind=model.table.kind,
            verdict=verdict,
            reason=" ".join(filter(None, [counted, reason])),
            needed_by=needed_by,
            user_queries=queries,
            indirect_queries=evidence.indirect,
            other_reads=evidence.other,
            users=tuple(users),
            user_count=len(users),
            last_queried_at=_time(evidence.last),
            first_seen_at=None if self.is_all_used(model) else _time(evidence.first_seen),
            queries_by_day={_date(day): count for day, count in sorted(evidence.by_day.items())},
            size_bytes=size_bytes,
            columns=tuple(self._column(model, name, dependencies) for name in model.columns),
        )

    def _items(self, model: Model) -> Iterator[tuple[Item, ModelEvidence | ColumnEvidence]]:
        evidence = self._ledger.of(model)
        yield Item(model.relation), evidence
        yield from ((Item(model.relation, name), column) for name, column in evidence.columns.items())

    def _column(self, model: Model, name: str, dependencies: Dependencies) -> ColumnUsage:
        evidence = self._ledger.of(model)
        column = evidence.columns[name]
        verdict, reason, needed_by = self._rule(Item(model.relation, name), column, evidence, dependencies)
        if verdict is Verdict.UNUSED and model.table.unreadable:
            verdict, reason = Verdict.UNKNOWN, "The view cannot be read, so its columns may have changed. Mend it."
        return ColumnUsage(
            column_name=name,
            verdict=verdict,
            reason=reason,
            needed_by=needed_by,
            named=column.named,
            star=column.star,
            last_queried_at=_time(column.last),
        )

    def _rule(
        self, item: Item, own: ModelEvidence | ColumnEvidence, model: ModelEvidence, dependencies: Dependencies
    ) -> Ruling:
        logged = self._by_log(own, model, counts_writes=not self._options.direct_only)
        if logged.verdict is Verdict.USED or self._options.direct_only:
            return logged
        found = dependencies.on(item)
        keeping = {each.dependant.name for each in found if dependencies.keeps(each) is Stays.YES}
        if needed_by := (*sorted(keeping), *logged.needed_by):
            return Ruling(Verdict.NEEDED, f"It is needed by {listing(needed_by)}.", needed_by)
        if logged.verdict is Verdict.UNKNOWN:
            return logged
        if perhaps := [_might_need(each, dependencies) for each in found if dependencies.keeps(each) is Stays.MAYBE]:
            return Ruling(Verdict.UNKNOWN, min(perhaps))
        idle = sorted({each.dependant.name for each in found if each.holder != Item(item.relation)})
        if idle and logged.verdict is Verdict.UNUSED:
            return Ruling(Verdict.UNUSED, f"Only what can go too depends on it: {listing(idle)}. Remove that first.")
        return logged

    def _by_log(self, own: ModelEvidence | ColumnEvidence, model: ModelEvidence, *, counts_writes: bool) -> Ruling:
        if self._reads(own) >= self._options.threshold:
            return Ruling(Verdict.USED)
        if counts_writes and (writes := self._writes(own)):
            return Ruling(Verdict.NEEDED, None, (plural(writes, "write or export", "writes or exports"),))
        if doubt := self._doubt(own, model) or self._star_doubt(own, counts_writes=counts_writes):
            return Ruling(Verdict.UNKNOWN, doubt)
        first_seen = _time(model.first_seen)
        if first_seen is None:
            return Ruling(Verdict.UNKNOWN, _NO_AGE)
        if first_seen > self._options.start:
            return Ruling(Verdict.TOO_NEW, f"The model was first seen at {spell_time(first_seen)}, inside the window.")
        return Ruling(Verdict.UNUSED)

    def _reads(self, own: ModelEvidence | ColumnEvidence) -> int:
        if isinstance(own, ModelEvidence):
            return own.by_day.total()
        return own.named + (own.star if self._options.count_star else 0)

    def _writes(self, own: ModelEvidence | ColumnEvidence) -> int:
        return own.other + (own.other_star if isinstance(own, ColumnEvidence) and self._options.count_star else 0)

    def _star_doubt(self, own: ModelEvidence | ColumnEvidence, *, counts_writes: bool) -> str | None:
        if isinstance(own, ModelEvidence) or self._options.count_star is not None:
            return None
        might_count = own.named + own.star >= self._options.threshold or (counts_writes and own.other_star)
        return _ONLY_STAR if might_count else None

    def _doubt(self, own: ModelEvidence | ColumnEvidence, model: ModelEvidence) -> str | None:
        if self._catalog_gaps:
            return self._catalog_gaps[0]
        if model.is_unread:
            return None
        if gap := next(filter(None, [self._shortfall, *self._ledger.gaps, *model.gaps, *own.gaps]), None):
            return gap
        if every_doubt := [*own.doubts.items(), *self._ledger.doubts.items()]:
            return _explain(*max(every_doubt, key=lambda item: (item[1].calls, item[0].name)))
        return None

    def _count_against_threshold(self, queries: int) -> str:
        counted = plural(queries, "user query", "user queries") if queries else "No user query"
        is_short = 0 < queries < self._options.threshold
        return f"{counted} in the window" + (
            f", below the threshold of {self._options.threshold:,}." if is_short else "."
        )


def _might_need(dependency: Dependency, dependencies: Dependencies) -> str:
    name = dependency.dependant.name
    if dependency.doubt:
        return f"It might be needed by {name}: {dependency.doubt}."
    if dependency.passed_as is None:
        return f"It is read by {name}, whose own use is unknown."
    if dependency.holder and dependencies.of(dependency.holder) is Stays.NO:
        return f"Only a * passes it on to {name}, where nobody reads it. Set count_star to say whether that counts."
    if dependencies.is_judged(dependency.holder):
        return f"A * passes it on to {name}, where its use is unknown."
    return f"A * passes it on to {name}, where it was not checked. Check that model's columns too."


def _explain(cause: Cause, doubt: Doubt) -> str:
    reason = f"{plural(doubt.calls, 'query', 'queries')} might read it: {cause.value}."
    if doubt.latest is None or cause is Cause.NO_TIME:
        return reason
    users = sorted(filter(None, doubt.latest.users))
    by = f" by {listing(users, 3)}" if users else ""
    return f"{reason} Last run at {spell_time(from_micros(doubt.latest.last))}{by}."


def _time(micros: int | None) -> datetime | None:
    return None if micros is None else from_micros(micros)


def _date(day: int) -> str:
    return from_micros(day * MICROS_A_DAY).date().isoformat()
