"""`normalize` and `timezones` waive what they name and no more, in one warehouse and across two."""

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from tests.compare.comparing import Tables, keys, statuses

TEXTS = {
    1: (" Ann  ", "Ann"),
    2: ("ÉCOLE İ ΟΔΟΣ STRASSE", "école i οδος straße"),
    3: ("", None),
    4: ("  ", None),
    5: ("a b", "ab"),
    6: ("é", "e"),
    7: ("tab\t", "tab"),
}
# Paris is one hour ahead in winter and two in summer, and has 02:30 twice on 26 October 2025.
TIMES = {
    1: ("2025-01-15 13:00:00", "2025-01-15 12:00:00+00:00"),
    2: ("2025-07-15 14:00:00", "2025-07-15 12:00:00+00:00"),
    3: ("2025-10-26 02:30:00", "2025-10-26 00:30:00+00:00"),
    4: ("2025-10-26 02:30:00", "2025-10-26 01:30:00+00:00"),
    5: ("2025-07-15 13:00:00", "2025-07-15 12:00:00+00:00"),
    6: (None, None),
}


def side(values, index):
    return [(key, pair[index]) for key, pair in values.items()]


@pytest.mark.warehouses("duckdb", "postgres")
@pytest.mark.parametrize(("rule", "waived"), [("trim", 1), ("casefold", 2), ("empty_as_null", 3)])
def test_each_rule_waives_only_its_own_difference(warehouse, rule, waived):
    result = Tables(warehouse, "id int, name text", side(TEXTS, 0), side(TEXTS, 1)).compare(normalize={"NAME": rule})
    assert keys(result, "identical") == [waived]
    assert [waiver["kind"] for waiver in result["waivers"]] == ["normalization"]


@pytest.mark.parametrize("is_across", [False, True])
def test_rules_and_zones_mean_the_same_everywhere(warehouse, open_sandbox, is_across):
    other = open_sandbox("duckdb") if is_across else warehouse
    rows = [[(key, pair[at], TIMES.get(key, TIMES[6])[at]) for key, pair in TEXTS.items()] for at in (0, 1)]
    a = other.create_table("a", "id int, name text, seen timestamp", rows[0])
    b = warehouse.create_table("b", "id int, name text, seen timestamptz", rows[1])
    options = {
        "normalize": {"*": ["empty_as_null", "trim"], "name": ["casefold"]},
        "timezones": {"seen": "europe/paris"},
    }

    result = compare(other.hook, b_hook=warehouse.hook, a_relation=a, b_relation=b, primary_key="id", **options)

    assert keys(result.to_dict(), "modified") == [5, 6, 7]
    assert [column.conflicting_values for column in result.columns] == [0, 3, 1]
    assert "seen read as Europe/Paris time" in result.to_text()


@pytest.mark.warehouses("duckdb", "postgres")
def test_a_key_that_is_unique_only_before_it_is_normalized_repeats(warehouse):
    tables = Tables(warehouse, "id text primary key, n int", [("a", 1), ("A", 1)], [("a", 1)])
    result = tables.compare(normalize={"id": ["casefold"]})
    assert (result["equal"], statuses(result)) == (False, {"nonunique_pk": 2})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalize": {"name": ["strip"]}}, "trim"),
        ({"normalize": {"nmae": ["trim"]}}, "no such column"),
        ({"normalize": {"id": ["trim"]}}, "normalize is for text"),
        ({"timezones": {"seen": "CET"}}, "a place such as Europe/Paris"),
        ({"timezones": {"seen": "Europe/Paris"}}, "a zone on one side only"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(duckdb_warehouse, options, message):
    with pytest.raises(InputError, match=message):
        Tables(duckdb_warehouse, "id int, name text, seen timestamp", [], []).compare(**options)
