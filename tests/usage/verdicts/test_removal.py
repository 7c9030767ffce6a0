"""Remove all that is called unused from a real dbt project: it still builds, and every logged query still runs."""

import json
import shutil

import pytest
import yaml

from tests.support.manifests import write_project
from tests.usage.query_logs import BOUNDS, DBT, built, by_name, check, create_log, fill, query

pytestmark = pytest.mark.warehouses("duckdb", "postgres")

TODAY = "cast('2026-01-01' as date) as "
#: Each model's select list, the rest of its query, and what stands before it.
MODELS = {
    "stg_orders": (
        ["1 as id", "1 as customer_id", "5 as amount", "'paid' as status", "0 as legacy", "2 as batch"],
        "",
        "",
    ),
    "stg_customers": (["1 as id", "'ana' as name", "'x' as fax", "'north' as region"], "", ""),
    "paid": (
        ["id", "customer_id", "amount"],
        "from {{ ref('stg_orders') }} where status = 'paid'",
        "{{ config(materialized='ephemeral') }}",
    ),
    "orders": (
        ["id", "customer_id", "amount", TODAY + "placed", "0 as tax", "0 as spare", "1 as indexed"],
        "from {{ ref('paid') }}",
        "{{ config(post_hook='select indexed from {{ this }}') }}",
    ),
    "customers": (["*"], "from {{ ref('stg_customers') }}", ""),
    "events": (
        ["id", "amount as total", "1 as loaded", "0 as spare"],
        "from {{ ref('stg_orders') }} "
        "{% if is_incremental() %} where batch > (select max(loaded) from {{ this }}) {% endif %}",
        "{{ config(materialized='incremental', unique_key='id') }}",
    ),
    "by_name": (["id"], "from {{ target.schema }}.unreferenced", "-- depends_on: {{ ref('unreferenced') }}"),
    "unreferenced": (["1 as id", "0 as spare"], "", ""),
    "metricflow_time_spine": ([TODAY + "date_day", "0 as spare"], "", ""),
    "valid_ids": (["1 as code", "0 as spare"], "", ""),
    "limits": (["9 as highest", "0 as spare"], "", ""),
    "audited": (["1 as checksum", "0 as spare"], "", ""),
    "analysed": (["1 as score", "0 as spare"], "", ""),
    "exported": (["1 as price", "0 as spare"], "", ""),
    "operated": (["1 as fee", "0 as spare"], "", ""),
    "fresh": ([TODAY + "loaded_at", "0 as spare"], "", ""),
    "for_ci": (["1 as id"], "", ""),
    "promised": (
        ["id", "1 as agreed"],
        "from {{ ref('by_name') }} {% if target.name == 'other' %} join {{ ref('for_ci') }} using (id) {% endif %}",
        "",
    ),
    "dashboard_feed": (["1 as id"], "", ""),
    "stg_old": (["1 as id", "2 as weight"], "", ""),
    "old_report": (["id", "weight"], "from {{ ref('stg_old') }}", ""),
}
#: The tests of a column are part of its entry, and go with it.
COLUMN_TESTS = {
    "orders": {"customer_id": [{"relationships": {"to": "ref('valid_ids')", "field": "code"}}], "spare": ["not_null"]},
    "old_report": {"id": ["unique", {"relationships": {"to": "ref('orders')", "field": "id"}}]},
}
FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
models: {shop: {+materialized: table}}
on-run-end: ["{{ audit() }}"]
""",
    "macros/audit.sql": "{% macro audit() %} select checksum from {{ ref('audited') }} {% endmacro %}",
    "macros/fees.sql": "{% macro fees() %} {% do run_query('select fee from ' ~ ref('operated')) %} {% endmacro %}",
    "snapshots/history.sql": """{% snapshot history %}
{{ config(target_schema=target.schema, unique_key='id', strategy='check', check_cols=['name']) }}
select id, name from {{ ref('stg_customers') }} {% endsnapshot %}""",
    "tests/within_limits.sql": "select * from {{ ref('orders') }}, {{ ref('limits') }} where amount > highest",
    "analyses/scores.sql": "select score from {{ ref('analysed') }}",
    "models/layer.yml": """
sources:
  - {name: own, schema: "{{ target.schema }}", tables: [{name: fresh, loaded_at_field: loaded_at}]}
models:
  - name: promised
    config: {contract: {enforced: true}}
    columns: [{name: id, data_type: int}, {name: agreed, data_type: int}]
exposures:
  - {name: sales, type: dashboard, owner: {name: Sales}, depends_on: ["ref('dashboard_feed')"]}
semantic_models:
  - name: orders
    model: ref('orders')
    defaults: {agg_time_dimension: placed}
    entities: [{name: order_id, type: primary, expr: id}]
    dimensions: [{name: placed, type: time, type_params: {time_granularity: day}}]
    measures: [{name: gross, agg: sum, expr: amount + tax}]
metrics:
  - {name: gross, label: Gross, type: simple, type_params: {measure: gross}}
saved_queries:
  - {name: gross_by_day, query_params: {metrics: [gross]}}
""",
}
QUERIES = [
    "select o.id, c.name from {s}.orders as o join {s}.customers as c on c.id = o.customer_id",
    "select sum(total) from {s}.events",
    "select name from {s}.history",
    "select id from {s}.promised",
    "create temporary table prices as select price from {s}.exported",
]


def write(folder, gone=frozenset()):
    """The project without some models, given by name, and columns, given as `model.column`."""
    shutil.rmtree(folder, ignore_errors=True)
    files, properties = dict(FILES), []
    for name, (columns, rest, head) in MODELS.items():
        if name not in gone:
            kept = [column for column in columns if f"{name}.{column.split()[-1]}" not in gone]
            files[f"models/{name}.sql"] = f"{head}\nselect {', '.join(kept)} {rest}"
            tests = COLUMN_TESTS.get(name, {}).items()
            entries = [{"name": column, "tests": own} for column, own in tests if f"{name}.{column}" not in gone]
            properties += [{"name": name, "columns": entries}] if entries else []
    return write_project(folder, files | {"models/properties.yml": yaml.safe_dump({"models": properties})})


def unused(result):
    models = by_name(result)
    gone = {name for name, model in models.items() if model["verdict"] == "unused"}
    return gone | {
        f"{name}.{column}"
        for name, model in models.items()
        for column, found in model["columns"].items()
        if found["verdict"] == "unused" and name not in gone
    }


def test_a_project_runs_without_all_that_is_called_unused_and_is_then_green(warehouse, dbt, tmp_path):
    project, names = tmp_path / "shop", [name for name in MODELS if name != "paid"]
    dbt(write(project), warehouse, "build")
    manifest = project / "target" / "manifest.json"
    rows = [*BOUNDS, *built(*names), *map(query, QUERIES)]
    given = {"columns": "all", "log_table": create_log(warehouse, rows), "manifest": manifest}
    assert "stg_customers.fax" not in unused(check(warehouse, **given))
    # From here on, a column that a * only passes on goes together with the one that it fills.
    given["count_star"] = False

    result = check(warehouse, **given)

    gone = unused(result)
    spare = {f"{name}.spare" for name, (columns, *_) in MODELS.items() if "0 as spare" in columns}
    passed_on = {f"{name}.{column}" for name in ("stg_customers", "customers") for column in ("fax", "region")}
    assert gone == {"old_report", "stg_old", "stg_orders.legacy", *spare, *passed_on}
    assert [candidate.model for candidate in result.retirement.candidates] == ["old_report", "stg_old"]
    found = by_name(result)
    assert {model["verdict"] for name, model in found.items() if name not in gone} == {"used", "needed"}
    assert found["orders"]["columns"]["tax"]["needed_by"] == ["semantic model orders"]
    assert found["limits"]["needed_by"] == ["test within_limits"]
    assert found["promised"]["columns"]["agreed"]["needed_by"] == ["the contract of promised"]
    assert "test not_null_orders_spare" in found["orders"]["columns"]["spare"]["reason"]
    [history] = check(warehouse, **given | {"models": "ref('history')"}).models
    assert {column.verdict for column in history.columns} == {"used", "needed"}

    # What dbt parse leaves uncompiled can only add doubt.
    content = json.loads(manifest.read_text())
    for node in content["nodes"].values():
        node.pop("compiled_code", None)
    (parsed := tmp_path / "parsed.json").write_text(json.dumps(content))
    assert (
        {"old_report", "stg_old", "customers.fax", "limits.spare"}
        <= unused(check(warehouse, **given | {"manifest": parsed}))
        <= gone
    )

    # SQL that does not show how a parent is read, as from another target, cannot free its columns.
    content["nodes"]["model.shop.by_name"]["compiled_code"] = "select 1 as id"
    parsed.write_text(json.dumps(content))
    assert "unreferenced.id" not in unused(check(warehouse, **given | {"manifest": parsed}))

    # A unit test, a function and a package's hook, as the versions of dbt that have them write them.
    content = json.loads(manifest.read_text())
    fixture = {"input": "ref('stg_orders')", "rows": [{"legacy": 1}]}
    unit = {"resource_type": "unit_test", "given": [fixture], "depends_on": {"nodes": ["model.shop.events"]}}
    code = "select spare from {{ ref('limits') }}"
    content["unit_tests"] = {"unit_test.shop.events.u": {"name": "u", **unit}}
    content["functions"] = {"function.shop.f": {"name": "f", "resource_type": "function", "raw_code": code}}
    content["nodes"]["model.shop.stg_old"]["package_name"] = "monitor"
    content["nodes"]["operation.shop.shop-on-run-end-0"]["depends_on"]["macros"] = ["macro.monitor.upload"]
    parsed.write_text(json.dumps(content))
    assert gone - unused(check(warehouse, **given | {"manifest": parsed})) == {
        "stg_orders.legacy",
        "limits.spare",
        "stg_old",
    }

    # dbt's own statements tell the same of the models that only models read.
    statements = [path.read_text() for path in sorted(project.glob("target/run/shop/models/*.sql")) if path.is_file()]
    log_table = create_log(warehouse, [*rows, *(query(DBT + text) for text in statements)], "with_builds")
    staging = [warehouse.relation(name) for name in names if name.startswith(("stg", "old", "customers"))]
    by_log = unused(check(warehouse, models=staging, columns="all", count_star=False, log_table=log_table))
    assert by_log >= {"old_report", "stg_old", *passed_on}
    assert by_log <= gone | {"stg_orders.batch"}

    for name in sorted(gone, reverse=True):
        model, _, column = name.partition(".")
        table = warehouse.relation(model)
        warehouse.run(f"alter table {table} drop column {column}" if column else f"drop table {table}")
    dbt(write(project, gone), warehouse, "build")
    warehouse.run(*(fill(warehouse, text) for text in QUERIES))
    assert check(warehouse, **given).passed
