"""Decide how each column travels to the scratch file.

Booleans, floats and 64-bit integers travel as they are. Other values travel in their canonical form, because clients
round or refuse what Python's own types cannot hold, and DuckDB reads that form back into its own types.
"""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.documents import DocumentRewriter
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS, ZONELESS
from airflow_dbt_audit.warehouse.dialect.values import is_exported_as_json

#: This writes, in the scratch file's dialect, the hash that is stored in place of a masked value's form.
HashText = Callable[[Dialect, exp.Expr], exp.Expr]

_MICROSECONDS = 6
_NATIVE_TYPES = {
    Kind.BINARY: pa.large_binary(),
    Kind.DATE: pa.date32(),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
}
#: DuckDB reads the form of these kinds so. Any other kind stays text.
_READERS = {
    Kind.BINARY: "UNHEX(SUBSTRING({value}, 3))",
    **{kind: f"CAST({{value}} AS {kind.name})" for kind in (*MOMENTS, Kind.TIME, Kind.UUID)},
}


class ColumnCopy(NamedTuple):
    """The source selects ``sent``, Arrow carries it as ``wire``, and the scratch table selects ``stored`` from that."""

    sent: exp.Expr
    wire: pa.DataType
    stored: exp.Expr
    #: The worker applies this to each text.
    rewrite: Callable[[str], str] | None
    #: The column is kept as text until its values tell which of DuckDB's types holds them all.
    needs_type: bool

    def received(self, column: pa.Array) -> pa.Array:
        """Make a batch's column ready for loading. Each distinct text is rewritten once."""
        if self.rewrite is None:
            return column
        encoded = column.dictionary_encode()
        return pa.array(map(self.rewrite, encoded.dictionary.to_pylist()), self.wire).take(encoded.indices)


class ColumnPlanner(NamedTuple):
    """This plans the copies of one side's columns."""

    source: Dialect
    scratch: Dialect
    #: The other side is in the same kind of warehouse.
    is_same_engine: bool

    def plan(
        self, name: str, own: ColumnType, partner: ColumnType, label: str, hash_text: HashText | None
    ) -> ColumnCopy:
        """Plan the copy of the column ``q.<name>``. With ``hash_text``, only hashes of its values are stored."""
        values, meets_document = self.source.values, partner.kind in DOCUMENTS
        native = _arrow_type(own, values.arrow_native)
        needs_type = native is None and (own.kind in NUMBERS or _has_nanoseconds(own))
        reader = None if native or needs_type else _READERS.get(own.kind)

        sent: exp.Expr = self.source.column(name, "q")
        if needs_type and own.kind is Kind.TIMESTAMPTZ:
            # DuckDB's types with nanoseconds may have no zone.
            sent = values.form(sent, own, partner if hash_text else ZONELESS)
        elif native is None:
            sent = values.export(sent, own, partner, is_same_engine=self.is_same_engine)

        stored = self.scratch.template(reader or "{value}", value=exp.column(name))
        # A document is stored as text, and beside text a float would be printed with an exponent.
        if (native or reader) and (hash_text or (own.kind is Kind.FLOAT and meets_document)):
            stored = self.scratch.values.form(stored, own, own if meets_document else partner)

        may_be_json = is_exported_as_json(own, partner) or (own.kind is Kind.TEXT and meets_document)
        return ColumnCopy(
            sent=sent,
            wire=native or pa.large_string(),
            stored=hash_text(self.scratch, stored) if hash_text else stored,
            rewrite=DocumentRewriter(values, own, partner, label) if may_be_json else None,
            needs_type=needs_type and not hash_text,
        )


def _has_nanoseconds(of: ColumnType) -> bool:
    return of.kind in MOMENTS | {Kind.TIME} and (of.precision or 0) > _MICROSECONDS


def _arrow_type(own: ColumnType, arrow_native: bool) -> pa.DataType | None:
    """Return the Arrow type in which the source's client gives these values exactly, if there is one."""
    if own.kind is Kind.BOOLEAN:
        return pa.bool_()
    if own.kind is Kind.FLOAT:
        return pa.float32() if own.bits == 32 else pa.float64()
    if own.kind is Kind.INTEGER and own.bits and own.bits + (not own.signed) <= 64:
        return pa.int64()
    if not arrow_native:
        return None
    if own.kind is Kind.DECIMAL:
        return pa.decimal128(own.precision, own.scale)
    # Arrow would overflow in scaling an infinite timestamp of another precision.
    return _NATIVE_TYPES.get(own.kind) if own.precision in (None, _MICROSECONDS) else None
