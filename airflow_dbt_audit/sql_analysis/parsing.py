"""Parse a statement within limits, and without its text reaching a log or an error."""

import logging
import re
from contextvars import ContextVar
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dbt_audit.versions import sqlglot_limits_nodes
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
#: Clauses that sqlglot does not know and that name no column: ORDER BY's operator, and the seed of a sample.
_NO_COLUMNS = re.compile(
    r"\busing\s++(?:[<>~]++=?~?|operator\s*+\([^()]*+\))|(?<=\))\s*+repeatable\s*+\([^()]*+\)", flags=re.IGNORECASE
)
#: The same for the options of COPY ... TO.
_COPY_OPTIONS = re.compile(
    r"^(copy\b.*\bto\s++)(?:stdout\b|(?:program\s++)?'[^']*+')(?:[^()']|'[^']*+'|\((?:[^()']|'[^']*+'|\([^()]*+\))*+\))*+$",
    flags=re.IGNORECASE | re.DOTALL,
)
_OPENERS = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
_CLOSERS = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})

_parsing = ContextVar("parsing", default=False)
# sqlglot's warnings quote the text. Only those that we cause are dropped: other code in the process keeps its own.
logging.getLogger("sqlglot").addFilter(lambda _: not _parsing.get())


class NotUnderstoodError(Exception):
    """A statement is beyond us. It never carries the text."""


def parse(sql: str, dialect: Dialect) -> exp.Expr:
    """The tree of one statement."""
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
    if _too_deep(tokens):
        return None
    if "@" in sql and not dialect.reading.variables:
        # sqlglot takes the absolute value @ amt for a variable. Any other sign reads the same column.
        for token in tokens:
            if token.token_type is TokenType.PARAMETER and token.text == "@":
                token.token_type = TokenType.DASH
    budget = 1000 + _NODES_PER_TOKEN * len(tokens)
    if sqlglot_limits_nodes():
        [tree] = grammar.parser(max_nodes=budget).parse(tokens, sql)
    else:
        [tree] = _limited(grammar.parser_class)(budget, dialect=grammar).parse(tokens, sql)
    return tree


@cache
def _limited(parser_class: Any) -> Any:
    """A parser that gives up after so many nodes."""

    class Limited(parser_class):  # type: ignore[misc]
        def __init__(self, budget: int, **options: Any) -> None:
            super().__init__(**options)
            self.budget = budget

        def validate_expression(self, *arguments: Any) -> Any:
            self.budget -= 1
            if self.budget < 0:
                raise NotUnderstoodError
            return super().validate_expression(*arguments)

    return Limited


def _too_deep(tokens: list[Token]) -> bool:
    depth = 0
    for token in tokens:
        if token.token_type in _OPENERS:
            depth += 1
            if depth > MAX_NESTING:
                return True
        elif token.token_type in _CLOSERS:
            depth -= 1
    return False
