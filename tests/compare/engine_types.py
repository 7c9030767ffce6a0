"""Leave out the cases that need a type which the engine under test is too old to have."""

from airflow_dbt_audit.versions import at_least

DUCKDB_TYPES_SINCE = {"::time_ns": "1.4", "::variant": "1.5", "::geometry": "1.5", "::timestamptz_ns": "2.0"}


def supported(cases, postgres=None):
    """The cases, each a tuple of SQL, that the installed DuckDB and the given Postgres sandbox can run."""
    lacking = [spelling for spelling, since in DUCKDB_TYPES_SINCE.items() if not at_least("duckdb", since)]
    if postgres:
        ((version, has_icu),) = postgres.rows(
            "SELECT current_setting('server_version_num')::int / 10000, "
            "EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu')"
        )
        since = {"Infinity'::numeric": 14, "multirange": 14, "infinity'::interval": 17}
        lacking += [spelling for spelling, first in since.items() if version < first]
        lacking += [] if has_icu else ["COLLATE loose"]
    return {name: case for name, case in cases.items() if not any(word in sql for word in lacking for sql in case)}
