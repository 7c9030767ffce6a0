"""Why a dbt node's data may differ between two manifests."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.reports.document import listing

# These describe a relation, place it or guard it, and never change its rows.
_HARMLESS_CONFIG = frozenset(
    {
        *("access", "description", "docs", "enabled", "freshness", "grants", "group", "labels", "meta", "tags"),
        *("loaded_at_field", "loaded_at_query", "persist_docs", "query_tag", "snowflake_warehouse"),
    }
)
_PLACING_CONFIG = frozenset({"alias", "database", "schema", "target_database", "target_schema"})


def changes(a: Manifest, b: Manifest, unique_id: str) -> list[str]:
    """What changed in a node that both manifests have, as short phrases."""
    old, new = a.nodes[unique_id], b.nodes[unique_id]
    found = []
    if _code(old) != _code(new):
        found.append("seed data" if new.kind == "seed" else "code")
    if settings := _differing(_config(old), _config(new)):
        found.append(f"config {listing(settings)}")
    # dbt notes further macros while it runs a node, so each node's macros are looked up in both manifests.
    if macros := _differing(*({**_macros(side, old), **_macros(side, new)} for side in (a, b))):
        found.append(f"macro {listing([name.rpartition('.')[2] for name in macros])}")
    if not found and _parent_ids(a, old) != _parent_ids(b, new):
        found.append("refs point elsewhere")
    if not found and _vars_differ(a, old, b, new):
        found.append("vars")
    return found


def is_unhashed_seed(node: Node) -> bool:
    """Whether dbt recorded only the seed's path, as it does for a large file."""
    return node.kind == "seed" and not re.fullmatch("[0-9a-f]{64}", node.checksum)


def _code(node: Node) -> str:
    return node.checksum if node.kind == "seed" else _lines(node.raw_code)


def _lines(code: str) -> str:
    """Checkouts of one commit may differ in their line ends."""
    return code.replace("\r\n", "\n").strip()


def _config(node: Node) -> dict[str, Any]:
    # A source that is placed elsewhere holds other rows.
    ignored = _HARMLESS_CONFIG if node.kind == "source" else _HARMLESS_CONFIG | _PLACING_CONFIG
    return {key: value for key, value in node.config.items() if key not in ignored}


def _macros(manifest: Manifest, node: Node) -> dict[str, str]:
    return {unique_id: _lines(code) for unique_id, code in manifest.macro_code(node).items()}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def _parent_ids(manifest: Manifest, node: Node) -> list[str]:
    return [parent.unique_id for parent in manifest.parents(node)]


def _vars_differ(a: Manifest, old: Node, b: Manifest, new: Node) -> bool:
    """A manifest holds no vars, so their effect is looked for in the compiled SQL."""
    # An incremental model compiles one way where its table exists and another where it does not.
    if old.compiled_sql is None or new.compiled_sql is None or new.materialized == "incremental":
        return False
    reads_vars = any(re.search(r"\b(env_)?var\s*\(", code) for code in (new.raw_code, *b.macro_code(new).values()))
    return reads_vars and _for_any_target(a, old) != _for_any_target(b, new)


def _for_any_target(manifest: Manifest, node: Node) -> str:
    """The compiled SQL, with unique ids in the place of relations."""
    sql = _lines(node.compiled_sql or "")
    named = {each.relation: each.unique_id for each in (node, *_relations_read(manifest, node)) if each.relation}
    for relation in sorted(named, key=len, reverse=True):
        sql = sql.replace(relation, named[relation])
    return sql


def _relations_read(manifest: Manifest, node: Node) -> Iterator[Node]:
    for parent in manifest.parents(node):
        yield from _relations_read(manifest, parent) if parent.ephemeral else [parent]
