"""Reads that a query's own text does not show: through functions and policies, and of partitions."""

import pytest

from tests.usage.query_logs import BOUNDS, built, by_name, check, create_log, create_models, pick, query

FUNCTION = {
    "duckdb": "create macro {name}() as ({body})",
    "postgres": "create function {name}() returns int language plpgsql as $$ begin return ({body}); end $$",
}
COMPUTED_AND_FIXED = {
    "duckdb": [
        "create macro {s}.computed(name) as table from query_table(name)",
        "create macro {s}.fixed() as table from query('select 1')",
    ],
    "postgres": [
        "create function {s}.computed(name text) returns setof int language plpgsql as "
        "$$ begin return query execute 'select id from ' || name; end $$",
        "create function {s}.fixed() returns setof int language plpgsql as "
        "$$ begin /* execute it */ execute 'select 1'; return query(select 1); end $$",
    ],
}


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_called_function_might_read_the_models_that_its_body_names(warehouse):
    names, schema = ["called", "nested", "viewed", "uncalled"], warehouse.schema
    models = create_models(warehouse, *names)
    bodies = {f"of_{name}": f"select max(id) from {model}" for name, model in zip(names, models, strict=True)}
    for name, body in {**bodies, "outermost": f"select {schema}.of_nested()"}.items():
        warehouse.run(FUNCTION[warehouse.name].format(name=f"{schema}.{name}", body=body))
    warehouse.run(f"create view {schema}.over_function as select {schema}.of_viewed() as n")
    rows = [
        query("select {s}.OF_CALLED ()"),
        query('select {s}."outermost"()'),
        query("select n from {s}.over_function"),
        query("select 'of_uncalled()' /* of_uncalled() */"),
    ]
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])

    found = by_name(check(warehouse, models=models, columns="all", log_table=log_table))

    assert pick(found, "verdict") == {**dict.fromkeys(names, "unknown"), "uncalled": "unused"}
    assert "named in a function that is called" in found["viewed"]["reason"]
    assert found["called"]["columns"]["id"]["verdict"] == "unknown"


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_called_function_that_computes_its_sql_might_read_any_model(warehouse):
    schema, models = warehouse.schema, create_models(warehouse, "orders")
    warehouse.run(*(sql.replace("{s}", schema) for sql in COMPUTED_AND_FIXED[warehouse.name]))
    rows = [query("select * from {s}.fixed()"), query("select * from {s}.computed('{s}.orders')", 9)]
    log_table = create_log(warehouse, [*BOUNDS, *built("orders"), *rows])

    assert check(warehouse, models=models, log_table=log_table, num_units=5).models[0].verdict == "unused"
    assert "computes its SQL" in check(warehouse, models=models, log_table=log_table).models[0].reason


@pytest.mark.warehouses("postgres")
def test_a_table_that_is_read_needs_what_its_policies_name(warehouse):
    orders, access, idle = create_models(warehouse, "orders", "access", "idle")
    warehouse.run(
        f"create policy few on {orders} using (id in (select id from {access}))",
        f"create policy own on {idle} using (note = current_user)",
    )
    rows = [*BOUNDS, *built("access", "idle"), query("select amt from {s}.orders")]

    result = check(warehouse, models=[orders, access, idle], columns="all", log_table=create_log(warehouse, rows))

    assert pick(by_name(result), "verdict") == {"orders": "used", "access": "needed", "idle": "unused"}
    assert "policy few" in result.models[1].needed_by[0]
    assert by_name(result)["orders"]["columns"]["amt"]["named"] == 1


@pytest.mark.warehouses("postgres")
@pytest.mark.parametrize(("read", "model"), [("events", '"Leaf"'), ('"Leaf"', "events")])
def test_a_table_and_its_partitions_count_each_others_reads(warehouse, read, model):
    schema = warehouse.schema
    warehouse.run(
        f'create table {schema}.events (id int, "Amt" int) partition by range (id)',
        f"create table {schema}.middle partition of {schema}.events default partition by range (id)",
        f'create table {schema}."Leaf" ("Amt" int, id int)',
        f'alter table {schema}.middle attach partition {schema}."Leaf" default',
    )
    log_table = create_log(warehouse, [*BOUNDS, *built(model), query('select "Amt" from {s}.' + read)])

    [found] = by_name(check(warehouse, models=f"{schema}.{model}", columns="all", log_table=log_table)).values()

    assert (found["verdict"], found["indirect_queries"]) == ("used", 1)
    assert pick(found["columns"], "verdict") == {"amt": "used", "id": "needed"}
