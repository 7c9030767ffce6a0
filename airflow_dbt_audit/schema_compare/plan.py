"""Plan a comparison of two schemas: which tables to compare, by which key, and with which arguments."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.schema_compare import SchemaPlanArguments
from airflow_dbt_audit.core.arguments import mapping, names
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.drift.detect.type_changes import WIDENED, type_change
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import Item, Plan
from airflow_dbt_audit.results.base import as_plain, selection_of
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
from airflow_dbt_audit.schema_compare.carry_over import OptionDigests, equal_before
from airflow_dbt_audit.schema_compare.schemas import SchemaContents, TablePair, pair_tables, read_schema
from airflow_dbt_audit.schema_compare.table_options import is_pattern, options_by_table, select_tables
from airflow_dbt_audit.warehouse.client import Warehouse

log = logging.getLogger(__name__)

#: A warehouse may give text or bytes without a stated length one of this size or more.
#: https://docs.snowflake.com/en/sql-reference/data-types-text
_NO_REAL_LIMIT = 2**23


@takes(SchemaPlanArguments)
def plan_schema_comparison(hook: Warehouse, arguments: SchemaPlanArguments) -> Plan:
    """Pair the tables of both schemas. Return plain JSON, whose ``comparisons`` are arguments for ``compare``."""
    return make_plan(hook, arguments, of_tasks={})


def make_plan(hook: Warehouse, arguments: SchemaPlanArguments, of_tasks: Mapping[str, Any] | None) -> Plan:
    """:param of_tasks: Each comparison gets these options from its task. It is None if they are not known yet."""
    a = read_schema(hook, "a_schema", arguments.a_schema)
    b = read_schema(arguments.b_hook or hook, "b_schema", arguments.b_schema)
    if a.identity == b.identity:
        raise InputError(f"a_schema and b_schema are the same schema, {a.side.schema}, so nothing would be checked.")
    pairs = sorted(pair_tables(a.tables, b.tables), key=lambda pair: pair.names)
    chosen = _chosen(pairs, arguments)
    if not any(pair.a for pair in chosen):
        raise InputError(f"No table of {a.side.schema} is left to compare, so nothing would be checked.")
    options = options_by_table(arguments.table_options or {}, pairs)
    equal, manifests = equal_before(arguments.previous_result, a.side, b.side), _manifests(arguments)
    keyed_by_dbt, digests = set(_keyed_by_dbt(manifests)), OptionDigests(manifests, of_tasks)

    tables: list[dict[str, Any]] = []
    comparisons: list[dict[str, Any]] = []
    for pair in chosen:
        name, table = pair.names[0], _planned_table(pair, a, b)
        asked = table["options_digest"] = digests.of(pair, options[name])
        if asked and name in equal and equal[name].options_digest == asked:
            table["earlier"] = as_plain(equal[name])
        elif pair.a and pair.b:
            has_key = any((each.relation.schema.lower(), name.lower()) in keyed_by_dbt for each in (pair.a, pair.b))
            key = {} if has_key else _constraint_key(pair, a, b, options[name])
            table |= {"map_index": len(comparisons), "harmless_types": list(_harmless_types(pair))}
            comparisons.append({side: table[side] for side in ("a_relation", "b_relation")} | key | options[name])
        tables.append(table)
    log.info("The schemas have %s; %d to compare.", plural(len(pairs), "table"), len(comparisons))
    kept = {table["table"] for table in tables}
    return {
        "a": asdict(a.side),
        "b": asdict(b.side),
        "tables": tables,
        "comparisons": comparisons,
        "selection": selection_of(SchemaCompareResult.kind, arguments.given),
        "left_out": [pair.names[0] for pair in pairs if pair.names[0] not in kept],
        # A table that is hidden in B fails the check, but one that is hidden in A is missed.
        "warnings": [f"{a.side.warehouse} lists only those tables of A that the role may see."]
        if a.hides_tables
        else [],
    }


def planned_comparisons(plan: Plan) -> list[Item]:
    """Return the plan's comparisons, each with the name of its table."""
    compared = (table["table"] for table in plan["tables"] if table["map_index"] is not None)
    return list(map(Item, compared, plan["comparisons"]))


def _chosen(pairs: Sequence[TablePair], arguments: SchemaPlanArguments) -> list[TablePair]:
    named = {pair.names[0] for typed in arguments.tables or () for pair in select_tables("tables", typed, pairs)}
    excluded = {
        pair.names[0]
        for typed in arguments.exclude_tables
        for pair in select_tables("exclude_tables", typed, pairs, may_miss=is_pattern(typed))
    }
    return [pair for pair in pairs if pair.names[0] not in excluded and (pair.names[0] in named or not named)]


def _planned_table(pair: TablePair, a: SchemaContents, b: SchemaContents) -> dict[str, Any]:
    doubt = f"It could be B's {listing(pair.rivals)}, but so could a table that differs from it only in letter case."
    return {
        "table": pair.names[0],
        "a_relation": pair.a and a.relations[pair.a.relation.name],
        "b_relation": pair.b and b.relations[pair.b.relation.name],
        "map_index": None,
        "error": f"{doubt} Compare it on its own." if pair.rivals else None,
    }


def _constraint_key(
    pair: TablePair, a: SchemaContents, b: SchemaContents, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the primary key of A's table or else of B's, if both sides have its columns and none is left out."""
    assert pair.a
    assert pair.b
    renamed = {old.lower(): new.lower() for old, new in mapping("column_map", options.get("column_map")).items()}
    in_a, in_b = ({column.name.lower() for column in table.columns} for table in (pair.a, pair.b))
    excluded = {name.lower() for name in names("exclude_columns", options.get("exclude_columns"))}
    usable = {name for name in in_a - excluded if renamed.get(name, name) in in_b}
    for key in (a.keys.get(pair.names[0]), b.keys.get(pair.names[1])):
        if key and usable.issuperset(map(str.lower, key)):
            return {"primary_key": list(key)}
    return {}


def _manifests(arguments: SchemaPlanArguments) -> list[Manifest | None]:
    paths = (arguments.a_manifest or arguments.manifest, arguments.b_manifest or arguments.manifest)
    return [load_manifest(path) if path else None for path in paths]


def _keyed_by_dbt(manifests: Sequence[Manifest | None]) -> Iterator[tuple[str, str]]:
    """Yield the schema and name of each table whose key the project declares. The comparison finds that key itself."""
    for manifest in filter(None, manifests):
        for node in manifest.nodes.values():
            if node.relation and (node.key or "primary_key" in settings_of(manifest, node).compare):
                yield str(node.schema).lower(), str(node.table).lower()


def _harmless_types(pair: TablePair) -> Iterator[str]:
    """Yield the columns whose type in B is spelled otherwise, but holds every value of A's type."""
    in_b = {column.name.lower(): column.type for column in pair.b.columns} if pair.b else {}
    for column in pair.a.columns if pair.a else ():
        new = in_b.get(column.name.lower(), column.type)
        unbounded = replace(new, length=None) if (new.length or 0) >= _NO_REAL_LIMIT else new
        if new != column.type and type_change(column.type, unbounded) in (None, WIDENED):
            yield column.name
