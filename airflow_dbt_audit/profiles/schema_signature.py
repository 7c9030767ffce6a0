"""A signature is one text for all columns of a stored table, so that a quiet night fetches no row per column."""

from datetime import datetime
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.profiles.table_profile import TableProfile
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_COLUMN_SIGNATURE = """
{position}
  || CASE WHEN is_retired THEN 'r' WHEN parent_column IS NOT NULL THEN 'f' WHEN is_nullable THEN 'n' ELSE 'v' END
  || column_name || {tab} || data_type || COALESCE(column_details, '?')
"""


def signature_sql(dialect: Dialect) -> exp.Expr:
    """Build the aggregate that gives a stored table's signature: a line for each column, in no fixed order."""
    position = dialect.cast(exp.column("ordinal_position"), Kind.TEXT)
    line = dialect.template(_COLUMN_SIGNATURE, position=position, tab="\t")
    return exp.GroupConcat(this=line, separator=dialect.literal("\n"))


def signature_of(table: TableProfile) -> str:
    """Return the signature that a table would have once it is stored."""
    return "\n".join(
        [
            f"{position}{'f' if column.parent else 'n' if column.nullable else 'v'}"
            f"{column.name}\t{column.data_type}{'?' if column.details is None else column.details}"
            for position, column in enumerate(table.columns, start=1)
        ]
    )


class IndexEntry(NamedTuple):
    """An entry holds what a schema profile says of a table, without its columns."""

    taken_at: datetime | None
    missing: bool
    #: Only rows with a format version have exact names and types, and a time that is surely UTC.
    exact: bool
    #: A counted table holds counts of NULLs, or the time when it last had values.
    counted: bool
    has_empty_column: bool
    kind: str | None
    signature: str | None
    has_contents: bool

    @property
    def is_watched(self) -> bool:
        """Tell whether it holds something of the table's rows, which the next snapshot carries forward."""
        return self.counted or self.has_contents

    @property
    def may_be_unreadable(self) -> bool:
        """Tell whether it may be a view or the like that could not be read."""
        return self.kind != "table" and any(key in (self.signature or "") for key in ('"broken":', '"denied":'))

    @property
    def has_details(self) -> bool:
        """Return True only if no column was stored by a release that kept no details."""
        return "?" not in (self.signature or "?")

    def is_like(self, kind: str | None, signature: str | None) -> bool:
        """Return True only if it is plain to see that the table has that very schema."""
        if not (self.exact and self.kind == kind and self.signature and signature):
            return False
        return self.signature == signature or sorted(self.signature.split("\n")) == sorted(signature.split("\n"))
