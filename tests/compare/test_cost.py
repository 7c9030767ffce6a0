"""What a comparison reads, and with which rights."""

import logging
from collections import Counter

import pytest
import sqlglot
from sqlglot import exp

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import ConnectionLostError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import ENGINES, Tables, statuses


def scans(warehouse):
    """How often the statements sent so far read each side, and forget them."""
    trees = [sqlglot.parse_one(sql, read=warehouse.name) for sql in warehouse.statements if "AS audited" in sql]
    warehouse.statements.clear()
    # A CTE may be run again for each reference, which would make this count too low.
    assert not any(tree.find(exp.CTE) for tree in trees)
    return Counter(table.name.lower() for tree in trees for table in tree.find_all(exp.Table))


@pytest.mark.warehouses("snowflake", "bigquery")
@pytest.mark.parametrize("width", [1, 8])
def test_the_scans_do_not_grow_with_the_columns_that_differ(warehouse, width):
    names = ", ".join(f"c{number} int" for number in range(width))
    tables = Tables(warehouse, f"id int, {names}", [[1] + [0] * width], [[1] * (width + 1), [2] + [1] * width])

    assert tables.compare(explain=False)["samples"]["modified"]
    assert scans(warehouse) == {"a": 3, "b": 3}, "the key, the pairs and the sums"
    assert tables.compare(primary_key="c0", explain=False)["samples"]["nonunique_pk"]
    assert scans(warehouse) == {"a": 3, "b": 3}, "the key, the pairs and the repeated keys' rows"
    assert tables.compare(sample_limit=0, explain=False)["rows"]["modified"]
    assert scans(warehouse) == {"a": 2, "b": 2}
    assert tables.compare(sample_limit=0)["explanations"]
    assert max(scans(warehouse).values()) <= 4
    tables.compare(depth="checksum")
    assert scans(warehouse) == {"a": 1, "b": 1}


@pytest.mark.warehouses(*ENGINES)
def test_keys_are_not_counted_where_the_engine_enforces_them(warehouse):
    def distinct_counts(**arguments):
        warehouse.statements.clear()
        assert statuses(tables.compare(**arguments)) == {"identical": 1}
        return "".join(warehouse.statements).count("COUNT(DISTINCT")

    tables = Tables(warehouse, "id int primary key, v int", [(1, 1)], [(1, 1)], "id int, v int, unique (id, v)")

    assert [distinct_counts(primary_key=key) for key in (["id", "v"], "id", "v")] == [0, 1, 2]


@pytest.mark.warehouses("postgres")
@pytest.mark.parametrize(
    "loophole",
    [
        "CREATE UNIQUE INDEX ON b (id) WHERE v = 0; INSERT INTO b VALUES (1, 1)",
        "ALTER TABLE b ADD PRIMARY KEY (id); CREATE TABLE child () INHERITS (b); INSERT INTO child VALUES (1, 1)",
        "ALTER TABLE b ADD UNIQUE (id); UPDATE b SET id = NULL; INSERT INTO b VALUES (NULL, 1); DELETE FROM a",
    ],
    ids=["partial index", "inheritance", "nulls"],
)
def test_an_index_that_lets_keys_repeat_is_not_trusted(warehouse, loophole):
    tables = Tables(warehouse, "id int, v int", [(1, 1)], [(1, 1)])
    warehouse.run(loophole)

    assert statuses(tables.compare()) == {"nonunique_pk": 2}


@pytest.mark.warehouses("postgres")
def test_read_rights_are_enough(warehouse):
    tables = Tables(warehouse, "id int", [(1,), (1,)], [(2,)])
    role = f"{warehouse.schema}_reader"
    reader = warehouse.connect_as(role)
    warehouse.run(
        f"GRANT USAGE ON SCHEMA {warehouse.schema} TO {role}; GRANT SELECT ON a, b TO {role};"
        f"ALTER ROLE {role} SET default_transaction_read_only = on"
    )

    result = compare(get_audit_hook(reader), a_relation=tables.a, b_relation=tables.b, primary_key="id")
    assert (result.rows.added, result.rows.nonunique_pk) == (1, 2)


@pytest.mark.warehouses(*ENGINES)
def test_two_hooks_with_the_same_login_copy_no_row(warehouse, caplog):
    tables, details = Tables(warehouse, "id int, v int", [(1, 1)], [(1, 2)]), warehouse.relation("details")
    caplog.set_level(logging.INFO, "airflow_dbt_audit")

    for b_hook, copies in ((warehouse.hook.clone(), False), (get_audit_hook(warehouse.add_connection()), True)):
        result = tables.compare(b_hook=b_hook, details_table=details, include_columns="v", comparison_id="one")
        assert (statuses(result), result["b"]["conn_id"]) == ({"modified": 1}, b_hook.conn_id)
        assert ("Copying" in caplog.text) is copies
        assert list(map(tuple, warehouse.rows(f"SELECT a_value, b_value, v FROM {details}"))) == [("1", "2", "2")]


@pytest.mark.warehouses("postgres")
def test_a_bare_name_in_b_goes_by_the_search_path_of_b(warehouse):
    warehouse.create_table("orders", "id int", [(1,)])
    warehouse.create_table("orders", "id int", [(2,)], schema=(schema := warehouse.new_schema()))
    other = get_audit_hook(warehouse.add_connection(options=f"-c search_path={schema}"))

    for b in ({"b_relation": "orders"}, {"b_query": "select * from orders"}):
        result = compare(warehouse.hook, a_relation="orders", b_hook=other, **b)
        assert statuses(result.to_dict()) == {"added": 1, "removed": 1}


def write_after_the_key_check(warehouse, monkeypatch, statement):
    fetch = warehouse.hook.fetch

    def fetch_and_write(sql):
        rows = fetch(sql)
        if "distinct_keys" in sql:
            warehouse.run(statement)
        return rows

    monkeypatch.setattr(warehouse.hook, "fetch", fetch_and_write)


@pytest.mark.warehouses("postgres")
def test_all_statements_see_one_snapshot(warehouse, monkeypatch):
    tables = Tables(warehouse, "id int", [(1,)], [(1,)])
    write_after_the_key_check(warehouse, monkeypatch, "INSERT INTO b VALUES (2)")

    assert tables.compare()["equal"]
    assert len(warehouse.rows("SELECT * FROM b")) == 2


@pytest.mark.warehouses("snowflake")
def test_without_a_snapshot_counts_that_contradict_each_other_give_no_verdict(warehouse, monkeypatch):
    tables = Tables(warehouse, "id int", [(1,)], [(1,)])
    write_after_the_key_check(warehouse, monkeypatch, f"INSERT INTO {tables.b} VALUES (2)")

    with pytest.raises(ConnectionLostError, match="changed while they were compared"):
        tables.compare()
