"""A comparison finds these facts about the schema, the rows and the columns of its two sides."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

Value = str | int | float | bool | None
"""A value that JSON cannot hold exactly, such as a decimal or a time, is text."""


@dataclass(frozen=True)
class PerSide:
    """It holds a count for A, the old side, and one for B, the new side."""

    a: int
    b: int


@dataclass(frozen=True)
class SchemaEntry:
    """It describes a column of either side. Positions start at 1, and whatever a side lacks is null."""

    column_name: str
    """It is the name in A, or in B if A lacks the column."""
    b_column_name: str | None
    in_a: bool
    in_b: bool
    a_position: int | None
    b_position: int | None
    a_type: str | None
    b_type: str | None
    position_match: bool
    type_match: bool
    excluded: bool
    """It is true if ``columns`` or ``exclude_columns`` leaves the column out."""


@dataclass(frozen=True)
class RowStatuses:
    """It counts the keys of each status. Without a key, it counts rows."""

    identical: int = 0
    modified: int = 0
    """Both sides have these keys, and a compared column differs."""
    added: int = 0
    """Only B has these."""
    removed: int = 0
    """Only A has these."""
    nonunique_pk: int = 0
    """These rows were set aside because their key repeats."""


@dataclass(frozen=True)
class RepeatedKeys:
    """It counts the keys that were set aside because they repeat."""

    keys: int = 0
    conflicting_keys: int = 0
    """The rows of these keys differ as multisets."""
    conflicting_rows: int = 0
    """These rows of ``nonunique_pk`` have no equal on the other side, and count as differing."""


@dataclass(frozen=True)
class Share:
    """It gives a number of keys, also as a percentage of all keys that were not set aside."""

    count: int
    percent: float


@dataclass(frozen=True)
class ValueBuckets:
    """Each key is in exactly one of these buckets."""

    perfect_match: Share
    """Both values are equal and not NULL."""
    both_null: Share
    missing_from_a: Share
    missing_from_b: Share
    null_in_a_only: Share
    null_in_b_only: Share
    values_differ: Share
    """Both values are there, and they differ."""


@dataclass(frozen=True)
class ColumnSums:
    """It holds a column's sum over all compared rows of each side, as text. A side without values has null."""

    a: str | None
    b: str | None


@dataclass(frozen=True)
class ColumnResult:
    """It holds one compared column's counts, over all keys that were not set aside."""

    column_name: str
    has_difference: bool
    """It is true if the column has any conflict."""
    perfect_match: int
    """These keys are on both sides, with values that are equal or both NULL."""
    null_in_a: int
    """These keys have a row in A with a NULL there, whether B has the key or not."""
    null_in_b: int
    """These keys have a row in B with a NULL there, whether A has the key or not."""
    missing_from_a: int
    """These keys are only in B."""
    missing_from_b: int
    """These keys are only in A."""
    conflicting_values: int
    """These keys are on both sides, and are no perfect match."""
    values: ValueBuckets | None
    """It sorts the keys into seven exclusive buckets. It is null only in a result that was cut."""
    sums: ColumnSums | None = None
    """A number column with conflicts has them, unless it is masked or ``sample_limit`` is 0."""

    def without_values(self) -> Self:
        """The sum of a single row is that row's value."""
        return replace(self, sums=None)


@dataclass(frozen=True)
class ValueChange:
    """It holds a cell's old and new value."""

    a: Value
    b: Value


@dataclass(frozen=True, kw_only=True)
class _SampledKey:
    number: int
    """The samples of each status are numbered from 1."""
    key: Mapping[str, Value] | None
    """It holds the value of each part of the key, or is null if there is no key."""

    def without_values(self) -> None:
        """Nothing is left of a sample without its values."""


@dataclass(frozen=True, kw_only=True)
class RowSample(_SampledKey):
    """It shows an identical, added or removed row."""

    values: Mapping[str, Value]
    count: int = 1
    """The sample stands for so many rows. There can be several only without a key."""


@dataclass(frozen=True, kw_only=True)
class ModifiedSample(_SampledKey):
    """It shows the changed columns of a key that both sides have."""

    changes: Mapping[str, ValueChange]


@dataclass(frozen=True)
class RepeatedRow:
    """It is one of the different rows under a key that repeats, with how often each side has it."""

    values: Mapping[str, Value]
    a_rows: int
    b_rows: int


@dataclass(frozen=True, kw_only=True)
class RepeatedSample(_SampledKey):
    """It shows a key that repeats, with its number of rows on each side."""

    a_rows: int
    b_rows: int
    conflicting: bool
    """It is true if the key's rows differ as multisets."""
    rows: tuple[RepeatedRow, ...] = ()
    """These are up to four of its different rows. Those that one side has more often are first."""


Sample = RowSample | ModifiedSample | RepeatedSample


@dataclass(frozen=True, kw_only=True)
class FindingQuery:
    """This SQL lists the rows of one finding. It reads a side that was a query as ``a_query`` or ``b_query``."""

    status: str
    """It is ``modified``, ``added``, ``removed`` or ``nonunique_pk``."""
    column_name: str | None = None
    """It names the column that was modified."""
    side: str | None = None
    """It is null if the SQL reads both sides. Across connections it is ``a`` or ``b``, and only samples are listed."""
    sql: str

    def without_values(self) -> None:
        """The SQL may quote keys, and the bounds of a window."""
