"""Keep the values of masked columns off the worker's disk.

Each is replaced, before it is stored, by a keyed hash of the text by which it is compared. Equal values still have
equal hashes. The key is random, and is only ever in memory, so a hash cannot be traced to a value by trying them all.
"""

import secrets

from sqlglot import exp

from airflow_dbt_audit.compare.methods.copy.column_types import NUMBER_LIKE, canonical_text
from airflow_dbt_audit.compare.methods.copy.forms import Form
from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.comparison import PLAIN_KINDS, UTC_SUFFIX


class Masker:
    """Hashes the masked columns of both sides of one comparison."""

    def __init__(self) -> None:
        self._key = secrets.token_hex(32)

    def hashed(self, form: Form, own: ColumnType, partner: ColumnType) -> Form:
        """The form in which a column is stored as hashes."""

        def convert(scratch: Dialect, value: exp.Expr) -> exp.Expr:
            text = form.convert(scratch, value) if form.convert else _compared_text(scratch, value, form, own, partner)
            return scratch.template("LEFT(SHA256({key} || {text}), 32)", key=self._key, text=text)

        return form._replace(convert=convert, unsettled=False)


def _compared_text(scratch: Dialect, value: exp.Expr, form: Form, own: ColumnType, partner: ColumnType) -> exp.Expr:
    """A text that two values share exactly if the comparison would take them for equal."""
    kinds = {own.kind, partner.kind}
    if kinds <= NUMBER_LIKE or (kinds <= MOMENTS and kinds != {Kind.DATE}):
        return canonical_text(scratch, value, own, is_text=form.unsettled)
    if form.unsettled:
        text = canonical_text(scratch, value, own, is_text=True)
        return scratch.comparison.concat([text, UTC_SUFFIX]) if own.kind is Kind.TIMESTAMPTZ else text
    return scratch.comparison.text(value, ColumnType(own.kind, "")) if own.kind in PLAIN_KINDS else value
