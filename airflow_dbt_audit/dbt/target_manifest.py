"""Give a manifest the names of another target than the one that dbt wrote it for.

The file in target/ is of whichever target ran last, and does not say which that was.
"""

import re
from collections.abc import Collection, Mapping

from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.target_names import NodeName, NodeNamer
from airflow_dbt_audit.errors import InputError

_PART = re.compile(r'"[^"]*"|`[^`]*`|[^."`]+')


def manifest_for(
    manifest: Manifest, target: str, namers: Mapping[str, NodeNamer], needed: Collection[str] | None = None
) -> Manifest:
    """Return the manifest as ``dbt parse`` would write it for the target, or itself if it is of that target.

    A name is trusted only if the same reckoning gives the manifest's own, under the target that fits it best.

    :param namers: one for each target of the profile.
    :param needed: the unique ids of the nodes that must be known. By default all must be.
    """
    built = {
        node.unique_id: _entry(manifest, node.unique_id) for node in manifest.of_kind(*BUILT_KINDS) if node.relation
    }
    names = {key: namers[target].name_of(entry) for key, entry in built.items()}
    if not built or (any(names.values()) and all(_is_at(built[key], name) for key, name in names.items() if name)):
        return manifest
    fitting = [
        ({key for key, entry in built.items() if _is_at(entry, each.name_of(entry))}, each) for each in namers.values()
    ]
    trusted, written_for = max(fitting, key=lambda pair: len(pair[0]))
    moved = {key: name for key, name in names.items() if name and key in trusted}
    sources = {node.unique_id for node in manifest.of_kind("source") if node.relation}
    for key in sources if trusted else ():
        if name := namers[target].source_name(_entry(manifest, key), written_for):
            moved[key] = name
    unknown = (built.keys() | sources) - moved.keys() | _enabled_otherwise(manifest, namers[target])
    if lacking := unknown if needed is None else unknown & set(needed):
        raise InputError(
            f"Cannot tell from {manifest.origin} what the target {target!r} calls "
            f"{listing(sorted(key.split('.', 2)[2] for key in lacking))}. Run `dbt parse --target {target} "
            f"--target-path target/{target}`, and give the manifest.json in that folder as --manifest, or for one "
            "side as --a-manifest or --b-manifest."
        )
    sections = {
        section: {key: _moved(entry, moved.get(key)) for key, entry in manifest.content[section].items()}
        for section in ("nodes", "sources")
    }
    return Manifest({**manifest.content, **sections}, manifest.origin)


def _entry(manifest: Manifest, unique_id: str) -> Entry:
    return manifest.content["nodes"].get(unique_id) or manifest.content["sources"][unique_id]


def _is_at(entry: Entry, name: NodeName | None) -> bool:
    return name == (entry["database"], entry["schema"], entry["alias"])


def _enabled_otherwise(manifest: Manifest, namer: NodeNamer) -> set[str]:
    """Return the nodes that only the other target builds. Nothing would show what they read."""
    disabled = (manifest.content.get("disabled") or {}).items()
    return {
        key
        for key, variants in disabled
        if key not in manifest.nodes
        if any(each["resource_type"] in BUILT_KINDS and namer.is_enabled(each) is not False for each in variants)
    }


def _moved(entry: Entry, name: NodeName | None) -> Entry:
    """Compiled SQL is left out, since it is the other target's."""
    entry = {**entry, "compiled_code": None}
    if name is None:
        return entry
    quotes = [part[0] if part[0] in '"`' else "" for part in _PART.findall(entry.get("relation_name") or "")]
    # An adapter may leave the database out.
    parts = [f"{quote}{part}{quote}" for quote, part in zip(reversed(quotes), reversed(name), strict=False)]
    table = {"alias" if "alias" in entry else "identifier": name.table}
    return {**entry, **table, "database": name.database, "schema": name.schema, "relation_name": ".".join(parts[::-1])}
