"""The SQL with which a warehouse hands its values to another engine, losing nothing."""

from base64 import b64decode
from typing import ClassVar, Protocol

from sqlglot import exp

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.comparison import CONTAINERS, ComparisonSql
from airflow_dbt_audit.warehouse.dialect.comparison_nested import NestedComparisonSql, NestedText

#: Precedes a document whose text does not read back as the same value.
INEXACT = "~"


class _Compares(Protocol):
    @property
    def comparison(self) -> ComparisonSql: ...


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
    #: Whether a number in a document has an exponent exactly if it is a double.
    writes_doubles_with_exponent: ClassVar[bool] = False

    def __init__(self, dialect: _Compares) -> None:
        self.comparison = dialect.comparison
        self.builder: SqlBuilder = dialect.comparison.builder

    def text(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        """A scalar as text that DuckDB's CAST reads back; an interval, which may be infinite, as its canonical text.

        Binary is hexadecimal, and so is a shape's WKB. An instant has an offset or is in UTC; one with nanoseconds
        is always in UTC.
        """
        if column_type.kind is Kind.INTERVAL:
            return self.comparison.text(value, column_type)
        if template := self.texts.get(column_type.kind):
            return self.builder.template(template, value=value)
        return self.builder.cast(value, Kind.TEXT)

    def document(self, value: exp.Expr, column_type: ColumnType) -> exp.Expr:
        """A value as the warehouse writes it in JSON."""
        return self.builder.template(self.json, value=value)

    def paired_document(self, value: exp.Expr, of: ColumnType, partner: ColumnType, is_same_engine: bool) -> exp.Expr:
        """JSON, an array, a struct or a map as JSON text, in which the word NULL may stand for a member.

        :param is_same_engine: whether the other side is the same kind of warehouse, so that shapes need no common form.
        """
        if of.kind in CONTAINERS and isinstance(self.comparison, NestedComparisonSql):
            return _ExportedText(self.comparison, self, is_same_engine).of(value, of, partner)
        return self.document(value, of)

    def binary_in_document(self, text: str) -> bytes:
        """Read a binary value as the warehouse writes it in JSON."""
        return b64decode(text, validate=True)


class _ExportedText(NestedText):
    """Spells members as every warehouse does. The worker puts JSON in its canonical form."""

    def __init__(self, sql: NestedComparisonSql, export: ExportSql, is_same_engine: bool) -> None:
        super().__init__(sql)
        self._export, self._is_same_engine = export, is_same_engine

    def _as_document(self, text: exp.Expr) -> exp.Expr:
        return text

    def _scalar(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        if of.kind is Kind.JSON or (of.kind is Kind.OTHER and partner.kind in CONTAINERS):
            return self._export.document(value, of)
        return super()._scalar(value, of, partner)

    def _string(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        needs_wkb = of.kind is Kind.GEOGRAPHY and not self._is_same_engine
        return self._quoted(self._export.text(value, of) if needs_wkb else self._canonical(value, of))
