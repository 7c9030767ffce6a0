"""The names that we work out for another target are held to those that real dbt gives."""

import json
from types import SimpleNamespace

import pytest
import yaml

from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.dbt.target_manifest import manifest_for
from airflow_dbt_audit.dbt.target_names import NodeNamer
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks.dbt_targets import names_for
from tests.support.dbt_runs import run_dbt
from tests.support.manifests import cached_folder, write_project

pytestmark = pytest.mark.slow

OUTPUTS = {name: {"type": "duckdb", "path": f"{name}_db.duckdb", "schema": f"{name}_s"} for name in ("dev", "prod")}
FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
vars: {prefix: x}
models:
  shop:
    marts: {+schema: marts}
    secret: {+schema: "{{ 'vault' if target.name == 'prod' else 'open' }}"}
""",
    "home/profiles.yml": yaml.safe_dump({"shop": {"target": "dev", "outputs": OUTPUTS}}),
    "models/plain.sql": "select * from {{ source('raw', 'orders') }}",
    "models/marts/orders.sql": "{{ config(alias='fct_orders') }} select 1",
    "models/secret/people.sql": "select 1",
    "models/inline.sql": "{{ config(schema='a' if target.name == 'prod' else 'b') }} select 1",
    "models/versioned_v2.sql": "select 1",
    "models/schema.yml": """
models: [{name: versioned, versions: [{v: 2}]}]
sources:
  - {name: raw, tables: [{name: orders}]}
  - {name: lake, database: lake, tables: [{name: events}]}
""",
    "snapshots/history.sql": """{% snapshot history %}
{{ config(unique_key='id', strategy='check', check_cols='all') }} select 1 as id
{% endsnapshot %}""",
}
MACROS = """
{% macro generate_schema_name(custom_schema_name, node) -%}
  {{ generate_schema_name_for_env(custom_schema_name, node) }}
{%- endmacro %}
{% macro default__generate_alias_name(custom_alias_name=none, node=none) -%}
  {% do log('naming') %}{{ return(shop.prefixed(custom_alias_name or node.name)) }}
{%- endmacro %}
{% macro prefixed(name) %}{{ name if target.name == 'prod' else var('prefix') ~ '_' ~ name }}{% endmacro %}
"""


@pytest.fixture(scope="module", params=[None, MACROS], ids=["dbts_macros", "own_macros"])
def parsed(request, tmp_path_factory):
    """The project, with a manifest of each target in a folder of that name."""
    files = FILES | {"macros/names.sql": request.param}

    def fill(folder):
        unused = SimpleNamespace(name="duckdb", connection={"host": "unused"}, schema="unused")
        for name in OUTPUTS:
            flags = ["--profiles-dir", "home", "--target", name, "--target-path", name]
            run_dbt(write_project(folder, files), unused, "parse", *flags)

    folder = cached_folder(tmp_path_factory.mktemp("targets"), files, fill)
    return DbtProject.at(folder, folder / "home")


def moved(project, path, target, needed=None):
    manifest, targets = load_manifest(path), project.profile.targets.items()
    namers = {name: NodeNamer(manifest, project.content["vars"], names_for(each)) for name, each in targets}
    return manifest_for(manifest, target, namers, needed)


def names(manifest):
    return {key: (node.relation, node.database, node.schema, node.table) for key, node in manifest.nodes.items()}


def edited(project, tmp_path, edit):
    content = json.loads((project.folder / "dev/manifest.json").read_text())
    edit(content)
    (path := tmp_path / "manifest.json").write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(("written_for", "target"), [("dev", "prod"), ("prod", "dev"), ("dev", "dev")])
def test_every_node_gets_the_name_that_dbt_gives_it(parsed, written_for, target):
    found = moved(parsed, parsed.folder / written_for / "manifest.json", target)
    assert names(found) == names(load_manifest(parsed.folder / target / "manifest.json"))


@pytest.mark.parametrize(
    "change",
    [
        {"raw_code": "{% if target.name == 'prod' %}{{ config(schema='other') }}{% endif %} select 1"},
        {"raw_code": "{% set place = target.name %}{{ config(alias=place) }} select 1"},
        {"schema": "set_by_vars_on_the_command_line"},
    ],
)
def test_a_name_that_only_dbt_knows_is_refused_if_it_is_needed(parsed, tmp_path, change):
    path = edited(parsed, tmp_path, lambda content: content["nodes"]["model.shop.plain"].update(change))
    for needed in (None, ["model.shop.plain"]):
        with pytest.raises(InputError, match=r"'prod' calls plain\. Run `dbt parse --target prod"):
            moved(parsed, path, "prod", needed)
    assert moved(parsed, path, "prod", ["model.shop.orders"]).nodes["model.shop.orders"].database == "prod_db"


def test_a_model_that_only_the_other_target_builds_is_not_passed_over(parsed, tmp_path):
    def disable(content):
        entry = content["nodes"].pop("model.shop.plain")
        entry.update(raw_code="{{ config(enabled=target.name == 'prod') }}", config={"enabled": False})
        content["disabled"] = {entry["unique_id"]: [entry]}

    with pytest.raises(InputError, match="calls plain"):
        moved(parsed, edited(parsed, tmp_path, disable), "prod")
