"""Postgres's csvlog and jsonlog: as a real server writes them, and made up where it takes a month."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from upath import UPath

from airflow_dbt_audit.errors import InputError
from tests.support import wait_until
from tests.support.postgres_server import PostgresServer
from tests.usage.costs.test_costs import figures, manifest_in
from tests.usage.logs.sites import site_on
from tests.usage.query_logs import DBT, ago, by_name, check, create_models, pick

#: Without it, the server itself takes the IST in its log for Israel's time.
INDIA = "set timezone_abbreviations = 'India'"
POSTGRES_LOG = """
log_time timestamp(3) with time zone, user_name text, database_name text, process_id integer, connection_from text,
session_id text, session_line_num bigint, command_tag text, session_start_time timestamp with time zone,
virtual_transaction_id text, transaction_id bigint, error_severity text, sql_state_code text, message text, detail text,
hint text, internal_query text, internal_query_pos integer, context text, query text, query_pos integer, location text,
application_name text, backend_type text
"""


@pytest.fixture(scope="module")
def logging_server(server_of):
    server_of("postgres")
    with PostgresServer(logging_collector="on", log_timezone="Asia/Kolkata") as server:
        yield server


@pytest.fixture
def site(postgres_warehouse, logging_server):
    with site_on(logging_server) as site:
        yield site


def configure(site, **settings):
    site.warehouse.run(*(f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items()))
    site.warehouse.run("SELECT pg_reload_conf()")
    name, value = list(settings.items())[-1]
    wait_until(lambda: site.warehouse.rows(f"SHOW {name}")[0][0].removesuffix("ms") == value)


def record(site, **settings):
    """Start a new file, and give a function that checks the time since then."""
    settings = {"log_statement": "none", "log_min_duration_statement": "-1", **settings}
    formats = "csvlog,jsonlog" if site.version >= 15 else "csvlog"
    configure(site, log_destination=formats, **settings, log_filename=f"{site.warehouse.schema}.log")
    file = site.server.data / "log" / f"{site.warehouse.schema}.csv"
    wait_until(file.exists)
    site.warehouse.run(*(f"create table {table}__dbt_tmp as select 1" for table in site.models), "select 1")
    start = datetime.now(UTC)

    def finish():
        wait_until(lambda: (datetime.now(UTC) - start).total_seconds() > 1)
        end = datetime.now(UTC)
        site.warehouse.run("select 1", "drop table if exists the_end")
        wait_until(lambda: "the_end" in file.read_text())
        return file, {"as_of": end, "num_units": 1, "time_unit": "second"}

    return finish


@pytest.mark.parametrize("settings", [{"log_statement": "all"}, {"log_min_duration_statement": "0"}], ids=str)
def test_a_real_servers_log_counts_each_statement_that_ran_once(site, settings):
    finish = record(site, **settings)
    site.run("ana", f'select id,\n  "amt" -- "x",\nfrom {site.orders} o', f"select id, amt from {site.users} o")
    site.run("bo", f"prepare p as select note from {site.orders}", "execute p")
    site.run("dbt", f"{DBT} select id from {site.items}")
    with pytest.raises(Exception, match="division by zero"):
        site.run("ana", f"select 1 / count(*) from {site.items}")
    file, _ = finish()
    table = site.warehouse.relation("postgres_log")
    columns = POSTGRES_LOG + (", leader_pid integer, query_id bigint" if site.version >= 14 else "")
    copy = file.with_name(f"{file.stem}.copy")
    copy.write_bytes(file.read_bytes())
    site.warehouse.run(f"create table {table} ({columns})", f"{INDIA}; copy {table} from '{copy}' with csv")
    [(first, last)] = site.warehouse.rows(
        f"select min(log_time), max(log_time) from {table} where user_name in ('ana', 'bo', 'dbt') and message <> ''"
    )
    window = {"as_of": datetime.now(UTC), "num_units": 10, "time_unit": "minute"}

    sources = [{"log_table": table}, {"log_table": None, "log_files": str(file.with_suffix(".[cj]s*"))}]
    sources += [{"log_table": None, "log_files": file.with_suffix(".json")}] if site.version >= 15 else []
    for source in sources:
        result = site.check(**window, **source, columns="all")
        found = by_name(result)
        assert pick(found, "user_queries", "users") == {
            "orders": (3, ["ana", "bo"]),
            "users": (1, ["ana"]),
            "items": (0, []),
        }
        assert pick(found["orders"]["columns"], "named")["amt"] == 1
        assert first <= result.models[0].last_queried_at <= last


@pytest.mark.parametrize(
    ("settings", "change", "is_whole"),
    [
        ({"log_statement": "all"}, "select 1", True),
        ({"log_statement": "mod"}, "select 1", False),
        ({"log_statement": "ddl", "log_min_duration_statement": "900"}, "select 1", False),
        ({"log_statement": "all"}, "alter role bo set log_statement = 'ddl'", False),
    ],
)
def test_a_real_server_that_leaves_statements_out_gives_unknown(site, settings, change, is_whole):
    site.warehouse.run(change)
    file, window = record(site, **settings)()

    [model] = site.check(models=site.items, log_table=None, log_files=file, **window).models

    assert model.verdict == ("unused" if is_whole else "unknown")
    assert is_whole or "log_statement = 'all'" in model.reason


def line(message, days, user="ana", **more):
    return {"message": message, "days": days, "user": user, "error_severity": "LOG", **more}


def month(warehouse, *lines, without=()):
    """A month of dbt's builds, and some more lines."""
    build = line(f"statement: {DBT} create table {warehouse.relation('orders')} as select 1", 40, "dbt")
    nights = [line(f"statement: {DBT} BEGIN", days, "dbt") for days in range(41) if days not in without]
    return [
        {"dbname": warehouse.database, "session_id": "s", "line_num": number, **each}
        for number, each in enumerate(sorted([build, *nights, *lines], key=lambda each: -each["days"]))
    ]


def as_json(lines, zone="UTC"):
    def stamp(days):
        return f"{ago(days).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S.000 %Z}"

    return "".join(f"{json.dumps({'timestamp': stamp(each['days']), **each})}\n" for each in lines)


def as_csv(lines, zone="UTC"):
    places = {
        "timestamp": 0,
        "user": 1,
        "dbname": 2,
        "session_id": 5,
        "line_num": 6,
        "error_severity": 11,
        "message": 13,
    }
    keys, text = {place: key for key, place in places.items()}, io.StringIO()
    records = map(json.loads, as_json(lines, zone).splitlines())
    csv.writer(text).writerows([each.get(keys.get(place)) for place in range(26)] for each in records)
    return text.getvalue()


def test_a_builds_time_is_on_its_own_line_or_on_the_next(postgres_warehouse, tmp_path):
    warehouse, (dear,) = postgres_warehouse, create_models(postgres_warehouse, "dear")
    build = f"statement: {DBT} create table {dear} as select 1"
    lines = [(build, 39), (f"duration: 1500.000 ms  {build}", 2.5), (build, 1.5), ("duration: 2000.000 ms", 1.4)]
    (tmp_path / "a.json").write_text(as_json(month(warehouse, *(line(*each, "dbt") for each in lines))))

    result = check(warehouse, manifest=manifest_in(warehouse, tmp_path), log_files=tmp_path / "a.json")

    assert figures(result, "builds", "build_seconds") == [("dear", 2, 3.5)]


def test_files_as_managed_services_export_them(postgres_warehouse, tmp_path):
    warehouse, [orders] = postgres_warehouse, create_models(postgres_warehouse, "orders")
    read = f"select id from {orders}"
    kinds = ("parse <unnamed>", "bind <unnamed>", "execute <unnamed>", "execute fetch from S_1/C_2", "execute S_1/C_2")
    lines = month(
        warehouse,
        *(line(f"duration: 2.500 ms  {kind}: {read}", 3) for kind in kinds),
        line("duration: 2.500 ms", 3),
        line(f"statement: insert into t values ('{'x' * 200_000}')", 3),
        line(f"statement: {read}", 2, dbname="other"),
    )
    folder = UPath(f"memory://{tmp_path.name}/logs")
    (folder / "06").mkdir(parents=True)
    (folder / "postgresql.log.2026-05-31-00.csv.gz").write_bytes(gzip.compress(as_csv(lines[:20], "CET").encode()))
    (folder / "06" / "postgresql.json").write_text(as_json(lines[15:], "Asia/Kathmandu") + '{"timestamp": "20')
    (folder / "postgresql.log").write_text("2026-06-01 00:00:00 UTC [1] LOG:  ending log output to stderr\n")

    for given in (str(folder), [f"{folder}/*.gz", folder / "06"]):
        result = check(warehouse, models=orders, columns="all", log_files=given)
        [model] = result.models
        assert (model.user_queries, model.last_queried_at, model.first_seen_at) == (2, ago(3), ago(40))
        assert [column.verdict for column in model.columns] == ["used", "unused", "unused"]
        assert result.warnings == ()
    assert "replicas" in result.summary


@pytest.mark.parametrize(
    ("lines", "without", "reason"),
    [
        ([], [], "No user query"),
        ([line("statement: delete from t", 7)], [7], "Files are missing, or the server did not log"),
        ([line('parameter "log_statement" changed to "mod"', 6.5, None)], [], "log_statement was changed"),
        ([line("statement: set log_statement = none", 6)], [], "The role ana set log_statement"),
        (
            [line("checkpoint", 7 - n / 10, None, session_id="c", line_num=n) for n in (1, 2, 5)],
            [],
            "numbers its lines",
        ),
    ],
)
def test_a_time_in_which_not_all_was_logged_is_a_gap(postgres_warehouse, tmp_path, lines, without, reason):
    (tmp_path / "a.json").write_text(as_json(month(postgres_warehouse, *lines, without=without)))

    [model] = check(postgres_warehouse, models=create_models(postgres_warehouse, "orders"), log_files=tmp_path).models

    assert (model.verdict, reason in model.reason) == ("unknown" if lines else "unused", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "finds no file"),
        (b"LOG:  statement: select 'private'\n", "no csvlog or jsonlog"),
        (gzip.compress(b"private" * 100)[:-9], "damaged or cut off"),
        (b'{"timestamp": "private", "error_severity": "LOG"}\n', "Record 1 of"),
        (b"2026-06-01 00:00:00.000 UTC,private\n" * 2, "Record 1 of"),
    ],
    ids=["absent", "stderr", "cut", "time", "width"],
)
def test_other_files_are_refused_without_their_text(postgres_warehouse, tmp_path, content, message):
    if content:
        (tmp_path / "a").write_bytes(content)

    with pytest.raises(InputError, match=message) as refusal:
        check(postgres_warehouse, models=create_models(postgres_warehouse, "orders"), log_files=tmp_path / "a")
    assert "private" not in str(refusal.value)


def test_log_files_go_only_with_postgres_and_without_a_table(duckdb_warehouse):
    with pytest.raises(InputError, match="DuckDB writes no log files"):
        check(duckdb_warehouse, models="orders", log_files="a.csv")
    with pytest.raises(InputError, match="either log_table or log_files"):
        check(duckdb_warehouse, models="orders", log_files="a.csv", log_table="log")
