"""What a schema profile says about the rows of a table is stored as one JSON document.

Each snapshot carries the document forward, so the current profile's has what stands today, and the base's what was
accepted. The names of the fields are the keys of the stored JSON.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from airflow_dbt_audit.errors import InputError

#: A column with more distinct values than this has no set of values.
MAX_VALUES = 500


@dataclass(frozen=True)
class RowLoss:
    """A table fell to under half of its rows, and has not come back."""

    since: datetime
    before: int
    after: int


@dataclass(frozen=True)
class RowHistory:
    #: These are the snapshots that found a new number of rows, the oldest first.
    counts: tuple[tuple[datetime, int], ...]
    #: So many snapshots have found the last number again.
    repeats: int = 0
    losses: tuple[RowLoss, ...] = ()
    stalled_since: datetime | None = None

    @property
    def rows(self) -> int:
        return self.counts[-1][1]


@dataclass(frozen=True)
class FillRate:
    """So many of all rows had a value, when there were last enough new ones to judge."""

    total: float
    filled: float
    #: This is a moving average of the share of new rows that had a value. It stands still while they have none.
    share: float
    lost_since: datetime | None = None


@dataclass(frozen=True)
class ValueSet:
    count: int
    #: Each value was first seen then. There are none if the column is masked, or has too many.
    values: Mapping[str, datetime] | None = None


@dataclass(frozen=True)
class JsonKey:
    """A key of a JSON column's documents. The column itself has one too, without a parent."""

    column: str
    parent: str | None
    #: Each JSON type was first seen then.
    types: Mapping[str, datetime]
    fill_rate: FillRate | None = None

    @property
    def lost_since(self) -> datetime | None:
        return self.fill_rate.lost_since if self.fill_rate else None


@dataclass(frozen=True)
class JsonSample:
    #: One in two to this power of the column's documents was read.
    shift: int
    #: These count each key's values by type. A hash stands for the name, since a rare key may be a person's.
    counts: Mapping[str, float]


@dataclass(frozen=True)
class TableContents:
    """The mappings go by the name of a column, and ``keys`` by a path such as ``payload.customer.id``."""

    rows: RowHistory | None = None
    fill_rates: Mapping[str, FillRate] = field(default_factory=dict)
    value_sets: Mapping[str, ValueSet] = field(default_factory=dict)
    keys: Mapping[str, JsonKey] = field(default_factory=dict)
    samples: Mapping[str, JsonSample] = field(default_factory=dict)
    #: No value or key of these columns is kept.
    masked: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str, table: str) -> "TableContents":
        try:
            return _adapter().validate_json(text)
        except ValidationError:
            raise InputError(
                f"The table_contents of {table} in the profile table are damaged. Set them to NULL to start afresh."
            ) from None

    @property
    def text(self) -> str:
        return _adapter().dump_json(self, exclude_defaults=True).decode()

    def masking(self, columns: Collection[str]) -> Self:
        """Keep of these columns only how many values they have."""
        return replace(
            self,
            value_sets={name: ValueSet(own.count) if name in columns else own for name, own in self.value_sets.items()},
            keys={path: key for path, key in self.keys.items() if key.column not in columns},
            samples={name: sample for name, sample in self.samples.items() if name not in columns},
            masked=tuple(sorted(columns)),
        )

    def completed(self, current: "TableContents") -> Self:
        """Add to a base what is watched for the first time, so that opting in raises no alert."""
        first_keys = {path: key for path, key in current.keys.items() if key.column not in self.keys}
        unmasked = {name: own for name, own in current.value_sets.items() if name in self.masked}
        value_sets = {**current.value_sets, **self.value_sets}
        # Without its values, a base can stand for the current ones only if it has as many.
        value_sets |= {name: own for name, own in unmasked.items() if own.count == value_sets[name].count}
        return replace(self, value_sets=value_sets, keys={**self.keys, **first_keys}).masking(current.masked)

    def accepting(self, current: "TableContents", is_accepted: Callable[[str | None], bool]) -> Self:
        """Take from the current contents the columns and keys that are accepted. None stands for the table itself."""

        def merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
            return {**old, **{name: each for name, each in new.items() if is_accepted(name)}}

        return replace(
            self,
            rows=current.rows if is_accepted(None) else self.rows,
            fill_rates=merged(self.fill_rates, current.fill_rates),
            value_sets=merged(self.value_sets, current.value_sets),
            keys=merged(self.keys, current.keys),
        )


@cache
def _adapter() -> TypeAdapter[TableContents]:
    return TypeAdapter(TableContents)
