"""A probe is a query that asks for no row, which tools send to learn whether a table exists and what columns it has."""

from sqlglot import exp

from airflow_dbt_audit.sql_analysis.readers.expressions import ExpressionReader

#: A text in lower case matches this POSIX regular expression if its literals may make it a probe.
MAY_PROBE = (
    "(limit|top|first)[[:space:]]+0|(where|and)[[:space:](]+"
    "(false|[01][[:space:]]*(<>|!=)|1[[:space:]]*=[[:space:]]*[02]|0[[:space:]]*=[[:space:]]*1)"
)
_NEVER_TRUE = {(exp.NEQ, "1", "1"), (exp.NEQ, "0", "0"), (exp.EQ, "1", "0"), (exp.EQ, "0", "1"), (exp.EQ, "1", "2")}


def is_probe(query: exp.Expr, reader: ExpressionReader) -> bool:
    """Tell whether a whole statement can return nothing of any table, whatever the tables hold."""
    if not isinstance(query, exp.Query):
        return False
    limit = query.args.get("limit")
    count = limit and (limit.args.get("count") or limit.expression)
    # The lexer gives LIMIT 0 a shape of its own, so other limits need not be kept apart.
    if isinstance(count, exp.Literal) and count.name == "0":
        return reader.text_of(count) == "0"
    if not isinstance(query, exp.Select) or not (where := query.args.get("where")):
        return False
    condition = where.this.unnest()
    terms = condition.flatten() if isinstance(condition, exp.And) else [condition]
    if not any(_is_never_true(term, query, reader) for term in terms):
        return False
    # Under an aggregate one row comes back all the same, and a subquery beside it runs.
    return not any(item.find(exp.Query) for item in query.expressions)


def _is_never_true(term: exp.Expr, query: exp.Select, reader: ExpressionReader) -> bool:
    if isinstance(term, exp.Boolean):
        return not term.this
    if not isinstance(term, exp.EQ | exp.NEQ) or not all(isinstance(s, exp.Literal) for s in (term.left, term.right)):
        return False
    if term.left.is_string or term.right.is_string:
        # Some logs hide the constants. A query that has nothing else is no use but as a probe.
        is_bare = not query.find(exp.Column, exp.Star)
        return is_bare and isinstance(term, exp.NEQ) and reader.text_of(term.left) is reader.text_of(term.right) is None
    return (type(term), reader.text_of(term.left), reader.text_of(term.right)) in _NEVER_TRUE
