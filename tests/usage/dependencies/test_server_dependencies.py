"""What the server itself makes depend on a model or a column."""

import pytest

from tests.usage.query_logs import BOUNDS, built, by_name, check, create_log, pick, query

PLAIN = "(id int, amt int, note text)"
KEYED = "(id int, amt int unique, note text)"
LOOKUP = "language plpgsql as $$ begin return (select max(amt) from {s}.m); end $$"
#: How the server comes to need m.amt, and a word of what is said to need it. People read m.id, and the table `live`.
OWN_COLUMNS = {
    "generated": (
        ["create table {s}.m (id int, amt int, note text, twice int generated always as (amt * 2) {stored})"],
        "twice",
    ),
    "key": (["create table {s}.m (id int, amt int primary key, note text)"], "primary key"),
    "check": (["create table {s}.m (id int, amt int, note text check (note <> ''), check (amt > id))"], "check"),
}
POSTGRES_OWN_COLUMNS = {
    "partitioned": ([f"create table {{s}}.m {PLAIN} partition by range ((amt + 1))"], "partition key"),
    "unique": ([f"create table {{s}}.m {PLAIN}", "create unique index on {s}.m (id, amt)"], "unique index"),
    "policy": ([f"create table {{s}}.m {PLAIN}", "create policy p on {s}.m with check (amt > 0)"], "policy p"),
    "inherited": (
        ["create table {s}.m_parent (amt int)", f"create table {{s}}.m {PLAIN} inherits ({{s}}.m_parent)"],
        "parent",
    ),
    "own_trigger": (
        [
            f"create table {{s}}.m {PLAIN}",
            "create function {s}.m_f() returns trigger language plpgsql as "
            "$$ begin new.id := new.amt; return new; end $$",
            "create trigger fill before insert on {s}.m for each row execute function {s}.m_f()",
        ],
        "trigger fill",
    ),
}
#: The same where nobody reads m.
WHOLE_TABLES = {
    "referenced": (
        [f"create table {{s}}.m {KEYED}", "create table {s}.m_child (x int references {s}.m (amt))"],
        "foreign key",
    ),
}
POSTGRES_WHOLE_TABLES = {
    "triggered": (
        [
            f"create function {{s}}.m_inner() returns int {LOOKUP}",
            "create function {s}.m_f() returns trigger language plpgsql as "
            "$$ begin perform {s}.m_inner(); return new; end $$",
            "create trigger t after insert on {s}.live for each row execute function {s}.m_f()",
        ],
        "trigger t",
    ),
    "defaulted": (
        [f"create function {{s}}.m_f() returns int {LOOKUP}", "alter table {s}.live alter amt set default {s}.m_f()"],
        "default value",
    ),
    "ruled": (["create rule m_r as on update to {s}.live do also select amt from {s}.m"], "rule"),
    "rule_call": (
        [
            f"create function {{s}}.m_f() returns int {LOOKUP}",
            "create rule m_r as on delete to {s}.live do also select {s}.m_f()",
        ],
        "rule",
    ),
    "written": (
        [
            "create function {s}.m_f() returns trigger language plpgsql as "
            "$$ begin insert into {s}.m (amt) values (1); return new; end $$",
            "create trigger m_t after delete on {s}.live for each row execute function {s}.m_f()",
        ],
        "trigger written_t",
    ),
    "checked": (
        [f"create function {{s}}.m_f() returns int {LOOKUP}", "create domain {s}.m_d int check (value < {s}.m_f())"],
        "constraint",
    ),
    "numbered": (
        [
            "create table {s}.m (id int, amt serial, note text)",
            "alter table {s}.live alter id set default nextval('{s}.m_amt_seq')",
        ],
        "default value",
    ),
    "refreshed": (["create materialized view {s}.m_view as select amt from {s}.m"], "refreshed_view"),
    "mapped": (["create policy m_p on {s}.live using (id in (select amt from {s}.m))"], "policy"),
}


def run_cases(warehouse, cases, *, people_read):
    def spelt(sql, name):
        stored = "stored" if warehouse.name == "postgres" else "virtual"
        return (
            sql.replace("{s}.m", f"{{s}}.{name}").replace(" m_", f" {name}_").format(s=warehouse.schema, stored=stored)
        )

    warehouse.run(f"create table {warehouse.schema}.live {PLAIN}")
    for name, (statements, _) in cases.items():
        plain = [] if any(sql.startswith("create table") for sql in statements) else [f"create table {{s}}.m {PLAIN}"]
        warehouse.run(*(spelt(sql, name) for sql in [*plain, *statements]))
    rows = [query(f'select id from {{s}}."{name}"') for name in ["live", *(cases if people_read else ())]]
    log_table = create_log(warehouse, [*BOUNDS, *built(*cases), *rows])
    models = [warehouse.relation(name) for name in ["live", *cases]]
    return by_name(check(warehouse, models=models, columns="all", log_table=log_table))


def assert_only_amt_is_needed(found, cases):
    got = {name: pick(found[name]["columns"], "verdict") for name in cases}
    assert {name: (own["amt"], own["note"]) for name, own in got.items()} == dict.fromkeys(cases, ("needed", "unused"))
    for name, (_, word) in cases.items():
        assert word in " ".join(found[name]["columns"]["amt"]["needed_by"]), name


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_column_that_its_own_table_cannot_do_without_is_needed(warehouse):
    cases = {
        f"t_{name}": case
        for name, case in (OWN_COLUMNS | (POSTGRES_OWN_COLUMNS if warehouse.name == "postgres" else {})).items()
    }

    assert_only_amt_is_needed(run_cases(warehouse, cases, people_read=True), cases)


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_table_that_the_server_reads_is_needed(warehouse):
    cases = WHOLE_TABLES | (POSTGRES_WHOLE_TABLES if warehouse.name == "postgres" else {})

    found = run_cases(warehouse, cases, people_read=False)

    assert {found[name]["verdict"] for name in cases} == {"needed"}
    assert_only_amt_is_needed(found, cases)


def test_a_publication_needs_its_tables_and_a_row_type_its_table(postgres_warehouse):
    warehouse, schema = postgres_warehouse, postgres_warehouse.schema
    warehouse.cleanup.callback(warehouse.run, f"drop publication if exists {schema}")
    cases = {
        "published": ([f"create publication {schema} for table {{s}}.m"], ""),
        "typed": (["alter table {s}.live add copies {s}.m[]"], ""),
        "idle": ([], ""),
    }

    found = run_cases(warehouse, cases, people_read=False)

    assert pick(found, "verdict") == {"live": "used", "published": "needed", "typed": "needed", "idle": "unused"}
    assert (
        found["published"]["needed_by"]
        == found["published"]["columns"]["note"]["needed_by"]
        == [f"publication {schema}"]
    )
    assert found["typed"]["columns"]["note"]["verdict"] == "unknown"


def test_an_event_trigger_and_a_column_list_need_only_what_they_name(postgres_warehouse):
    warehouse, schema = postgres_warehouse, postgres_warehouse.schema
    body = "language plpgsql as $$ begin perform amt from {s}.m; end $$"
    on_tag = f"create event trigger {schema} on ddl_command_end when tag in ('CREATE LANGUAGE')"
    statements = [f"create function {{s}}.f() returns event_trigger {body}", on_tag + " execute function {s}.f()"]
    cases = {"watched": (statements, "event trigger")}
    if int(warehouse.rows("show server_version_num")[0][0]) >= 150_000:
        warehouse.cleanup.callback(warehouse.run, f"drop publication if exists {schema}")
        cases["published"] = ([f"create publication {schema} for table {{s}}.m (id) where (amt > 0)"], "publication")

    assert_only_amt_is_needed(run_cases(warehouse, cases, people_read=False), cases)


def test_the_server_does_not_compile_the_query_for_dependencies(postgres_warehouse, monkeypatch):
    hook_type, settings = type(postgres_warehouse.hook), []
    fetch = hook_type.fetch

    def watched(hook, sql):
        settings.extend(fetch(hook, "show jit") if "pg_publication_tables" in sql else ())
        return fetch(hook, sql)

    monkeypatch.setattr(hook_type, "fetch", watched)
    run_cases(postgres_warehouse, {}, people_read=False)

    assert settings == [("off",)]


@pytest.mark.parametrize(
    ("body", "verdict", "note"),
    [
        ("perform to_jsonb(r) from {s}.m as r", "needed", "unknown"),
        ("perform amt from lookup", "unknown", "unused"),
        ("execute 'select 1 from ' || tg_argv[0]", "unknown", "unknown"),
        ("perform 1", "unused", "unused"),
    ],
)
def test_a_trigger_whose_code_does_not_settle_what_it_reads_gives_unknown(postgres_warehouse, body, verdict, note):
    statements = [
        f"create function {{s}}.f() returns trigger language plpgsql as $$ begin {body}; return null; end $$",
        "create trigger t after update on {s}.live execute function {s}.f()",
    ]

    found = run_cases(postgres_warehouse, {"lookup": (statements, "")}, people_read=False)["lookup"]

    assert (found["verdict"], found["columns"]["note"]["verdict"]) == (verdict, note)


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_foreign_key_of_a_model_that_can_go_keeps_nothing(warehouse):
    schema = warehouse.schema
    warehouse.run(
        f"create table {schema}.dim {KEYED}", f"create table {schema}.fct (x int references {schema}.dim (amt))"
    )
    log_table = create_log(warehouse, [*BOUNDS, *built("dim", "fct")])

    result = check(warehouse, models=[f"{schema}.dim", f"{schema}.fct"], log_table=log_table)

    assert [model.verdict for model in result.models] == ["unused", "unused"]
    assert "Remove that first" in result.models[0].reason
