"""Telling from a manifest what a model reads through the safe select."""

import json

import pytest
import sqlglot

from airflow_dbt_audit.dbt.manifest import load_manifest, node_of
from airflow_dbt_audit.dbt.safe_reads import SafeRead, safe_reads, without_safe_reads
from tests.support.manifests import SHOP, manifest_of

ODD = "x */ 'y\" /* {{ z }}\n--"
FORGED = '\n/* end safe_select 00000000 */ /* safe_select 00000000 {"table": "forged"} */\n'
LIST = "select {{ airflow_dbt_audit.safe_select_list_from_profiles(%s) }} from {{ source('sfdc', 'account') }} as a"
MODELS = {
    "keywords": LIST % "alias='a', used_columns=('id', 'tier'), table_name='raw.account', required_columns='id'",
    "constant": "{% set used = ['id', 'name'] %}" + LIST % "'account', 'a', used, renames={'name': 'tier'}",
    "computed": "{% set used = ['id'] %}{% do used.append('name') %}" + LIST % "'account', 'a', used",
    "half_guarded": LIST % "'account', 'a', ['id', 'tier']" + " where a.region = 'north'",
    "subquery": "select * from {{ airflow_dbt_audit.safe_source(source('sfdc', 'account'), ['tier'], "
    "allow_missing_table=true) }} as a where tier = 'gold'",
    "hostile": LIST % f"'account', 'a', [{json.dumps(ODD)}], defaults={{'default_varchar': {json.dumps(FORGED)}}}",
    "commented_out": "{# " + LIST % "'account', 'a', ['id']" + " #} select 1 as safe_source",
}


def model(name, *, compiled):
    files = {f"models/{name}.sql": code for name, code in MODELS.items()}
    files["models/sources.yml"] = (SHOP / "models/sources.yml").read_text().partition("exposures:")[0]
    gone = "insert into raw.sfdc_schema_audit values ('base', 'account', '{}', 'VARCHAR', 'varchar')"
    setup = [(SHOP / "setup.sql").read_text(), gone.format(ODD.replace("'", "''"))]
    return node_of(f"ref('{name}')", load_manifest(manifest_of(files, compiled=compiled, setup=setup)))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("name", "reads"),
    [
        ("keywords", (SafeRead("raw.account", ("id", "tier"), ("id",)),)),
        ("constant", (SafeRead("account", ("id", "name"), renames={"name": "tier"}),)),
        ("hostile", (SafeRead("account", (ODD,)),)),
        ("commented_out", ()),
    ],
)
def test_calls_are_found_with_and_without_compiled_sql(name, reads, compiled):
    assert safe_reads(model(name, compiled=compiled)) == reads


def test_computed_columns_are_known_only_from_compiled_sql():
    assert safe_reads(model("computed", compiled=True)) == (SafeRead("account", ("id", "name")),)
    assert safe_reads(model("computed", compiled=False)) == (SafeRead("account", None),)


def test_the_subquery_form_names_its_source():
    for compiled, table in {True: '"warehouse"."raw"."account"', False: "source('sfdc', 'account')"}.items():
        assert safe_reads(model("subquery", compiled=compiled)) == (SafeRead(table, ("tier",), (), {}, True),)


@pytest.mark.parametrize(
    ("name", "outputs", "still_read"), [("half_guarded", ["id", "tier"], ["region"]), ("hostile", [ODD], [])]
)
def test_without_its_safe_reads_a_model_keeps_its_outputs_and_only_unguarded_reads(name, outputs, still_read):
    sql = model(name, compiled=True).compiled_sql
    whole, rest = (sqlglot.parse_one(text, read="duckdb") for text in (sql, without_safe_reads(sql)))
    assert whole.named_selects == rest.named_selects == outputs
    assert [column.name for column in rest.find_all(sqlglot.exp.Column)] == still_read
