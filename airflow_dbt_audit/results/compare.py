"""A comparison returns its verdict, what limits that verdict, and its findings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.results.base import Cut, Result
from airflow_dbt_audit.results.compare_findings import (
    ColumnResult,
    FindingQuery,
    ModifiedSample,
    PerSide,
    RepeatedKeys,
    RowStatuses,
    Sample,
    SchemaEntry,
    Value,
)
from airflow_dbt_audit.results.explanations import Expected, Explanation
from airflow_dbt_audit.results.transfer import Transfer

_FEW_COLUMNS = 100
_FEW_EXPLANATIONS = 20
COLUMN_WAIVERS = {"tolerance": "within a tolerance", "excluded_column": "left out"}
"""A wide table can have thousands of waivers of these kinds, one for each column."""


@dataclass(frozen=True)
class SideName:
    """It says what one side is. A query has only a label and a connection."""

    label: str
    """Reports call the side by this name."""
    conn_id: str
    relation: str | None = None
    """It is the name as you would type it. The next three keys are its parts as the catalog stores them."""
    database: str | None = None
    schema: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class EventTimeWindow:
    """It is the range of ``event_time`` that both sides cover, bounds included."""

    column: str
    start: Value
    end: Value
    left_out: PerSide
    """These rows lie outside the range, and were not compared."""


@dataclass(frozen=True)
class DetailsLocation:
    """It says where the row for each key and column was written."""

    table: str
    comparison_id: str
    """This comparison's rows have that value in the table."""
    database: str
    schema: str
    name: str


@dataclass(frozen=True)
class Inconclusive:
    """It says why finding no difference would prove nothing."""

    reason: str
    """It is ``policy`` or ``no_rows``, or in a change audit also ``incremental``."""
    detail: str


@dataclass(frozen=True)
class Waiver:
    """A waiver narrows what "equal" or "passed" means."""

    kind: str
    """It is ``tolerance``, ``filter`` (for ``where``), ``window`` (for ``event_time``), ``excluded_column`` (also for
    one that only B has), ``excluded_path``, ``normalization``, ``timezone``, or ``allowance`` (for
    ``max_difference_percent``, ``expect``, a lenient ``fail_on``, and ``allow``)."""
    column_name: str | None
    detail: str


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    """``compare`` returns this. Whatever was not computed is null."""

    kind = "compare"

    equal: bool | None
    """It says whether the compared data agree. It is null if no difference was found but that proves nothing."""
    inconclusive: tuple[Inconclusive, ...] = ()
    """If it is not empty, the check fails. Differences that were found stand."""
    waivers: tuple[Waiver, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Each sentence names a place where the role could not look for policies."""
    same_source: bool = False
    """It is true if both sides are one table or query."""
    a: SideName
    b: SideName
    depth: str
    fail_on: str
    emojis: bool
    primary_key: tuple[str, ...] | None
    """It lists the key's columns, or its one SQL expression."""
    primary_key_source: str | None
    """It is ``argument``, or from a manifest ``constraint``, ``unique_key`` or ``test``."""
    where: str | None
    """It is the filter on one line, cut to 1,000 characters, or ``***`` if any column is masked."""
    tolerance: Mapping[str, float | Mapping[str, float]]
    max_difference_percent: float
    difference_percent: float | None = None
    """This share of the keys counts against ``max_difference_percent``."""
    explanations: tuple[Explanation, ...] | None = None
    """They say how and where the sides differ, with the most rows first. It is null if ``explain`` is off or failed."""
    expected: Expected | None = None
    """It says what ``expect`` covers. It is null if nothing is expected."""
    row_counts: PerSide | None = None
    """It counts the rows that were compared."""
    rows: RowStatuses | None = None
    repeated_keys: RepeatedKeys | None = None
    null_keys: PerSide | None = None
    """It counts the rows with a NULL in any part of the key."""
    window: EventTimeWindow | None = None
    schema: tuple[SchemaEntry, ...]
    columns: tuple[ColumnResult, ...] | None = None
    samples: Mapping[str, tuple[Sample, ...]] | None = None
    """It has a list for each status of ``rows``. A value that JSON cannot hold exactly, such as a decimal, is text."""
    extra_samples: tuple[ModifiedSample, ...] = ()
    """Every column with conflicts has a modified sample. Those for which ``sample_limit`` has no room are here."""
    queries: tuple[FindingQuery, ...] = ()
    """Each lists the rows of a status, or of one of the 50 worst columns. With masks and ``where`` there are none."""
    compared_on: date | None = None
    """It is the day of the comparison, in UTC."""
    details: DetailsLocation | None = None
    transfer: Transfer | None = None
    """It says how the rows of two connections came together. It is null if none had to."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Open a stored result. The first release stored no waivers, so they are worked out from its arguments."""
        result = super().from_dict(stored)
        return result if "waivers" in stored else replace(result, waivers=tuple(waivers_of(result)))

    @property
    def has_findings(self) -> bool:
        return self.equal is False or bool(self.inconclusive)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return _relations(self.a, self.b), _relations(self.details)

    def with_few_samples(self, most: int = 3) -> Self:
        samples = self.samples and {status: each[:most] for status, each in self.samples.items()}
        return replace(self, samples=samples, extra_samples=(), queries=self.queries[:most])

    def with_few_explanations(self) -> Self:
        return replace(self, explanations=self.explanations and self.explanations[:_FEW_EXPLANATIONS])

    def without_value_buckets(self) -> Self:
        return replace(self, columns=self.columns and tuple(replace(each, values=None) for each in self.columns))

    def with_changed_schema_only(self) -> Self:
        return replace(self, schema=tuple(entry for entry in self.schema if not entry.type_match))

    def with_differing_columns_only(self) -> Self:
        return replace(self, columns=self.columns and tuple(each for each in self.columns if each.has_difference))

    def with_few_columns(self) -> Self:
        worst = self.columns and tuple(sorted(self.columns, key=lambda each: -each.conflicting_values)[:_FEW_COLUMNS])
        return replace(self, columns=worst, schema=self.schema[:_FEW_COLUMNS], waivers=_few_waivers(self.waivers))

    cuts = (
        Cut("all but 3 samples of each status", with_few_samples),
        Cut("the samples", lambda result: result.with_few_samples(0)),
        Cut("each column's values", without_value_buckets),
        Cut("the schema of columns whose types match", with_changed_schema_only),
        Cut("the counts of columns without a difference", with_differing_columns_only),
        Cut(f"all but {_FEW_COLUMNS} columns", with_few_columns),
        Cut(f"all but {_FEW_EXPLANATIONS} explanations", with_few_explanations),
    )


def waivers_of(result: CompareResult) -> Iterator[Waiver]:
    """Yield the waivers that follow from a result's other fields, which are all but those of ``allow``."""
    for column, bound in result.tolerance.items():
        within = f"{100 * bound['relative']:g}%" if isinstance(bound, Mapping) else f"{bound:g}"
        yield Waiver("tolerance", column, f"{column} within {within}")
    if result.where:
        yield Waiver("filter", None, f"only rows where {result.where}")
    if window := result.window:
        rows = f"{plural(window.left_out.a, 'row')} of A and {plural(window.left_out.b, 'row')} of B"
        yield Waiver("window", window.column, f"{rows} left out by the window on {window.column}")
    for entry in result.schema:
        if entry.excluded or not entry.in_a:
            why = "" if entry.excluded else " (only in B)"
            yield Waiver("excluded_column", entry.column_name, f"{entry.column_name}{why} left out")
    if expected := result.expected:
        what = listing(expected.columns) if expected.columns else "rows"
        yield Waiver("allowance", None, f"{what} may differ{f' where {expected.where}' if expected.where else ''}")
    if share := result.max_difference_percent:
        yield Waiver("allowance", None, f"up to {share:g}% of the keys may differ")
    if result.fail_on == "never":
        yield Waiver("allowance", None, "nothing fails the check")
    elif result.fail_on == "conflicting_values" and result.primary_key:
        yield Waiver("allowance", None, "rows may be added and removed")


def _few_waivers(waivers: tuple[Waiver, ...]) -> tuple[Waiver, ...]:
    """Keep the first waivers on columns, count the rest of them, and keep all others."""
    on_columns = [waiver for waiver in waivers if waiver.kind in COLUMN_WAIVERS]
    if not (rest := Counter(waiver.kind for waiver in on_columns[_FEW_COLUMNS:])):
        return waivers
    counted = [Waiver(kind, None, f"{plural(n, 'more column')} {COLUMN_WAIVERS[kind]}") for kind, n in rest.items()]
    return (*(each for each in waivers if each.kind not in COLUMN_WAIVERS), *on_columns[:_FEW_COLUMNS], *counted)


def _relations(*named: Any) -> list[Relation]:
    return [Relation(each.database, each.schema, each.name) for each in named if each and each.name]
