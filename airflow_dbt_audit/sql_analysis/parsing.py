"""Parse a statement within limits, and without its text reaching a log or an error."""

import logging
import re
from contextvars import ContextVar
from itertools import accumulate

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dbt_audit.versions import limited_parser
from airflow_dbt_audit.warehouse.dialect.base import Dialect

MAX_NESTING = 40
#: sqlglot backtracks, on some nested input without end. An ordinary statement needs under two nodes a token.
_NODES_PER_TOKEN = 10
#: sqlglot takes the TABLE in ``TABLE orders``, which stands for ``SELECT * FROM orders``, for a name.
_TABLE_QUERY = re.compile(
    r"""((?:^|\(|\b(?:union|intersect|except|all|as)\s)\s*+)table\s++(?=[\w"`])""", flags=re.IGNORECASE
)
#: sqlglot loses a column that is given to these, mostly by taking it for a date part.
_MISREAD_CALL = re.compile(r"\b(?=(?:date_?(?:trunc|part|diff|bin)|time_bucket|apply)\s*+\()", flags=re.IGNORECASE)
#: sqlglot does not know ORDER BY's operator or the seed of a sample, and neither names a column.
_NO_COLUMNS = re.compile(
    r"\busing\s++(?:[<>~]++=?~?|operator\s*+\([^()]*+\))|(?<=\))\s*+repeatable\s*+\([^()]*+\)", flags=re.IGNORECASE
)
#: The same holds for the options of COPY ... TO.
_COPY_OPTIONS = re.compile(
    r"^(copy\b.*\bto\s++)(?:stdout\b|(?:program\s++)?'[^']*+')(?:[^()']|'[^']*+'|\((?:[^()']|'[^']*+'|\([^()]*+\))*+\))*+$",
    flags=re.IGNORECASE | re.DOTALL,
)
_BRACKETS = {
    **dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE), 1),
    **dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE), -1),
}

_parsing = ContextVar("parsing", default=False)
# sqlglot's warnings quote the text. Only those that we cause are dropped: other code in the process keeps its own.
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


class NotUnderstoodError(Exception):
    """A statement could not be resolved. The error never carries its text."""


def parse(sql: str, dialect: Dialect) -> exp.Expr:
    """Return the tree of one statement."""
    sql = _TABLE_QUERY.sub(r"\1SELECT * FROM ", sql)
    sql = _COPY_OPTIONS.sub(r"\1'file'", _NO_COLUMNS.sub(" ", sql))
    if not dialect.reading.bare_date_parts:
        sql = _MISREAD_CALL.sub("plain_", sql)
    previous = _parsing.set(True)
    try:
        tree = _parse(sql, dialect)
    except Exception:  # On odd input sqlglot raises more than its own errors.
        tree = None
    finally:
        _parsing.reset(previous)
    if tree is None or isinstance(tree, exp.Command):
        raise NotUnderstoodError
    return tree


def _parse(sql: str, dialect: Dialect) -> exp.Expr | None:
    grammar = sqlglot.Dialect.get_or_raise(dialect.name)
    tokens = grammar.tokenize(sql)
    if sum(map(sql.count, "([{")) > MAX_NESTING and _depth(tokens) > MAX_NESTING:
        return None
    if "@" in sql and not dialect.reading.variables:
        # sqlglot takes the absolute value @ amt for a variable. Any other sign reads the same column.
        for token in tokens:
            if token.token_type is TokenType.PARAMETER and token.text == "@":
                token.token_type = TokenType.DASH
    [tree] = limited_parser(grammar, 1000 + _NODES_PER_TOKEN * len(tokens)).parse(tokens, sql)
    return tree


def _depth(tokens: list[Token]) -> int:
    return max(accumulate(_BRACKETS.get(token.token_type, 0) for token in tokens), default=0)
