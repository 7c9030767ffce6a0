"""Usage of 500 models, with all their columns, from a log of a million queries."""

import logging
import random
import sys
from datetime import UTC, datetime
from typing import Any

import sqlglot

from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.sql_analysis import statements
from airflow_dbt_audit.usage import check_usage
from airflow_dbt_audit.usage.attribution.read_counter import ReadCounter
from airflow_dbt_audit.usage.attribution.repeated_shapes import RepeatedShapes
from airflow_dbt_audit.usage.logs import query_log
from airflow_dbt_audit.warehouse.client import Warehouse
from benchmarks.support import Timing, in_fresh_process, own_seconds, print_table, timed, warehouse
from tests.support.sandboxes.base import Sandbox

AS_OF = datetime(2026, 6, 30, tzinfo=UTC)
COLUMNS, USERS, DAYS, SAMPLE, RUNS = 20, 40, 31, 5_000, 5
# <n> and <t> become a number and a text that differ in every row.
FORMS = (
    "select a.{0}, a.{1}, a.{2} from {a} a where a.{3} > <n> and a.note = '<t>' order by a.{0} limit 100",
    "select a.{0}, sum(b.{1}) as total, count(*) as n from {a} a join {b} b on a.id = b.id "
    "where a.{2} between <n> and <n> + 30 and b.note like '<t>%' "
    "group by a.{0} having sum(b.{3}) > 10 order by total desc",
    "with recent as (select id, {0}, {1} from {a} where {2} >= <n>) select r.{0}, avg(r.{1}) as mean from recent r "
    "left join {b} b using (id) where b.note in ('<t>', 'other') and b.{3} is not null group by r.{0}",
    "select {0}, rank() over (partition by {1} order by {2} desc) as place from {a} a "
    "where exists (select 1 from {b} b where b.id = a.id and b.{3} = <n>) and a.note <> '<t>'",
    "select * from {a} where {0} = <n> and {1} < {2} + {3} and note = '<t>'",
)
STEPS = {
    "other statements": (Warehouse, "fetch"),
    "fetching the log's rows": (query_log, "_export"),
    "sorting them by shape": (RepeatedShapes, "take"),
    "parsing each shape once": (statements, "parse"),
    "resolving each shape once": (statements.StatementReader, "read"),
    "reading dbt's and older entries one by one": (ReadCounter, "_add"),
    "counting for each model and column": (ReadCounter, "_credit"),
}
# Every tenth row is dbt's. The times run from a day before the window to its end.
FILL_LOG = """
CREATE TABLE {schema}.query_log AS
SELECT CASE WHEN (n / {shapes}) % 10 < 1 THEN '/* {{"app": "dbt"}} */ ' ELSE '' END
    || replace(replace(s.sql, '<n>', CAST(n AS TEXT)), '<t>', md5(CAST(n AS TEXT))) AS query_text,
  TIMESTAMPTZ '{as_of}' - INTERVAL '1 second' * (n * {step}) AS start_time,
  'q' || n AS query_id, 'user_' || (n * 7 + n / 13) % {users} AS user_name
FROM generate_series(0, {rows} - 1) AS numbers (n) JOIN {schema}.shapes AS s ON s.id = n % {shapes}
"""


def run(quick: bool) -> None:
    rows, shapes, models = (20_000, 200, 50) if quick else (1_000_000, 5_000, 500)
    lines, profiles = [], {}
    for name in ("duckdb", "postgres"):
        with warehouse(name) as box:
            _fill(box, rows, shapes, models)
            sample = box.rows(f"SELECT query_text FROM {box.schema}.query_log ORDER BY md5(query_id) LIMIT {SAMPLE}")
            # The two take turns, since a shared machine's speed drifts within minutes.
            runs = [
                (timed(_parse, sample, name), in_fresh_process(_check, box.conn_id, box.schema)) for _ in range(RUNS)
            ]
        parsing, ours = sorted(runs, key=lambda pair: pair[0].seconds / pair[1].seconds)[RUNS // 2]
        every_row = parsing.seconds * rows / len(sample)
        queries, profiles[name] = ours.value
        lines.append([name, queries, ours.seconds, every_row, every_row / ours.seconds, ours.peak_megabytes])
    print_table(
        f"Usage: {rows:,} log rows of {shapes:,} shapes, {models} models of {COLUMNS + 2} columns",
        ["warehouse", "user queries", "seconds", "only parsing every row (estimated)", "times faster", "peak MB"],
        lines,
    )
    steps = [[step, *(each[step] for each in profiles.values())] for step in profiles[name]]
    print_table("Seconds of each step", ["step", *profiles], steps)


def _fill(box: Sandbox, rows: int, shapes: int, models: int) -> None:
    chance, names = random.Random(1), [f"measure_{number}" for number in range(COLUMNS)]
    tables = [f"{box.schema}.model_{number}" for number in range(models)]
    columns = ", ".join(f"{name} int" for name in names)
    box.run("; ".join(f"CREATE TABLE {table} (id int, note text, {columns})" for table in tables))
    # A tenth of the models is never read, so that the check also has to look back.
    read, texts = tables[: models * 9 // 10], set[str]()
    while len(texts) < shapes:
        texts.add(chance.choice(FORMS).format(*chance.sample(names, 4), a=chance.choice(read), b=chance.choice(read)))
    box.create_table("shapes", "id int, sql text", enumerate(sorted(texts)))
    sizes = {"rows": rows, "shapes": shapes, "users": USERS, "step": DAYS * 86_400 / rows}
    fill = FILL_LOG.format(schema=box.schema, as_of=AS_OF, **sizes)
    box.run(fill.replace(" / ", " // ") if box.name == "duckdb" else fill, f"ANALYZE {box.schema}.query_log")


def _parse(sample: list[tuple[str]], dialect: str) -> None:
    for (text,) in sample:
        sqlglot.parse_one(text, read=dialect)


def _check(conn_id: str, schema: str) -> Timing:
    hook, progress = get_audit_hook(conn_id), logging.getLogger("airflow_dbt_audit.usage")
    progress.addHandler(logging.StreamHandler(sys.stderr))
    progress.setLevel(logging.INFO)
    progress.propagate = False
    given: dict[str, Any] = {
        "models": f"{schema}.model_*",
        "columns": "all",
        "log_table": f"{schema}.query_log",
        "as_of": AS_OF,
    }
    with own_seconds(STEPS) as steps:
        timing = timed(lambda: check_usage(hook, num_units=DAYS - 1, time_unit="day", **given))
    steps["all else"] = timing.seconds - sum(steps.values())
    return timing._replace(value=(timing.value.log.queries_read, dict(steps)))
