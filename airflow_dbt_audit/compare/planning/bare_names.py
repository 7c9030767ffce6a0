"""Keep two queries on two dbt targets from reading one table by accident."""

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.catalog import Catalog


def check_bare_names(a: Catalog, a_query: str | None, b: Catalog, b_query: str | None) -> None:
    """Refuse a name without a schema that both queries read, if only one target's schema has that table.

    The other query would go on along its search path, to ``public`` or ``main``, which is often production's schema.
    """
    schemas = {a.warehouse.login.schema, b.warehouse.login.schema}
    if not (a_query and b_query) or None in schemas or len(schemas) == 1:
        return
    in_a, in_b = _bare_names(a, a_query), _bare_names(b, b_query)
    for name in sorted(in_a.keys() & in_b.keys()):
        lacking = [each.warehouse for each, typed in ((a, in_a[name]), (b, in_b[name])) if not each.find(typed)]
        if len(lacking) == 1:
            raise InputError(
                f"Both queries read {name!r}, but the schema {lacking[0].login.schema!r} of {lacking[0].conn_id!r} has "
                "no such table. Build it there, or write its schema before its name."
            )


def _bare_names(catalog: Catalog, query: str) -> dict[str, str]:
    """Return each table that the query names without a schema, as it is typed, by its name in lower case."""
    dialect = catalog.warehouse.dialect.name
    try:
        scopes = traverse_scope(parse_one(query, read=dialect))
    except SqlglotError:
        return {}
    tables = (each for scope in scopes for each in scope.sources.values() if isinstance(each, exp.Table))
    names = (table.this for table in tables if isinstance(table.this, exp.Identifier) and not table.db)
    return {name.name.lower(): name.sql(dialect) for name in names}
