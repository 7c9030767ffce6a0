"""Which models are safe to retire, on manifests that real dbt wrote."""

import pytest

from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.usage.retirement import Checked, plan_retirement
from tests.support.manifests import manifest_of

PARENTS = {
    "stg_a": [],
    "orders": ["stg_a"],
    "stg_b": [],
    "inlined": ["stg_b"],
    "middle": ["inlined"],
    "old_report": ["middle", "stg_b"],
    "users": [],
    "shared": [],
    "measured": [],
    "exported": [],
    "time_spine": [],
}
PROPERTIES = """
models:
  - {name: inlined, config: {materialized: ephemeral}}
  - {name: shared, access: public}
  - {name: old_report, columns: [{name: id, data_tests: [unique]}]}
  - {name: time_spine, time_spine: {standard_granularity_column: id}, columns: [{name: id, granularity: day}]}
exposures:
  - {name: crm, label: CRM, type: dashboard, owner: {name: Sales}, depends_on: ["ref('users')"]}
sources:
  - {name: own, schema: main, tables: [{name: exported}]}
semantic_models:
  - {name: measures, model: "ref('measured')", entities: [{name: id, type: primary}]}
"""


@pytest.fixture(scope="module")
def project():
    files = {
        f"models/{name}.sql": "select 1 as id" + "".join(f" union select id from {{{{ ref('{p}') }}}}" for p in parents)
        for name, parents in PARENTS.items()
    }
    files["models/imported.sql"] = "select id from {{ source('own', 'exported') }}"
    return load_manifest(manifest_of({**files, "models/properties.yml": PROPERTIES}, compiled=False))


def plan(project, unchecked=(), **facts):
    """Every model is checked and unused, but for those that are given."""
    checked = {
        node.unique_id: Checked(**{"relation": f"main.{node.name}", "verdict": "unused", **facts.get(node.name, {})})
        for node in project.of_kind("model")
        if not node.ephemeral and node.name not in unchecked
    }
    found = plan_retirement(project, checked)
    assert len(found.candidates) + len(found.kept) == len(checked)
    return found


def kept(found):
    return {model.model: (model.kept_by, model.reason) for model in found.kept}


def test_an_unused_model_is_kept_by_a_used_descendant_or_an_exposure(project):
    found = plan(project, orders={"verdict": "used"})
    assert {"stg_b", "old_report"} <= {candidate.model for candidate in found.candidates}
    assert kept(found)["orders"] == (("used",), "It is used.")
    assert kept(found)["stg_a"] == (("descendant",), "It feeds orders (used).")
    assert kept(found)["users"] == (("exposure",), "It is declared in the exposure CRM, but no reads were seen.")


def test_each_candidate_comes_before_all_that_it_reads(project):
    order = [candidate.model for candidate in plan(project).candidates]
    for reader, parent in (
        ("old_report", "middle"),
        ("middle", "stg_b"),
        ("orders", "stg_a"),
        ("imported", "exported"),
    ):
        assert order.index(reader) < order.index(parent)


@pytest.mark.parametrize(
    ("facts", "code"),
    [
        ({"verdict": "used"}, "used"),
        ({"verdict": "unknown"}, "unknown"),
        ({"verdict": "too_new"}, "too_new"),
        ({"other_reads": 1}, "other_reads"),
        ({"views": ["adhoc.v"]}, "view"),
    ],
)
def test_whatever_keeps_a_model_keeps_its_ancestors_also_through_an_ephemeral_one(project, facts, code):
    found = kept(plan(project, middle=facts))
    assert (found["middle"][0], found["stg_b"][0]) == ((code,), ("descendant",))
    assert "old_report" not in found


def test_a_descendant_that_was_not_checked_keeps_its_parents(project):
    found = kept(plan(project, unchecked=["old_report"]))
    assert found["middle"][1] == "It feeds old_report (not checked)."
    assert found["stg_b"][1] == "It feeds middle (kept), old_report (not checked)."


def test_readers_that_no_ref_shows_keep_a_model(project):
    found = kept(plan(project, imported={"verdict": "used"}, old_report={"views": ["main.imported"]}))
    assert found["exported"][1] == found["old_report"][1] == "It feeds imported (used)."
    assert (found["shared"][0], found["measured"][0]) == (("public",), ("dependant",))


def test_a_view_that_is_itself_a_candidate_keeps_nothing(project):
    assert "stg_a" not in kept(plan(project, stg_a={"views": ["main.orders"]}))


def test_models_that_read_each_other_are_kept(project):
    assert {"stg_a", "orders"} <= set(kept(plan(project, orders={"views": ["main.stg_a"]})))


def test_the_size_adds_up_the_candidates_whose_size_is_known(project):
    assert plan(project).size_bytes is None
    assert plan(project, stg_a={"size_bytes": 5}, stg_b={"size_bytes": 7}, users={"size_bytes": 90}).size_bytes == 12
