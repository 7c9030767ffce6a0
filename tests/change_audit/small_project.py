"""Build both sides of a small change without dbt, with manifests that hold little more than each model's SQL."""

import json
import re

from airflow_dbt_audit.compare import run_change_audit

RAW = """
create table raw.payments as select i::int as id, (i * 10)::int as amount, i::int as fee,
    if(i % 3 = 0, 'JPY', 'USD') as currency, 'paid' as status from range(1, 13) t(i)
"""


def audit_change(warehouse, folder, models, *, configs=None, before=(), meanwhile=(), **arguments):
    """Audit `{name: SQL}`, where `[old|new]` is the change and `@name` a ref. A model without SQL does not exist.

    Each has the key `id`, unless its name starts with `keyless`. `configs` has a model's config for each side.
    The statements `before` run ahead of production's build, and those of `meanwhile` between the two builds.
    """
    warehouse.run("create schema raw", RAW, *before)
    manifests = {}
    for side, schema in enumerate(("prod", "ci")):
        warehouse.run(f"create schema {schema}", *(meanwhile if side else ()))
        nodes = {}
        for name, both in models.items():
            if sql := re.sub(r"\[([^][|]*)\|([^][|]*)\]", rf"\{side + 1}", both):
                config = (configs or {}).get(name, ({}, {}))[side]
                node = nodes[f"model.shop.{name}"] = _node(name, sql, warehouse.database, schema, config)
                warehouse.run(f"create table {schema}.{name} as {node['compiled_code']}")
        metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
        path = manifests[f"{'ab'[side]}_manifest"] = folder / f"{schema}.json"
        path.write_text(json.dumps({"metadata": metadata, "nodes": nodes, "sources": {}, "macros": {}}))
    options = {"*": {"explain": False}, **arguments.pop("model_options", {})}
    return run_change_audit(warehouse.hook, **manifests, model_options=options, threads=1, **arguments)


def _node(name, sql, database, schema, config):
    return {
        "unique_id": f"model.shop.{name}",
        "resource_type": "model",
        "package_name": "shop",
        "name": name,
        "alias": name,
        "database": database,
        "schema": schema,
        "config": {"materialized": "table", "unique_key": None if name.startswith("keyless") else "id", **config},
        "depends_on": {"nodes": [f"model.shop.{parent}" for parent in re.findall(r"@(\w+)", sql)]},
        "raw_code": re.sub(r"@(\w+)", r"{{ ref('\1') }}", sql),
        "compiled_code": sql.replace("@", f"{schema}."),
    }
