"""A warehouse's reading rules say how it reads the text of a query and finds the names in it."""

from dataclasses import dataclass

_NO_MATCH = "(?!)"


@dataclass(frozen=True, kw_only=True)
class ReadingRules:
    """The defaults follow standard SQL. Each ``str`` that names functions or statements is a regular expression."""

    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = True
    #: These marks open and close a string. The longest comes first.
    string_quotes: tuple[str, ...] = ("'",)
    #: A backslash escapes in every string, and not only in ``E'...'``.
    backslash_escapes: bool = False
    #: ``$1`` is the first column, and not a bound value.
    dollar_positions: bool = False
    #: ``@name`` or ``$name`` is a variable, and not a column's absolute value.
    variables: bool = False
    #: Functions take a date part as a bare word, as in ``DATEDIFF(day, a, b)``.
    bare_date_parts: bool = False
    #: This schema is searched after the session's, and a session starts in it after ``USE database``.
    default_schema: str | None = None
    #: A database's name may stand where a schema's is expected, as in ``database.table``.
    database_as_schema: bool = False
    #: FROM takes the path of an array, as in ``FROM orders.items``.
    paths_in_from: bool = False
    #: A subquery in FROM sees the tables before it without the word LATERAL.
    implicit_lateral: bool = False
    #: Under ``*``, the columns of USING stay where the left table has them, and do not come first.
    using_keeps_place: bool = False
    #: In these clauses, which go by sqlglot's names, an output's alias hides a column of the same name.
    aliases_first: frozenset[str] = frozenset()
    #: What EXECUTE IMMEDIATE runs gets a row of its own in the query log.
    logs_dynamic_sql: bool = False
    #: A session may have quoted names folded like bare ones.
    quotes_may_fold: bool = False
    #: The system's own schemas and tables have names that start so.
    system_prefixes: tuple[str, ...] = ("information_schema",)
    #: These statements move a session to another schema, besides USE and SET search_path.
    session_statements: str = _NO_MATCH
    #: These functions run the query, or read the table, that their first argument gives as a string.
    query_functions: str = "query|query_table"
    #: These functions run their last string as a query, in a session of its own.
    remote_query_functions: str = _NO_MATCH
    #: These functions read every table of a schema or database.
    schema_functions: str = _NO_MATCH
    #: These functions take a whole row, and ``orders.to_json`` calls one as ``to_json(orders)`` does.
    row_functions: str = _NO_MATCH
