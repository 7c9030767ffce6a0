"""Keep the values of ``mask_columns`` out of a comparison's result.

A value can stand in a row, in the user's own SQL, and among an enum's labels. No such text can be searched for it,
since nobody tells us the values, so each is withheld whole.
"""

import re
from collections.abc import Sequence

from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.errors import InputError

_LABELS = re.compile(r"\bENUM\s*\((?:'(?:[^']|'')*'|[^')])*\)", re.IGNORECASE)
# The row under our alias, a star, a column by its place, a pattern of columns, and a name in escapes.
_UNNAMED_READ = re.compile(r'\baudited\b(?!"?\s*\.\s*["`\w])|[(.,]\s*\*|[#$]\s*\d|\bCOLUMNS\s*\(|\bU&|\\[0-9ux]', re.I)


def without_labels(text: str) -> str:
    """A type's spelling, or a sentence that holds one, without the labels of its enums."""
    return _LABELS.sub(f"ENUM({MASK})", text)


def may_read(sql: str, column: str) -> bool:
    """Whether an expression may read a column. Quotes and escapes are left out of account, so that none can hide it."""
    bare_sql, bare_name = (re.sub(r'["`\\]+', " ", text).strip() for text in (sql, column))
    return bool(_UNNAMED_READ.search(sql) or re.search(rf"(?<!\w){re.escape(bare_name)}(?!\w)", bare_sql, re.I))


def refuse_quoting_names(names: Sequence[str], mask_columns: Sequence[str]) -> None:
    """DuckDB and Snowflake name a query's column after its expression, and every report shows the names."""
    for masked in mask_columns:
        if any(name.count("'") > 1 and may_read(name, masked) for name in names):
            raise InputError(
                f"A column is named after an expression on the masked column {masked!r}. Name it with AS, and add "
                "that name to mask_columns."
            )
