"""Keep the values of ``mask_columns`` out of a comparison's result, its details table and the worker's disk.

A value can stand in a row, in the user's own SQL, and among an enum's labels. No such text can be searched for it,
since nobody tells us the values, so each is withheld whole.
"""

import re
import secrets
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.base import Dialect

MASK = "***"
_LABELS = re.compile(r"\bENUM\s*\((?:'(?:[^']|'')*'|[^')])*\)", re.IGNORECASE)
# SQL can read a column without its name: through our alias for the row, a star, a position, a pattern or escapes.
_UNNAMED_READ = re.compile(r'\baudited\b(?!"?\s*\.\s*["`\w])|[(.,]\s*\*|[#$]\s*\d|\bCOLUMNS\s*\(|\bU&|\\[0-9ux]', re.I)


@dataclass(frozen=True)
class Masks:
    """These are the masked columns, each as A and B have it. A mask on either name covers both."""

    pairs: frozenset[tuple[Column | None, Column | None]]

    def covers(self, *, a: Column | None = None, b: Column | None = None) -> bool:
        """Tell whether a column of A, or one of B, is masked."""
        return any((a and a == masked_a) or (b and b == masked_b) for masked_a, masked_b in self.pairs)

    def covers_expression(self, sql: str) -> bool:
        """Tell whether a user's expression may read a masked column."""
        return any(may_read(sql, column.name) for pair in self.pairs for column in pair if column)

    def shown_filter(self, where: str | None) -> str | None:
        """Return ``where`` for a result. It may quote a masked value, or list more keys than an XCom holds."""
        return where and (MASK if self.pairs else textwrap.shorten(where, 1000, placeholder=" …"))


def shown_sql(dialect: Dialect, value: exp.Expr, of: ColumnType, *, is_masked: bool) -> exp.Expr:
    """Return the SQL for a value's text. Select every value that is shown or stored through this function.

    A masked value, NULL or not, is replaced in the query, and so never leaves the warehouse.
    """
    return dialect.cast(dialect.literal(MASK), Kind.TEXT) if is_masked else dialect.values.text(value, of)


def shown_text(text: str | None, *, is_masked: bool) -> str | None:
    """Mask a text that the worker has to know, such as a key's expression or a window's bound."""
    return MASK if is_masked else text


def shown_type(column: Column | None, *, is_masked: bool) -> str | None:
    """Return the spelling of a column's type. The labels of a masked enum are its values."""
    return column and (without_labels(column.type.sql) if is_masked else column.type.sql)


def keyed_hash() -> Callable[[Dialect, exp.Expr], exp.Expr]:
    """Return the hash that stands for masked values in one comparison's copies. Equal texts have equal hashes.

    Its key is random and only ever in memory, so that a hash cannot be traced to a value by trying them all.
    """
    key = secrets.token_hex(32)
    return lambda dialect, text: dialect.template("LEFT(SHA256({key} || {text}), 32)", key=key, text=text)


def without_labels(text: str) -> str:
    """Remove the labels of enums from a type's spelling, or from a sentence that holds one."""
    return _LABELS.sub(f"ENUM({MASK})", text)


def may_read(sql: str, column: str) -> bool:
    """Tell whether an expression may read a column. Quotes and escapes are ignored, so that none can hide it."""
    bare_sql, bare_name = (re.sub(r'["`\\]+', " ", text).strip() for text in (sql, column))
    return bool(_UNNAMED_READ.search(sql) or re.search(rf"(?<!\w){re.escape(bare_name)}(?!\w)", bare_sql, re.I))


def refuse_quoting_names(names: Sequence[str], mask_columns: Sequence[str]) -> None:
    """Refuse a column that DuckDB or Snowflake has named after its expression, since every report shows the names."""
    for masked in mask_columns:
        if any(name.count("'") > 1 and may_read(name, masked) for name in names):
            raise InputError(
                f"A column is named after an expression on the masked column {masked!r}. Name it with AS, and add "
                "that name to mask_columns."
            )
