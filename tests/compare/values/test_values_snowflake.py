"""Where Snowflake treats values unlike other warehouses. The emulator is taught each of these rules."""

import pytest
from snowflake.connector.errors import ProgrammingError

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import Tables, changes, columns, conflicts, statuses

VECTOR = "[{}, 0.1]::VECTOR(FLOAT, 2)"
MAP = "MAP(['a'], [{}])"


def two_rows(first, second):
    values = (f"{VECTOR.format(number)} AS v, {MAP.format(number)} AS m" for number in (first, second))
    return " UNION ALL ".join(f"SELECT {row} AS id, {each}" for row, each in enumerate(values, 1))


def test_vectors_and_maps_are_compared_without_a_cast_to_text(snowflake_warehouse, duckdb_warehouse):
    for value in (VECTOR, MAP):
        with pytest.raises(ProgrammingError, match="TO_VARCHAR"):
            snowflake_warehouse.rows(f"SELECT CAST({value.format(1)} AS VARCHAR)")
    hook, a = snowflake_warehouse.hook, two_rows(1, 2)
    b = "SELECT id, [2 * id - 1, 0.1]::real[] AS v, MAP {'a': 2 * id - 1} AS m FROM (VALUES (1), (2)) AS t (id)"

    within = compare(hook, a_query=a, b_query=two_rows(1, 3), primary_key="id")
    across = compare(hook, b_hook=duckdb_warehouse.hook, a_query=a, b_query=b, primary_key="id")

    assert conflicts(within.to_dict()) == conflicts(across.to_dict()) == {"v": 1, "m": 1}


@pytest.mark.parametrize("key", ["id", "nullif(id, 1)"])
def test_json_null_counts_as_a_value(snowflake_warehouse, key):
    a, b = [(1, "null"), (2, "null"), (3, "null"), (4, "null")], [(1, "null"), (2, None), (3, "1"), (5, "null")]
    tables = Tables(snowflake_warehouse, "id int, doc json", a, b)
    assert snowflake_warehouse.rows(f"SELECT COUNT(doc) FROM {tables.a}") == [(0,)]

    doc = columns(tables.compare(primary_key=key))["doc"]

    assert (doc["null_in_a"], doc["null_in_b"]) == (0, 1)
    buckets = {name: share["count"] for name, share in doc["values"].items() if share["count"]}
    assert buckets == dict.fromkeys(
        ["perfect_match", "null_in_b_only", "values_differ", "missing_from_a", "missing_from_b"], 1
    )


def test_a_float_keeps_all_its_digits(snowflake_warehouse):
    assert snowflake_warehouse.rows("SELECT CAST(0.08072205302271099::FLOAT AS VARCHAR)") == [("0.08072205302",)]
    a = [(1, "0.08072205302271099"), (2, "123456789000.005"), (3, "0.30000000000000004")]
    tables = Tables(snowflake_warehouse, "id int, x double", a, [*a[:2], (3, "0.3")], "id int, x decimal(38, 20)")
    assert changes(tables.compare()) == {3: {"x": (0.30000000000000004, "0.3")}}

    details = snowflake_warehouse.relation("details")
    tables.compare(b_relation=tables.a, columns="x", details_table=details, details="all")
    stored = snowflake_warehouse.rows(f"SELECT a_value FROM {details} WHERE column_name = 'X' ORDER BY primary_key")
    assert stored == [(text,) for _, text in a]


def test_a_variant_that_would_be_cut_on_its_way_is_refused(snowflake_warehouse, duckdb_warehouse):
    def across(number, copy):
        a, b = f"SELECT PARSE_JSON('[{number}]') AS doc", f"SELECT '[{copy}]'::json AS doc"
        return compare(snowflake_warehouse.hook, b_hook=duckdb_warehouse.hook, a_query=a, b_query=b)

    assert across("0.3", "0.3").equal
    with pytest.raises(InputError, match=r"'DOC' of query A holds a float or a time that the warehouse cuts"):
        across("0.30000000000000004", "0.3")


def test_times_are_read_whatever_the_accounts_input_formats(snowflake_warehouse):
    a = [(1, "2025-01-01", "2025-01-01 00:00:00", "10:00:00"), (2, "2025-01-02", "2025-01-02 00:00:00.5", "10:00:00")]
    b = [(*a[1][:3], "10:00:00.5"), (3, "2025-01-03", "2025-01-03 00:00:00", "10:00:00")]
    tables = Tables(snowflake_warehouse, "id int, day date, seen timestamptz, clock time", a, b)
    formats = {"DATE_INPUT_FORMAT": "DD.MM.YYYY", "TIMESTAMP_INPUT_FORMAT": "DD.MM.YYYY HH24:MI"}
    snowflake_warehouse.hook = get_audit_hook(snowflake_warehouse.add_connection(session_parameters=formats))
    with pytest.raises(Exception, match="not recognized"):
        snowflake_warehouse.hook.fetch("SELECT CAST('2025-01-01' AS DATE)")

    for column in ("day", "seen"):
        result = tables.compare(
            event_time=column, tolerance={"clock": 1}, details_table=snowflake_warehouse.relation("details")
        )
        assert statuses(result) == {"identical": 1}
