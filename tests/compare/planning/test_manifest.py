"""Relations and keys from manifests that real dbt wrote."""

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from tests.support.manifests import manifest_of, moved_to

pytestmark = pytest.mark.warehouses("duckdb")

ROW = "select 1 as a, 2 as b, 3 as c"
PROJECT = {
    "models/constrained.sql": ROW,
    "models/incremental.sql": "{{ config(unique_key='c', alias='renamed') }} " + ROW,
    "models/tested.sql": ROW,
    "models/bare.sql": ROW,
    "models/schema.yml": """
models:
  - name: constrained
    constraints: [{type: primary_key, columns: [a, b]}]
  - name: tested
    columns: [{name: B, data_tests: [unique, not_null]}]
sources:
  - {name: raw, schema: main, tables: [{name: feed, identifier: bare}]}
""",
}


@pytest.fixture
def manifests(warehouse, tmp_path):
    """The project as built in two schemas."""
    found = {}
    for side in "ab":
        schema = warehouse.new_schema(side)
        for name in ("constrained", "renamed", "tested", "bare"):
            warehouse.create_view(name, ROW, schema)
        path = tmp_path / f"{side}.json"
        moved_to(warehouse, manifest_of(PROJECT, compiled=False), path, schemas={"main": schema})
        found[f"{side}_manifest"] = path
    return found


@pytest.mark.parametrize(
    ("reference", "key", "source", "words"),
    [
        ("ref('constrained')", ("a", "b"), "constraint", "Key: a, b, taken from a dbt constraint"),
        ("ref('incremental')", ("c",), "unique_key", "Key: c, taken from dbt's unique_key"),
        ("ref('tested')", ("b",), "test", "Key: b, taken from a dbt unique test"),
        ("source('raw', 'feed')", None, None, "Key: none"),
    ],
)
def test_the_key_comes_from_dbt_and_the_result_says_from_where(warehouse, manifests, reference, key, source, words):
    result = compare(warehouse.hook, a_relation=reference, b_relation=reference, **manifests)

    assert (result.equal, result.primary_key, result.primary_key_source) == (True, key, source)
    assert words in result.to_text()
    assert len({relation.schema for relation in result.datasets[0]}) == 2


def test_a_given_key_wins_and_a_plain_name_finds_its_model(warehouse, manifests):
    sides = {"a_relation": "ref('incremental')", "b_relation": "ref('incremental')", **manifests}
    given = compare(warehouse.hook, **sides, primary_key="a")
    named = compare(warehouse.hook, a_query=ROW, b_relation=given.b.relation, manifest=manifests["b_manifest"])

    assert (given.primary_key, given.primary_key_source, named.primary_key) == (("a",), "argument", ("c",))


def test_a_declared_key_that_one_side_lacks_is_dropped_with_a_warning(warehouse, manifests):
    sides = {"a_query": "select 1 as a", "b_relation": "ref('incremental')", "manifest": manifests["b_manifest"]}
    result = compare(warehouse.hook, **sides)

    assert result.primary_key is None
    assert result.warnings[0].startswith("dbt declares the key (c)")
    with pytest.raises(InputError, match="tolerance needs a primary_key"):
        compare(warehouse.hook, **sides, tolerance={"a": 1})


def test_two_refs_to_one_relation_are_an_error(warehouse, manifests):
    with pytest.raises(InputError, match="the same relation"):
        compare(warehouse.hook, a_relation="ref('bare')", b_relation="ref('bare')", manifest=manifests["a_manifest"])
