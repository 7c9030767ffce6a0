"""The form in which each type of column travels to the scratch file."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.documents import DocumentSpeller
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.comparison import DOCUMENTS

if TYPE_CHECKING:
    import pyarrow as pa

_TIMES = frozenset({Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})
_MICROSECONDS = 6
#: How DuckDB reads a kind's text. A kind that is not here stays text.
_READERS = {
    Kind.BINARY: "UNHEX({value})",
    Kind.DATE: "CAST({value} AS DATE)",
    Kind.TIME: "CAST({value} AS TIME)",
    Kind.TIMESTAMP: "CAST({value} AS TIMESTAMP)",
    Kind.TIMESTAMPTZ: "CAST({value} AS TIMESTAMPTZ)",
    Kind.UUID: "CAST({value} AS UUID)",
}


class Form(NamedTuple):
    """One column's way: what the source selects, what Arrow carries, and what the scratch table keeps."""

    sent: exp.Expr
    wire: pa.DataType
    reader: str = "{value}"
    #: Rewrites each text on the worker.
    speller: Callable[[str], str] | None = None
    #: Whether it is kept as text until its values tell which of DuckDB's types holds them all.
    unsettled: bool = False
    #: Turns each value that was read into a text, before it is stored.
    convert: Callable[[Dialect, exp.Expr], exp.Expr] | None = None

    def received(self, column: pa.Array) -> pa.Array:
        """A batch's column, ready for loading."""
        import pyarrow as pa

        if self.speller is None:
            return column
        encoded = column.dictionary_encode()
        return pa.array(map(self.speller, encoded.dictionary.to_pylist()), self.wire).take(encoded.indices)

    def stored(self, scratch: Dialect, name: str) -> exp.Expr:
        """The SQL that reads the column from a batch."""
        value = scratch.template(self.reader, value=exp.column(name))
        return self.convert(scratch, value) if self.convert else value


def form_of(
    source: Dialect, value: exp.Expr, own: ColumnType, partner: ColumnType, label: str, is_same_engine: bool
) -> Form:
    """How a column travels, given the type of the column that it will be compared with."""
    import pyarrow as pa

    text, meets_document = pa.large_string(), partner.kind in DOCUMENTS
    if wire := _arrow_type(own, source.export.arrow_native):
        if own.kind is Kind.FLOAT and meets_document:
            return Form(value, wire, convert=lambda scratch, read: scratch.comparison.number_text(read, own))
        return Form(value, wire)
    # A type that we do not know, such as hstore, is read as what it is compared with.
    if own.kind in DOCUMENTS or (own.kind is Kind.OTHER and meets_document):
        speller = DocumentSpeller(source.export, own, partner, label)
        return Form(source.export.paired_document(value, own, partner, is_same_engine), text, speller=speller)
    # Two of one engine's own shapes or ranges can meet just as they would on one connection.
    if is_same_engine and own.kind is partner.kind and own.kind in (Kind.GEOGRAPHY, Kind.OTHER):
        return Form(source.comparison.paired_text(value, own, partner), text)
    sent = source.export.text(value, own)
    if own.kind is Kind.TEXT and meets_document:
        return Form(sent, text, speller=DocumentSpeller(source.export, own, partner, label))
    if own.kind in (Kind.INTEGER, Kind.DECIMAL) or _has_nanoseconds(own):
        return Form(sent, text, unsettled=True)
    return Form(sent, text, _READERS.get(own.kind, "{value}"))


def _has_nanoseconds(column_type: ColumnType) -> bool:
    return column_type.kind in _TIMES and (column_type.precision or 0) > _MICROSECONDS


def _arrow_type(own: ColumnType, arrow_native: bool) -> pa.DataType | None:
    """The Arrow type in which the source's client gives these values exactly, if there is one."""
    import pyarrow as pa

    if own.kind is Kind.BOOLEAN:
        return pa.bool_()
    if own.kind is Kind.FLOAT:
        return pa.float32() if own.bits == 32 else pa.float64()
    if own.kind is Kind.INTEGER and own.bits and own.bits + (not own.signed) <= 64:
        return pa.int64()
    if not arrow_native or _has_nanoseconds(own):
        return None
    if own.kind is Kind.DECIMAL:
        return pa.decimal128(own.precision, own.scale)
    moments = {Kind.DATE: pa.date32(), Kind.TIMESTAMP: pa.timestamp("us"), Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC")}
    # Arrow would overflow in scaling an infinite timestamp of another precision.
    return moments.get(own.kind) if own.precision in (None, _MICROSECONDS) else None
