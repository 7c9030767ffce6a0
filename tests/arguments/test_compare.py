"""Names as people type them, and one clear message for each kind of bad input."""

import pytest

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from tests.compare.comparing import ENGINES, Tables, changes, statuses

SIDES = {"a_relation": "a", "b_relation": "b"}
KEYED = {**SIDES, "primary_key": "id"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a_relation": "a"}, "Give b_relation or b_query"),
        ({**SIDES, "a_query": "select 1"}, "not both"),
        ({"a_query": "delete from t", "b_relation": "b"}, "a_query is not a query"),
        ({"a_query": "select 1; drop table t", "b_relation": "b"}, "several statements"),
        ({"a_relation": "ref('orders')", "b_relation": "b", "b_manifest": "m.json"}, "needs manifest or a_manifest"),
        ({**SIDES, "depth": "deep"}, "depth must be one of schema, counts, checksum, rows"),
        ({**SIDES, "fail_on": None}, "fail_on must be one of"),
        ({**SIDES, "sample_limit": 1001}, "from 0 to 1,000"),
        ({**SIDES, "primary_key": []}, "primary_key is an empty list"),
        ({**SIDES, "primary_key": [f"c{n}" for n in range(101)]}, "more than 100 columns"),
        ({**SIDES, "columns": []}, "columns is an empty list"),
        ({**SIDES, "a_relation_name": "x" * 1001}, "longer than 1,000"),
        ({**KEYED, "max_difference_percent": 101}, "from 0 to 100"),
        ({**KEYED, "tolerance": {"x": -1}}, r"tolerance\['x'\] must be a number"),
        ({**KEYED, "tolerance": {"x": {"percent": 1}}}, "relative"),
        ({**KEYED, "tolerance": 0.1}, "must be a dictionary"),
        ({**SIDES, "tolerance": {"x": 1}}, "tolerance needs a primary_key"),
        ({**SIDES, "details_table": "d"}, "details_table needs a primary_key"),
        ({**SIDES, "max_difference_percent": 1}, "max_difference_percent needs a primary_key"),
        ({**KEYED, "depth": "checksum", "tolerance": {"x": 1}}, 'tolerance needs depth="rows"'),
        ({**KEYED, "depth": "counts", "fail_on": "conflicting_values"}, 'needs depth="rows"'),
        ({**KEYED, "depth": "schema", "where": "id = 1"}, "where has no effect"),
        ({**KEYED, "include_columns": ["x"]}, "include_columns needs details_table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_sure_to_be_wrong_is_refused_without_a_warehouse(arguments, message):
    with pytest.raises(InputError, match=message):
        CompareArguments.check(arguments)


def test_arguments_that_are_still_templates_get_the_benefit_of_the_doubt():
    known = {"a_relation": "ref('orders')", "tolerance": {"x": "0.1"}, "include_columns": "x"}
    pending = ["b_query", "manifest", "details_table", "depth"]

    CompareArguments.check(known, pending)
    for name in pending[:3]:
        with pytest.raises(InputError):
            CompareArguments.check(known, [other for other in pending if other != name])


def test_every_argument_is_described():
    assert [name for name, field in CompareArguments.model_fields.items() if not field.description] == []
    assert ":param where: This SQL condition" in compare.__doc__


@pytest.mark.warehouses(*ENGINES)
def test_wrong_names_and_sql_get_a_message_that_names_the_cause(warehouse):
    tables = Tables(
        warehouse, "id int, amount int, note text, gone int", [], [], "id int, amount int, note text, new int"
    )
    refusals = [
        ({"a_relation": "aa"}, "no table or view 'aa'"),
        ({"primary_key": "idd"}, "primary_key names 'idd'.* Nearest: id"),
        ({"primary_key": "gone"}, r"no such column in \S+\.b.*column_map"),
        ({"primary_key": "id + amont"}, "neither a column nor a valid expression.*amont"),
        ({"columns": ["amont"]}, "columns names 'amont'.* Nearest: amount"),
        ({"columns": ["new"]}, r"no such column in \S+\.a"),
        ({"exclude_columns": ["amont"]}, "exclude_columns names 'amont'"),
        ({"mask_columns": ["amont"]}, "mask_columns names 'amont'"),
        ({"where": "gone > 0"}, r"where 'gone > 0' cannot be applied to \S+\.b"),
        ({"where": "c0 = 5"}, "where 'c0 = 5' cannot be applied"),
        ({"primary_key": "unnest(string_to_array(note, ','))"}, "neither a column nor a valid expression"),
        ({"primary_key": "max(id)"}, "neither a column nor a valid expression"),
        ({"where": "true) or (true"}, "brackets"),
        ({"tolerance": {"note": 1}}, "is for numbers, dates and times, but 'note' is"),
        ({"tolerance": {"id": 1}}, "part of the key"),
        ({"tolerance": {"amount": 1}, "exclude_columns": "amount"}, "not compared"),
        ({"column_map": {"gone": "new", "note": "new"}}, "pairs 'new' with two columns"),
        ({"column_map": {"new": "gone"}}, "keys of column_map"),
        ({"column_map": {"note": "new"}, "event_time": "note"}, "event_time must be a date or time on both sides"),
        ({"details_table": "d", "include_columns": "gone"}, "include_columns refers to"),
        ({"a_relation": None, "a_query": "select 1 as id, 2 as id"}, "several columns named 'id'"),
        ({"a_relation": None, "a_query": "select nothing"}, "a_query cannot run.*nothing"),
        ({"a_relation": None, "a_query": "select 1 as other", "primary_key": None}, "no column in common"),
    ]
    for arguments, message in refusals:
        with pytest.raises(InputError, match=message):
            tables.compare(**arguments)


@pytest.mark.warehouses("postgres")
def test_names_match_exactly_and_else_in_any_case(warehouse):
    tables = Tables(warehouse, '"Id" int, v int, "V" int', [(1, 1, 2)], [(3, 1, 1)], '"V" int, v int, id int')

    for key in (" ID ", '"Id"', ["id"], "id, v"):
        assert tables.compare(primary_key=key)["samples"]["modified"][0]["changes"] == {"V": {"a": 2, "b": 3}}


def test_odd_names_and_values_stay_text(warehouse):
    names = ["2nd_ref", "unit cost", "order", "values", "count", "c0", "v1", "status", "a", "100% größe"]
    if warehouse.name != "bigquery":
        names += ['"x" \\', "{{ x }} {value} -- /* ;\n"]
    if warehouse.name in ENGINES:  # fakesnow cannot create such a column.
        names += ["it's"]
    value = "'); -- \\ %s {{ x }}\n"
    definitions = ", ".join('"' + name.replace('"', '""') + '" text' for name in names)
    a = warehouse.create_table("select 1", definitions, [["key"] + ["same"] * (len(names) - 1)])
    b = warehouse.create_table("from-é", definitions, [["key"] + [value] * (len(names) - 1)])
    details = warehouse.relation("details")

    result = compare(warehouse.hook, a_relation=a, b_relation=b, primary_key="2nd_ref", details_table=details).to_dict()

    assert statuses(result) == {"modified": 1}
    assert changes(result) == {"key": dict.fromkeys(names[1:], ("same", value))}
    rows = warehouse.rows(f"SELECT column_name, b_value FROM {details}")
    assert dict(map(tuple, rows)) == dict.fromkeys(names[1:], value)
