"""What a comparison answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.reports.compare import summarise
from airflow_dbt_audit.results.base import Result, as_plain
from airflow_dbt_audit.results.compare_abridging import CUTS

#: A value in a sample. Whatever JSON cannot hold exactly, such as a decimal or a time, is text.
Value = str | int | float | bool | None


@dataclass(frozen=True)
class SideName:
    """What one side is. A query has no relation."""

    label: str
    conn_id: str
    relation: str | None = None
    database: str | None = None
    schema: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class PerSide:
    """A count for each side."""

    a: int
    b: int


@dataclass(frozen=True)
class SchemaEntry:
    """A column of either side. Positions start at 1; whatever a side lacks is None."""

    column_name: str
    b_column_name: str | None
    in_a: bool
    in_b: bool
    a_position: int | None
    b_position: int | None
    a_type: str | None
    b_type: str | None
    position_match: bool
    type_match: bool
    #: Left out by ``columns`` or ``exclude_columns``.
    excluded: bool


@dataclass(frozen=True)
class RowStatuses:
    """How many keys, or without a key how many rows, have each status."""

    identical: int = 0
    modified: int = 0
    added: int = 0
    removed: int = 0
    nonunique_pk: int = 0


@dataclass(frozen=True)
class RepeatedKeys:
    """The keys that were set aside because they repeat."""

    keys: int = 0
    #: Those whose rows differ as multisets.
    conflicting_keys: int = 0
    #: Of the rows that ``nonunique_pk`` counts, those without an equal on the other side.
    conflicting_rows: int = 0


@dataclass(frozen=True)
class Share:
    """A number of keys, also as a share of all that were not set aside."""

    count: int
    percent: float


@dataclass(frozen=True)
class ValueBuckets:
    """Each key is in exactly one of these."""

    perfect_match: Share
    both_null: Share
    missing_from_a: Share
    missing_from_b: Share
    null_in_a_only: Share
    null_in_b_only: Share
    values_differ: Share


@dataclass(frozen=True)
class ColumnResult:
    """One compared column, over all keys that were not set aside."""

    column_name: str
    has_difference: bool
    perfect_match: int
    null_in_a: int
    null_in_b: int
    missing_from_a: int
    missing_from_b: int
    conflicting_values: int
    values: ValueBuckets


@dataclass(frozen=True)
class Change:
    """A cell's old and new value."""

    a: Value
    b: Value


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One key of some status."""

    number: int
    key: Mapping[str, Value] | None


@dataclass(frozen=True, kw_only=True)
class RowSample(Sample):
    """An identical, added or removed row."""

    values: Mapping[str, Value]
    #: How many rows this one stands for; more than one only without a key.
    count: int = 1


@dataclass(frozen=True, kw_only=True)
class ModifiedSample(Sample):
    """The changed columns of a key that both sides have."""

    changes: Mapping[str, Change]


@dataclass(frozen=True, kw_only=True)
class RepeatedSample(Sample):
    """A key that repeats."""

    a_rows: int
    b_rows: int
    conflicting: bool


@dataclass(frozen=True)
class Window:
    """The range of ``event_time`` that both sides cover, bounds included."""

    column: str
    start: Value
    end: Value
    left_out: PerSide


@dataclass(frozen=True)
class Details:
    """Where the row per key and column was written."""

    table: str
    comparison_id: str
    database: str
    schema: str
    name: str


@dataclass(frozen=True)
class Doubt:
    """Why finding no difference would prove nothing."""

    #: ``policy`` or ``no_rows``.
    reason: str
    detail: str


@dataclass(frozen=True)
class Waiver:
    """Something that narrows what "equal" or "passed" means."""

    #: ``tolerance``, ``filter``, ``window``, ``excluded_column`` or ``allowance``.
    kind: str
    column_name: str | None
    detail: str


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    """The answer of :func:`compare`. Whatever was not computed is None."""

    kind = "compare"
    cuts = CUTS

    equal: bool | None
    inconclusive: tuple[Doubt, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    #: A sentence for each place where the role could not look for policies.
    unchecked: tuple[str, ...] = ()
    #: Whether both sides are one relation or query.
    same_source: bool = False
    a: SideName
    b: SideName
    depth: str
    fail_on: str
    emojis: bool
    #: Column names, or one SQL expression.
    primary_key: tuple[str, ...] | None
    #: ``argument``, or from a manifest ``constraint``, ``unique_key`` or ``test``.
    primary_key_source: str | None
    where: str | None
    tolerance: Mapping[str, float | Mapping[str, float]]
    max_difference_percent: float
    difference_percent: float | None = None
    row_counts: PerSide | None = None
    rows: RowStatuses | None = None
    repeated_keys: RepeatedKeys | None = None
    #: Rows with a NULL in any part of the key.
    null_keys: PerSide | None = None
    window: Window | None = None
    schema: tuple[SchemaEntry, ...]
    columns: tuple[ColumnResult, ...] | None = None
    samples: Mapping[str, tuple[Sample, ...]] | None = None
    details: Details | None = None

    @property
    def summary(self) -> str:
        return summarise(as_plain(self))

    @property
    def has_findings(self) -> bool:
        return self.equal is False or bool(self.inconclusive)

    @property
    def datasets(self) -> tuple[tuple[Relation, ...], tuple[Relation, ...]]:
        """The relations that were read, and those that were written."""
        return _relations(self.a, self.b), _relations(self.details)


def _relations(*named: Any) -> tuple[Relation, ...]:
    return tuple(Relation(each.database, each.schema, each.name) for each in named if each and each.name)
