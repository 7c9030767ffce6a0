"""These types hold what a schema profile says about a table."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.profiles.contents import TableContents

#: Two workers' clocks may be this far apart.
_CLOCK_SKEW = timedelta(minutes=5)
_CATEGORIES = (
    {Kind.TEXT: "varchar", Kind.BOOLEAN: "boolean"} | dict.fromkeys(NUMBERS, "numeric") | dict.fromkeys(MOMENTS, "date")
)


class ProfileNames(NamedTuple):
    """The base profile holds the accepted schemas, and the current one the latest snapshot."""

    base: str
    current: str


class ProfiledColumn(NamedTuple):
    """It is a column, or a field of a struct. None stands for what is not known of it."""

    #: A field's name is its path, such as ``addr.zip``.
    name: str
    data_type: str
    category: str = "other"
    nullable: bool | None = None
    #: This struct holds the field.
    parent: str | None = None
    #: A retired column is missing, and was accepted as such.
    retired: bool = False
    #: An exact name has the letter case that it has in the catalog.
    exact_name: bool = True
    #: A type that is not exact may lack its length and fields, or be only a word such as USER-DEFINED.
    exact_type: bool = True
    row_count: int | None = None
    null_count: int | None = None
    #: This is the last snapshot that counted values in it.
    values_seen_at: datetime | None = None
    #: This line of JSON holds what the type's spelling does not tell. It is empty for an ordinary column.
    details: str | None = None
    #: A retired column was accepted as renamed to this one.
    renamed_to: str | None = None

    @property
    def has_values(self) -> bool:
        return self.null_count != self.row_count

    @property
    def is_empty(self) -> bool:
        """Tell whether it is all NULL in a table that has rows."""
        return bool(self.row_count) and not self.has_values


class TableProfile(NamedTuple):
    """It is one table in one profile. The relation's database and schema are empty where they are not known."""

    relation: Relation
    kind: str | None
    columns: tuple[ProfiledColumn, ...]
    taken_at: datetime | None
    #: It is None unless the table's rows are watched.
    contents: TableContents | None = None

    @classmethod
    def not_found(cls, relation: Relation, at: datetime | None) -> "TableProfile":
        return cls(relation, None, (), at)

    @property
    def missing(self) -> bool:
        """Tell whether the table was looked for and not found."""
        return not self.columns


def is_in_future(taken_at: datetime) -> bool:
    """Tell whether a snapshot's time is wrong, and so says nothing of its age."""
    return taken_at > datetime.now(UTC) + _CLOCK_SKEW


def category(column_type: ColumnType) -> str:
    """Return ``varchar``, ``numeric``, ``date``, ``boolean`` or ``other``."""
    return _CATEGORIES.get(column_type.kind, "other")
