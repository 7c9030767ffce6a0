"""Profile and check many tables on Postgres, against a baseline that works a table at a time.

The baseline keeps one connection open. To write a profile, it runs one information_schema query a table, and replaces
that table's rows with a DELETE and one INSERT. On the first night it writes two profiles, the base and the current
one, as we do. It finds all drift with a single query, has six columns and an index, and keeps no history.

It is timed twice: with plain statements, as dbt sends them, and with prepared ones, which Postgres plans only once.
"""

from collections.abc import Callable
from contextlib import closing
from itertools import product
from typing import Any, NamedTuple

from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.drift import detect_drift, take_profile
from benchmarks.support import Timing, print_table, timed, warehouse
from tests.support.sandboxes.base import Sandbox

COLUMNS = 50
TYPES = ("integer", "text", "numeric(12,2)", "timestamptz", "boolean", "varchar(80)", "bigint")

_STORES = ("plain", "prepared")
_BASELINE_TABLE = """
CREATE TABLE baseline (profile_name text, table_name text, column_name text, data_type text, data_type_category text,
  profile_timestamp timestamptz);
CREATE INDEX ON baseline (table_name, profile_name)
"""
_CATALOG = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position
"""
_DELETE = "DELETE FROM baseline WHERE table_name = %s AND profile_name = %s"
_INSERT = """
INSERT INTO baseline SELECT %s, %s, name, type, 'other', now() FROM unnest(%s::text[], %s::text[]) AS c (name, type)
"""
_DETECT = """
SELECT table_name, column_name FROM (SELECT * FROM baseline WHERE profile_name = 'base') AS b
FULL JOIN (SELECT * FROM baseline WHERE profile_name = 'current') AS c USING (table_name, column_name)
WHERE b.data_type IS DISTINCT FROM c.data_type
"""


class Night(NamedTuple):
    name: str
    plain: float
    prepared: float
    ours: float
    history_rows: int


def run(quick: bool) -> None:
    """Print each way's time at two sizes, and how ours grows."""
    small, large = (20, 200) if quick else (200, 2000)
    nights = {size: _measure(size) for size in (small, large)}
    print_table(
        f"Profile and detect, Postgres, {COLUMNS} columns a table",
        ["tables", "night", "ours s", "baseline s", "times faster", "prepared s", "times faster", "new history rows"],
        [
            [size, name, ours, plain, plain / ours, prepared, prepared / ours, history_rows]
            for size, measured in nights.items()
            for name, plain, prepared, ours, history_rows in measured
        ],
    )
    print_table(
        f"From {small:,} to {large:,} tables",
        ["night", "times as long"],
        [[few.name, many.ours / few.ours] for few, many in zip(nights[small], nights[large], strict=True)],
    )


def _measure(size: int) -> list[Night]:
    with warehouse("postgres", max_locks_per_transaction="1024") as box:
        schema, tables = box.new_schema("raw"), [f"source_{number}" for number in range(size)]
        columns = ", ".join(f"column_{place} {TYPES[place % len(TYPES)]}" for place in range(COLUMNS))
        box.run(";".join(f"CREATE TABLE {schema}.{table} ({columns})" for table in tables))
        box.run(*(_BASELINE_TABLE.replace("baseline", store) for store in _STORES))
        measured, history = [], 0
        for night, drifted in (("first", []), ("quiet", []), ("1% drifted", tables[::100])):
            box.run(*(f"ALTER TABLE {schema}.{table} DROP column_7" for table in drifted))
            profiles = ["base", "current"] if night == "first" else ["current"]
            timings = [_timed_at_rest(_baseline, box, store, schema, tables, profiles) for store in _STORES]
            timings.append(_timed_at_rest(_ours, box, schema))
            assert all(timing.value == {(table, "column_7") for table in drifted} for timing in timings)
            [(rows,)] = box.rows("SELECT COUNT(*) FROM profiles__history")
            plain, prepared, ours = (timing.seconds for timing in timings)
            measured.append(Night(night, plain, prepared, ours, rows - history))
            history = rows
        return measured


def _timed_at_rest(contender: Callable[..., Any], box: Sandbox, *arguments: Any) -> Timing:
    """Autovacuum would run between two nights, and must not clean up after one contender in another's time."""
    box.run("VACUUM ANALYZE", "CHECKPOINT")
    return timed(contender, box, *arguments)


def _ours(box: Sandbox, schema: str) -> set[tuple[str, str | None]]:
    take_profile(box.hook, profile_table="profiles", schemas=schema)
    return {
        (change.relation.name, change.column) for change in detect_drift(box.hook, profile_table="profiles").changes
    }


def _baseline(box: Sandbox, store: str, schema: str, tables: list[str], profiles: list[str]) -> set[Any]:
    delete, insert, detect = (sql.replace("baseline", store) for sql in (_DELETE, _INSERT, _DETECT))
    connection: Any = PostgresHook(postgres_conn_id=box.conn_id).get_conn()
    if store == "plain":
        connection.prepare_threshold = None
    with closing(connection):
        for profile, table in product(profiles, tables):
            names, types = map(list, zip(*connection.execute(_CATALOG, (schema, table)), strict=True))
            connection.execute(delete, (table, profile))
            connection.execute(insert, (profile, table, names, types))
            connection.commit()
        return set(connection.execute(detect))
