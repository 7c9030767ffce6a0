"""Selectors mean what they mean to real dbt."""

import json
from types import SimpleNamespace

import pytest

from airflow_dbt_audit.dbt.manifest import load_manifest
from airflow_dbt_audit.dbt.selectors import select_nodes
from airflow_dbt_audit.errors import InputError
from tests.support.dbt_runs import run_dbt
from tests.support.manifests import cached_folder, write_project

pytestmark = pytest.mark.slow

FILES = {
    "seeds/codes.csv": "id\n1\n",
    "models/staging/stg_orders.sql": "select * from {{ source('raw', 'orders') }}",
    "models/staging/crm/stg_users.sql": "{{ config(tags=['pii','daily']) }} select * from {{ source('raw', 'users') }}",
    "models/int_orders.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_orders') }}",
    "models/marts/orders.sql": "{{ config(tags='daily', materialized='table') }} select * from {{ ref('int_orders') }}",
    "models/marts/revenue.sql": "select * from {{ ref('orders') }}, {{ ref('codes') }}",
    "models/marts/users_v1.sql": "select * from {{ ref('stg_users') }}",
    "models/marts/users_v2.sql": "select * from {{ ref('stg_users') }}",
    "models/described.yml": """
version: 2
sources: [{name: raw, tables: [{name: orders}, {name: users}]}]
models: [{name: users, latest_version: 2, versions: [{v: 1}, {v: 2}]}]
exposures: [{name: board, type: dashboard, owner: {name: Kim}, depends_on: ["ref('orders')"]}]
""",
    "tests/agree.sql": "select * from {{ ref('revenue') }}, {{ ref('stg_users') }}",
}
SELECTORS = [
    *("orders codes", "orders+", "1+orders", "stg_orders+2", "+revenue,tag:daily", "@int_orders", "users", "users.v1"),
    *("staging.crm shop.marts.orders", "marts.*", "tag:p* users_v2", "path:models/staging", "models/marts/orders.sql"),
    *("models/marts/users_*.sql", "models/described.yml", "revenue.sql", "source:raw.users+", "+exposure:board"),
    *("config.materialized:table resource_type:seed", "package:shop,stg_orders"),
]


def ask_dbt(folder):
    target = SimpleNamespace(name="duckdb", connection={"host": ":memory:"})
    project, answers = write_project(folder, FILES), {}
    for selector in SELECTORS:
        output = ("--quiet", "--output", "json", "--output-keys", "unique_id")
        listed = run_dbt(project, target, "ls", *output, "--select", selector, schema="main").stdout
        answers[selector] = [json.loads(line)["unique_id"] for line in listed.splitlines() if line.startswith("{")]
    (folder / "answers.json").write_text(json.dumps(answers))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return cached_folder(tmp_path_factory.mktemp("selectors"), [FILES, SELECTORS], ask_dbt)


def select(project, selector):
    return select_nodes("select", [selector], [load_manifest(project / "target/manifest.json")], {})


def built(unique_ids):
    return {unique_id for unique_id in unique_ids if unique_id.startswith(("model.", "seed."))}


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_selector_means_what_dbt_ls_lists(project, selector):
    listed = built(json.loads((project / "answers.json").read_text())[selector])
    assert listed
    assert built(select(project, selector)) == listed


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("ordrs+", "matches nothing.*orders"),
        ("result:error", "dbt ls"),
        ("@orders+", "no dbt selector"),
        ("a,", "no dbt"),
    ],
)
def test_a_selector_that_cannot_be_followed_is_refused(project, selector, message):
    with pytest.raises(InputError, match=message):
        select(project, selector)
