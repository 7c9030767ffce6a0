"""A usage check returns a verdict on each model and column, and what is safe to retire."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Self

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.results.base import ABSENT, Absent, Cut, Result
from airflow_dbt_audit.results.query_log import LogSummary


class Verdict(StrEnum):
    """The verdicts are tried in this order."""

    USED = "used"
    NEEDED = "needed"
    UNKNOWN = "unknown"
    TOO_NEW = "too_new"
    UNUSED = "unused"


@dataclass(frozen=True)
class UsageWindow:
    """This time was looked at, bounds included."""

    start: datetime
    end: datetime


@dataclass(frozen=True, kw_only=True)
class ColumnUsage:
    """It says how much one column was read."""

    column_name: str
    verdict: Verdict
    reason: str | Absent | None = ABSENT
    """It is null where the counts say all. A result that was cut may lack this key and ``last_queried_at``."""
    needed_by: tuple[str, ...] = ()
    """It says what depends on the column, if the verdict is ``needed``."""
    named: int
    """So many user queries refer to the column, in any clause."""
    star: int
    """So many user queries read it only through a ``*``."""
    last_queried_at: datetime | Absent | None = ABSENT
    window: UsageWindow | Absent = ABSENT
    """This key and ``threshold`` are there only where ``meta.audit`` makes them differ from the result's own."""
    threshold: int | Absent = ABSENT

    def without_detail(self) -> Self:
        return replace(self, reason=ABSENT, last_queried_at=ABSENT, needed_by=self.needed_by[:1])


@dataclass(frozen=True, kw_only=True)
class ModelUsage:
    """It says how much one model was read."""

    relation: str
    """It is the name as you would type it. The next three keys are its parts as the catalog stores them."""
    database: str
    schema: str
    name: str
    unique_id: str | None
    """It names the dbt node, if a manifest has one."""
    kind: str
    """It is ``table``, ``view`` or the like."""
    verdict: Verdict
    reason: str
    needed_by: tuple[str, ...] = ()
    """It says what depends on the model, such as ``exposure Sales``, if the verdict is ``needed``."""
    user_queries: int
    """It counts people's queries in the window, direct or through views."""
    indirect_queries: int
    """So many of them reached the model only through views."""
    other_reads: int
    """It counts the loads and exports in the window that are not dbt's."""
    background_scans: int = 0
    """It counts a BI tool's scans in the window, which are set aside."""
    users: tuple[str, ...]
    """These users sent the queries."""
    user_count: int
    last_queried_at: datetime | None
    """It is the time of the last user query, also before the window."""
    first_seen_at: datetime | None
    """It is the earliest evidence of the model, or null if there is none or no verdict depends on it."""
    queries_by_day: Mapping[str, int]
    """It has the days, in UTC, that had any queries."""
    size_bytes: int | None
    """It is null where the catalog does not tell."""
    columns: tuple[ColumnUsage, ...]
    """It has the columns that were asked for."""
    column_verdicts: Mapping[str, tuple[str, ...]] | Absent = ABSENT
    """It names the columns by verdict. Only a result whose ``columns`` were cut has this key."""
    window: UsageWindow | Absent = ABSENT
    """This key and ``threshold`` are there only where ``meta.audit`` makes them differ from the result's own."""
    threshold: int | Absent = ABSENT

    @property
    def column_names(self) -> Mapping[str, tuple[str, ...]]:
        """Return the columns' names by verdict, whether the result was cut or not."""
        verdicts = dict.fromkeys(column.verdict for column in self.columns)
        return self.column_verdicts or {
            verdict: tuple(each.column_name for each in self.columns if each.verdict == verdict) for verdict in verdicts
        }

    def without_column_detail(self) -> Self:
        return replace(self, columns=tuple(column.without_detail() for column in self.columns))

    def with_column_verdicts_only(self) -> Self:
        return replace(self, columns=(), column_verdicts=self.column_names)


@dataclass(frozen=True)
class RetirementCandidate:
    """Nobody reads this model, and nothing needs it."""

    model: str
    unique_id: str
    relation: str
    size_bytes: int | None
    remove_with: tuple[str, ...] = ()
    """These ephemeral models, unit tests and singular tests have to be deleted with it."""
    builds: int | None = None
    """It was built so often in the window, as far as the log or the run results show."""
    build_seconds: float | None = None
    """Those builds took so long in all. This and the next figures are null where nothing tells them."""
    build_seconds_from: str | None = None
    """It is ``log``, or ``run_results`` for an estimate: the mean of the recorded builds, times ``builds``."""
    bytes_billed: int | None = None
    credits: float | None = None
    cost: float | None = None
    """The builds and the storage cost so much in the window, by ``rates``. Without a rate it is null."""


@dataclass(frozen=True)
class KeptModel:
    """This model was checked and must stay."""

    model: str
    unique_id: str
    relation: str
    kept_by: tuple[str, ...]
    """Each is ``keep`` (a setting in ``meta.audit``),
    ``used``, ``unknown`` or ``too_new`` (what people's queries say), ``other_reads`` (a load or export),
    ``copy`` (people query another target's table of the model),
    ``exposure``, ``descendant`` (a model that is kept or was not checked), ``view`` (another view, or a function),
    ``server`` (a foreign key, trigger, policy or the like), ``dependant`` (a test, hook, analysis, the semantic layer
    or the like) or ``public`` (other dbt projects may read it)."""
    reason: str


@dataclass(frozen=True)
class Retirement:
    """It sorts the checked models into those that may go and those that may not."""

    candidates: tuple[RetirementCandidate, ...]
    """They are in an order in which to drop them: the largest saving first, but each before all that it reads."""
    size_bytes: int | None
    """It is the sum of the candidates' sizes, as far as the catalog has them."""
    kept: tuple[KeptModel, ...]
    build_seconds: float | None = None
    """This and the next three keys are the sums of the candidates' figures, as far as those are known."""
    bytes_billed: int | None = None
    credits: float | None = None
    cost: float | None = None
    dbt_project_yml: str | None = None
    """These lines of dbt_project.yml disable all the candidates."""
    schemas: tuple[str, ...] = ()
    """The candidates were checked in these schemas."""
    targets: tuple[str, ...] = ()
    """These dbt targets built them there, as far as dbt's comments in the log tell."""
    copies_in: tuple[str, ...] = ()
    """These schemas have other copies of candidates, which got no verdict."""

    @property
    def caution(self) -> list[str]:
        """Say what was checked, since a model is retired in all targets at once."""
        if not self.schemas:
            return []
        target = f" (dbt target {listing(self.targets)})" if self.targets else ""
        return [
            f"These models were checked only in {listing(self.schemas, len(self.schemas))}{target}.",
            *([f"Their copies in {listing(self.copies_in)} were not checked."] if self.copies_in else []),
            "Disabling or deleting a model stops it in every target, so go on only if production was checked.",
        ]


def _cut_models(what: str, cut: Callable[[ModelUsage], ModelUsage]) -> Cut:
    return Cut(what, lambda result: replace(result, models=tuple(map(cut, result.models))))


@dataclass(frozen=True, kw_only=True)
class UsageResult(Result):
    """``check_usage`` returns this."""

    kind = "usage"

    window: UsageWindow
    threshold: int
    count_star: bool
    """It says whether a read through ``*`` counted."""
    direct_only: bool = True
    """It is true if only people's own queries counted, as in every result of the first release."""
    fail_on: str
    fail_on_unknown: bool
    counts: Mapping[str, int]
    """It counts the models by verdict."""
    column_counts: Mapping[str, int]
    """It counts the columns by verdict."""
    models: tuple[ModelUsage, ...]
    left_out: tuple[str, ...] = ()
    """These models were not checked, since their ``meta.audit`` has ``enabled: false``."""
    log: LogSummary
    retirement: Retirement | None
    """It is null without a manifest."""

    @property
    def has_findings(self) -> bool:
        findings = (Verdict.UNUSED, Verdict.UNKNOWN)
        return any(counts[verdict] for counts in (self.counts, self.column_counts) for verdict in findings)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return [Relation(model.database, model.schema, model.name) for model in self.models], []

    def without_reasons(self) -> Self:
        models = tuple(replace(model, reason="", needed_by=model.needed_by[:1]) for model in self.models)
        if plan := self.retirement:
            plan = replace(plan, kept=tuple(replace(model, reason="") for model in plan.kept))
        return replace(self, models=models, retirement=plan)

    cuts = (
        _cut_models("the columns' reasons, last reads, and all but one of needed_by", ModelUsage.without_column_detail),
        _cut_models("queries_by_day", lambda model: replace(model, queries_by_day={})),
        _cut_models("all but 10 users of each model", lambda model: replace(model, users=model.users[:10])),
        _cut_models(
            "the columns' counts (their verdicts are in column_verdicts)", ModelUsage.with_column_verdicts_only
        ),
        Cut("the models' reasons, and all but one of needed_by", without_reasons),
    )
