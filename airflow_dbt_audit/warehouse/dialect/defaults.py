"""How a safe select reads a field, and writes the default for a missing column. The macros follow the same rules."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder


class DefaultsSql:
    """This holds wherever a type is spelt out in full and a cast takes it."""

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    def field(self, struct: exp.Expr, name: str) -> exp.Expr:
        """Read a field of a struct."""
        return exp.Dot(this=exp.Paren(this=struct), expression=self.builder.identifier(name))

    def constant(self, value: object, column_type: ColumnType) -> exp.Expr:
        """Write a value of the type. Times come as ISO 8601 text."""
        return self.builder.cast(self.builder.literal(value), column_type)

    def null(self, column_type: ColumnType) -> exp.Expr:
        """Write a NULL of the type."""
        return self.builder.cast(exp.null(), column_type)

    def dropped_types(self, spellings: Sequence[str]) -> str | None:
        """Return a query for those of the types that no longer exist, or None if none of them can be dropped."""
        return None
