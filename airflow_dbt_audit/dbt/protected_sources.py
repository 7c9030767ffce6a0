"""Tell which reads of a source a project protects by opting in once. The macros are in protected_source.sql."""

import re
from typing import Any

from airflow_dbt_audit.dbt.manifest import Manifest, Node

_COMMENT = r"\{#[\s\S]*?#\}|/\*[\s\S]*?\*/|--.*"
_CALL = r"""\bsource\s*\(\s*['"]([^'"]*)['"]\s*,\s*['"]([^'"]*)['"]\s*\)"""
_NEEDS_TABLE = r"\bsource\s*\(|\b(?:_partition|_table_suffix|_file_name|metadata\$|(?:ctid|xmin|rowid)\b)"
_READ = r"(?:\bfrom|\bjoin|,)\s*\{\{-?\s*¤\s*-?\}\}(?:\s|\{%[^%]*%\})*"
_CLAUSE = (
    "where|group|having|qualify|window|order|limit|union|except|intersect|minus|join|inner|left|right|full"
    "|cross|natural|asof|semi|anti|on|using|select|pivot|unpivot"
)
_ENDINGS = {
    "plain": rf"(?=$|[),;]|\{{\{{|(?:{_CLAUSE})\b)",
    "aliased": rf"""(?=["`a-z_])(?!(?:{_CLAUSE}|tablesample|sample|for|at|before|changes)\b)""",
}
# Manifests keep this subquery, so every later release must read it.
_SUBQUERY = re.compile(r"\(SELECT ALL .*? FROM (.+?) AS protected_source\)")


def read_style(raw_code: str, config: Any, source_name: str, table_name: str) -> str | None:
    """Return ``plain`` or ``aliased`` if each call of the source reads it so, and a subquery can take its place."""
    code = re.sub(_CALL, r"<\1 \2>", re.sub(_COMMENT, " ", raw_code.lower()))
    code = code.replace(f"<{source_name} {table_name}>".lower(), "¤")
    if "¤" not in code or re.search(_NEEDS_TABLE, f"{code}{config}"):
        return None
    return next((style for style, ending in _ENDINGS.items() if "¤" not in re.sub(_READ + ending, " ", code)), None)


def sources_read(raw_code: str) -> set[tuple[str, str]]:
    """Return the sources that a model's code names."""
    return set(re.findall(_CALL, re.sub(_COMMENT, " ", raw_code)))


def is_protected(manifest: Manifest, node: Node, source: Node) -> bool:
    """Tell whether a node gets a NULL for a source's lost column, also where an ephemeral parent reads the source."""
    if not (source.source_name and _overrides(manifest, "source", "protected_source")) or "*" in (source.table or ""):
        return False
    parents = manifest.parents(node)
    reads = [
        is_protected(manifest, each, source) for each in parents if each.ephemeral and _reads(manifest, each, source)
    ]
    if source in parents:
        reads.append(
            node.kind == "model" and bool(read_style(node.raw_code, node.config, source.source_name, source.name))
        )
    return bool(reads) and all(reads)


def spares_source_tests(manifest: Manifest) -> bool:
    """Tell whether a test that names a source's lost column only warns."""
    return _overrides(manifest, "get_test_sql", "source_test_sql")


def without_protection(sql: str) -> str:
    """Put the source back in compiled SQL from a night when it lacked a column."""
    return _SUBQUERY.sub(r"\1", sql)


def _reads(manifest: Manifest, node: Node, source: Node) -> bool:
    return any(each is source or (each.ephemeral and _reads(manifest, each, source)) for each in manifest.parents(node))


def _overrides(manifest: Manifest, name: str, ours: str) -> bool:
    return f"airflow_dbt_audit.{ours}" in re.sub(
        _COMMENT, " ", manifest.macros.code(f"macro.{manifest.project}.{name}")
    )
