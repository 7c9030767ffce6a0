"""What a profile says about a table."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind

#: A table that is missing from the profile P has one row under this name, where readers of P's columns never look.
MISSING_SUFFIX = ":missing"

#: How far two workers' clocks may be apart.
_CLOCK_SKEW = timedelta(minutes=5)

_CATEGORIES = (
    {Kind.TEXT: "varchar", Kind.BOOLEAN: "boolean"} | dict.fromkeys(NUMBERS, "numeric") | dict.fromkeys(MOMENTS, "date")
)


class ProfiledColumn(NamedTuple):
    """A column, or a field of a struct."""

    #: As the catalog stores it; ``addr.zip`` for a field.
    name: str
    data_type: str
    category: str = "other"
    #: None where it is not known.
    nullable: bool | None = None
    #: The name of the struct that holds this field.
    parent: str | None = None
    #: Missing, and accepted as such.
    retired: bool = False
    #: Written by dbt_schema_drift, which keeps neither a name's letter case nor a type's parameters.
    legacy: bool = False
    row_count: int | None = None
    null_count: int | None = None
    #: The last snapshot that counted values in it.
    values_seen_at: datetime | None = None
    #: What the type's spelling does not tell, as a line of JSON. Empty if nothing, and None if nobody looked.
    details: str | None = None
    #: For a retired column, the one that was accepted as its new name.
    renamed_to: str | None = None

    @property
    def has_values(self) -> bool:
        return self.null_count != self.row_count

    @property
    def is_empty(self) -> bool:
        """All NULL in a table that has rows."""
        return bool(self.row_count) and not self.has_values


class TableProfile(NamedTuple):
    """One table in one profile."""

    relation: Relation
    #: None where it is not known.
    kind: str | None
    columns: tuple[ProfiledColumn, ...]
    taken_at: datetime | None

    @property
    def missing(self) -> bool:
        """Whether the table was looked for and not found."""
        return not self.columns


def is_in_future(taken_at: datetime) -> bool:
    """Whether a snapshot's time is wrong, and so says nothing of its age."""
    return taken_at > datetime.now(UTC) + _CLOCK_SKEW


def category(column_type: ColumnType) -> str:
    """``varchar``, ``numeric``, ``date``, ``boolean`` or ``other``."""
    return _CATEGORIES.get(column_type.kind, "other")


def unadopted(table_name: str) -> Relation:
    """Stands for a table of which dbt_schema_drift's rows tell only the lower-cased bare name."""
    return Relation("", "", table_name)


def is_unadopted(relation: Relation) -> bool:
    return not relation.schema
