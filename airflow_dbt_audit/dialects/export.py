"""The SQL with which a warehouse hands its values to another engine, losing nothing."""

from base64 import b64decode
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.dialects.builder import SqlBuilder


class ExportSql:
    """How one warehouse writes values out.

    Booleans, floats and 64-bit integers travel as they are. Other values travel as text, because clients round or
    refuse what Python's own types cannot hold.
    """

    #: Templates over ``{value}`` for the kinds whose cast to text is not what :meth:`text` promises.
    texts: ClassVar[dict[Kind, str]] = {}
    #: A template that gives any value as JSON text, and NULL for NULL.
    json: ClassVar[str]
    #: Whether the client gives decimals, dates and timestamps as Arrow arrays, so that they need not be text.
    arrow_native: ClassVar[bool] = False
    #: Names of types that travel as JSON, and that :meth:`document` gives as a string inside an array or struct.
    json_types: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    def text(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        """A scalar as text that DuckDB's CAST reads back.

        Binary is hexadecimal, and so is a shape's WKB. An instant has an offset or is in UTC; one with nanoseconds
        is always in UTC.
        """
        if template := self.texts.get(column_type.kind):
            return self.builder.template(template, value=value)
        return self.builder.cast(value, Kind.TEXT)

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        """JSON, an array, a struct or a map as JSON text."""
        return self.builder.template(self.json, value=value)

    def binary_in_document(self, text: str) -> bytes:
        """Read a binary value as :meth:`document` writes it."""
        return b64decode(text, validate=True)
