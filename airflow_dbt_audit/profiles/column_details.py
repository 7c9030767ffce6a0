"""What a profile keeps of a column beside its type's spelling is stored as one line of JSON."""

import json
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Unreadable
from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile

_MAX_REASON_LENGTH = 300


class ColumnDetails(NamedTuple):
    """Each is None for an ordinary column. The names are the keys of the stored JSON."""

    #: A user's type stands for this, such as an enum's labels.
    definition: str | None = None
    collation: str | None = None
    #: Profiles without details spell the type so, where that is not how it is spelt now.
    listed_as: str | None = None
    #: The role that took the profile may not select it, for this reason.
    denied: str | None = None
    #: Nobody can select it, for this reason.
    broken: str | None = None

    @classmethod
    def of(cls, column_type: ColumnType, fault: Unreadable | None = None) -> "ColumnDetails":
        innermost = column_type.innermost
        reason = fault.reason[:_MAX_REASON_LENGTH].rstrip(".") if fault else None
        denied, broken = (reason, None) if fault and fault.denied else (None, reason)
        return cls(
            innermost.definition, column_type.collation or innermost.collation, column_type.listed_as, denied, broken
        )

    @property
    def unreadable(self) -> str | None:
        return self.broken or self.denied

    @property
    def text(self) -> str:
        """Return the stored JSON, which is empty if there is nothing to tell."""
        known = {name: value for name, value in zip(self._fields, self, strict=True) if value is not None}
        return json.dumps(known, ensure_ascii=False, separators=(",", ":")) if known else ""


def details_of(column: ProfiledColumn) -> ColumnDetails:
    """Nothing is set where ``column.details`` is None, which means that nobody looked."""
    return _parsed(column.details or "{}")


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ColumnDetails:
    try:
        stored = json.loads(text)
        return ColumnDetails(*(stored.get(name) for name in ColumnDetails._fields))
    except (ValueError, AttributeError):
        # A row that was edited by hand still describes its column.
        return ColumnDetails()


def spelt_like(column: ProfiledColumn, other: ProfiledColumn) -> str:
    """Return a column's type in as much detail as the other column's profile could have told."""
    return (other.details is None and details_of(column).listed_as) or column.data_type


def why_unseen(table: TableProfile, stale_kinds: Collection[str]) -> str | None:
    """Tell why the table's columns are only those that the catalog remembers, if that is so."""
    first = next((column for column in table.columns if not column.retired), None)
    return why_broken(table) or (details_of(first).denied if first and table.kind in stale_kinds else None)


def why_broken(table: TableProfile) -> str | None:
    """Tell why nobody can select from the table, if that is so."""
    return next(filter(None, (details_of(column).broken for column in table.columns if not column.retired)), None)
