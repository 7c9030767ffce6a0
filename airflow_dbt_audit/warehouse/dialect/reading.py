"""How a warehouse reads the text of a query and finds the names in it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadingRules:
    """Where a warehouse departs from Postgres."""

    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = True
    #: Marks that open and close a string, the longest first.
    string_quotes: tuple[str, ...] = ("'",)
    #: Whether a backslash escapes in every string, and not only in ``E'...'``.
    backslash_escapes: bool = False
    #: Whether ``$1`` is the first column, and not a bound value.
    dollar_positions: bool = False
    #: Whether ``@name`` or ``$name`` is a variable, and not a column's absolute value.
    variables: bool = False
    #: Whether functions take a date part as a bare word, as in ``DATEDIFF(day, a, b)``.
    bare_date_parts: bool = False
    #: The schema that is searched after the session's, and that a session starts in after ``USE database``.
    default_schema: str | None = None
    #: Whether a database's name may stand where a schema's is expected, as in ``database.table``.
    database_as_schema: bool = False
    #: Whether FROM takes the path of an array, as in ``FROM orders.items``.
    paths_in_from: bool = False
    #: Whether a subquery in FROM sees the tables before it without the word LATERAL.
    implicit_lateral: bool = False
    #: Whether the columns of USING stay where the left table has them under ``*``, and do not come first.
    using_keeps_place: bool = False
    #: The clauses, by sqlglot's names, in which an output's alias hides a column of the same name.
    aliases_first: frozenset[str] = frozenset()
    #: Whether what EXECUTE IMMEDIATE runs gets a row of its own in the query log.
    logs_dynamic_sql: bool = False
    #: Whether a session may have quoted names folded like bare ones, as with QUOTED_IDENTIFIERS_IGNORE_CASE:
    #: https://docs.snowflake.com/en/sql-reference/identifiers-syntax
    quotes_may_fold: bool = False
