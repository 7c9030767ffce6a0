"""Which models are safe to retire, on manifests that real dbt wrote."""

import pytest

from airflow_dbt_audit.dbt.manifest import load_manifest
from tests.support.manifests import manifest_of
from tests.usage.query_logs import BOUNDS, DBT, built, check, create_log, query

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
BUILT = [name for name in (*PARENTS, "imported") if name != "inlined"]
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
def manifest():
    files = {
        f"models/{name}.sql": "select 1 as id" + "".join(f" union select id from {{{{ ref('{p}') }}}}" for p in parents)
        for name, parents in PARENTS.items()
    }
    files["models/imported.sql"] = "select id from {{ source('own', 'exported') }}"
    return load_manifest(manifest_of({**files, "models/properties.yml": PROPERTIES}, compiled=False))


@pytest.fixture
def plan(duckdb_warehouse, manifest):
    """Checks the models, of which none is read but by the given rows of a log. `views` maps a name to what it reads."""

    def plan(*rows, unchecked=(), new=(), views=None, **arguments):
        views = views or {}
        tables = [f"create table {name} (id int)" for name in BUILT if name not in views]
        duckdb_warehouse.run(
            "; ".join([*tables, *(f"create view {v} as select id from {t}" for v, t in views.items())])
        )
        log = [*BOUNDS, *built(*(name for name in BUILT if name not in new)), *built(*new, days=2), *rows]
        models = [name for name in BUILT if name not in unchecked]
        log_table = create_log(duckdb_warehouse, log)
        found = check(duckdb_warehouse, models=models, manifest=manifest, log_table=log_table, **arguments).retirement
        assert len(found.candidates) + len(found.kept) == len(models)
        return found

    return plan


def read(name):
    return query(f"select id from main.{name}")


def kept(found):
    return {model.model: (model.kept_by, model.reason) for model in found.kept}


def test_an_unused_model_is_kept_by_a_used_descendant_or_an_exposure(plan):
    found = plan(read("orders"))
    assert {"stg_b", "old_report"} <= {candidate.model for candidate in found.candidates}
    assert kept(found)["orders"] == (("used",), "It is used.")
    assert kept(found)["stg_a"] == (("descendant",), "It feeds orders (used).")
    assert kept(found)["users"] == (("exposure",), "It is declared in the exposure CRM, but no reads were seen.")


def test_each_candidate_comes_before_all_that_it_reads(plan):
    order = [candidate.model for candidate in plan().candidates]
    for reader, parent in (
        ("old_report", "middle"),
        ("middle", "stg_b"),
        ("orders", "stg_a"),
        ("imported", "exported"),
    ):
        assert order.index(reader) < order.index(parent)


@pytest.mark.parametrize(
    ("rows", "more", "code"),
    [
        ([read("middle")], {}, "used"),
        ([query("select id from middle")], {}, "unknown"),
        ([], {"new": ["middle"]}, "too_new"),
        ([query("copy main.middle to 'x.csv'")], {}, "other_reads"),
        ([], {"views": {"adhoc": "middle"}}, "view"),
    ],
)
def test_whatever_keeps_a_model_keeps_its_ancestors_also_through_an_ephemeral_one(plan, rows, more, code):
    found = kept(plan(*rows, **more))
    assert (found["middle"][0], found["stg_b"][0]) == ((code,), ("descendant",))
    assert "old_report" not in found


def test_a_descendant_that_was_not_checked_keeps_its_parents(plan):
    found = kept(plan(unchecked=["old_report"]))
    assert found["middle"][1] == "It feeds main.old_report (not checked)."
    assert found["stg_b"][1] == "It feeds main.old_report (not checked), middle (kept)."


def test_readers_that_no_ref_shows_keep_a_model(plan):
    found = kept(plan(read("imported"), direct_only=True))
    assert found["exported"][1] == "It feeds imported (used)."
    assert (found["shared"][0], found["measured"][0]) == (("public",), ("dependant",))
    assert found["time_spine"][1] == "It is needed by the semantic layer (it is the time spine)."


def test_a_view_that_is_itself_a_candidate_keeps_nothing(plan):
    assert "stg_a" not in kept(plan(views={"orders": "stg_a"}))


def test_models_that_read_each_other_are_kept(plan):
    assert {"stg_a", "orders"} <= set(kept(plan(views={"stg_a": "orders"})))


def test_the_last_build_counts_where_the_manifest_is_older(plan):
    builds = [
        query(f"{DBT} create table main.orders as select id from main.{parent}", days)
        for parent, days in (("old_report", 9), ("imported", 1))
    ]
    found = kept(plan(read("orders"), *builds))
    assert (found["imported"][1], "old_report" in found) == ("It feeds orders (used).", False)


def test_a_candidate_names_the_ephemeral_model_that_cannot_outlive_it(plan):
    others = {candidate.model: candidate.remove_with for candidate in plan().candidates if candidate.remove_with}
    assert others == {"stg_b": ("ephemeral model inlined",)}


def build_by(target, table, node="old_report"):
    comment = f'/* {{"app": "dbt", "target_name": "{target}", "node_id": "model.shop.{node}"}} */'
    return query(f"{comment} create table {table}__dbt_tmp as select 1 as id", user_name="dbt")


@pytest.mark.parametrize(
    ("columns", "builds", "is_copy"),
    [
        ("id int", [], True),
        ("id int, old int", [build_by("prod", "prod.old_report")], True),
        ("id int, old int", [build_by("prod", "prod.old_report", node="orders")], False),
    ],
)
def test_a_model_is_kept_with_its_parents_if_people_query_a_copy(plan, duckdb_warehouse, columns, builds, is_copy):
    duckdb_warehouse.run(f"create schema prod; create table prod.old_report ({columns})")
    found = kept(plan(query("select id from prod.old_report"), *builds))
    assert found.get("old_report") == ((("copy",), "People query its copy in prod.") if is_copy else None)
    assert ("middle" in found) is is_copy


def test_the_lines_that_disable_models_say_what_was_checked_and_what_was_not(plan):
    builds = [build_by("dev", "main.old_report"), build_by("prod", "live.marts.old_report")]
    found = plan(*builds, build_by("ci", "live.audit.written_by_a_hook"))
    assert (found.schemas, found.targets, found.copies_in) == (("main",), ("dev",), ("live.marts",))
    assert found.dbt_project_yml.splitlines()[:2] == [
        "# These models were checked only in main (dbt target dev).",
        "# Their copies in live.marts were not checked.",
    ]


def test_a_hook_that_writes_after_with_keeps_what_it_reads_in_any_letter_case(plan):
    hook = query(f"{DBT} With r As (Select id From main.old_report) Insert Into main.orders Select id From r")
    assert "old_report" in kept(plan(read("orders"), hook))
