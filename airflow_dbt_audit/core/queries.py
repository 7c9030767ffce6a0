"""Check SQL that users give us. It is inspected here, but always sent as they wrote it."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.core.warehouse_plugins import sqlglot_dialects
from airflow_dbt_audit.errors import InputError

#: Both sides of a comparison must fit, more than once, in BigQuery's statement of 1 MB.
MAX_QUERY_LENGTH = 200_000

# Editors on Windows begin a .sql file with it.
_BYTE_ORDER_MARK = "\ufeff"
_QUERY_OPENERS = frozenset({"SELECT", "WITH", "VALUES", "TABLE", "FROM", "PIVOT", "UNPIVOT", "("})


def single_query(argument: str, sql: str, dialect: str | None = None) -> str:
    """Return the text of one read-only query, without whatever semicolons and comments follow it.

    Without a dialect, as while a DAG is parsed, only what no warehouse would take is refused.
    """
    if dialect is None:
        return _on_any_warehouse(argument, sql)
    body, tokens = _trimmed(argument, sql, dialect)
    opener = tokens[0].text.upper()
    if opener not in _QUERY_OPENERS or (opener == "WITH" and _changes_data(body, dialect)):
        raise InputError(f"{argument} is not a query. Give one SELECT statement; nothing that writes is run.")
    return body


def single_expression(argument: str, sql: str, dialect: str) -> str:
    """Return the text of an expression, such as a filter, that stays within the brackets we put around it."""
    return _trimmed(argument, sql, dialect)[0]


def _trimmed(argument: str, sql: str, dialect: str) -> tuple[str, list[Token]]:
    sql = text(argument, sql).removeprefix(_BYTE_ORDER_MARK)
    tokens = _tokens(argument, sql, dialect)
    return sql[: tokens[-1].end + 1], tokens


def _on_any_warehouse(argument: str, sql: str) -> str:
    refusals = []
    for dialect in sqlglot_dialects():
        try:
            return single_query(argument, sql, dialect)
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _tokens(argument: str, sql: str, dialect: str) -> list[Token]:
    if len(text(argument, sql)) > MAX_QUERY_LENGTH:
        raise InputError(f"{argument} is longer than {MAX_QUERY_LENGTH:,} characters. Put it in a view.")
    try:
        tokens = sqlglot.tokenize(sql, read=dialect)
    except SqlglotError:
        raise InputError(f"{argument} has a quote or comment that is never closed.") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise InputError(f"{argument} holds no SQL.")
    if any(token.token_type is TokenType.SEMICOLON for token in tokens):
        raise InputError(f"{argument} holds several statements. Give only one.")
    if not _balanced(tokens):
        raise InputError(f"{argument} has brackets that do not pair up.")
    return tokens


def _balanced(tokens: list[Token]) -> bool:
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth < 0:
            return False
    return depth == 0


def _changes_data(sql: str, dialect: str) -> bool:
    try:
        tree = sqlglot.parse_one(sql, read=dialect)
    except (SqlglotError, RecursionError):
        # The warehouse knows more syntax than sqlglot, and itself refuses a write inside a subquery.
        return False
    return tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge) is not None
