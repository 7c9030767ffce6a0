"""Find all columns that a dbt project masks for a node.

Other settings replace each other, but masks add up. dbt merges ``meta`` only one level deep, so a model's own ``audit``
wipes its folder's from the manifest, and the folder's masks have to be found elsewhere:
https://docs.getdbt.com/reference/define-configs#combining-configs

No mistake in the settings is an error here. It is reported for the node that has it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any
from weakref import WeakKeyDictionary

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.settings_files import ProjectFiles
from airflow_dbt_audit.dbt.settings_keys import written_audits
from airflow_dbt_audit.errors import InputError

_by_manifest: WeakKeyDictionary[Manifest, Mapping[str, set[str]]] = WeakKeyDictionary()


def masks_of(manifest: Manifest, node: Node | None = None) -> tuple[str, ...]:
    """Return the masked names for a node: its own, its folders', and those of all that it is built from.

    Without a node, as for a query that may read any table, return all masks of the project.
    """
    if manifest not in _by_manifest:
        _by_manifest[manifest] = _masked_nodes(manifest)
    return tuple(name for name, ids in _by_manifest[manifest].items() if node is None or node.unique_id in ids)


def _masked_nodes(manifest: Manifest) -> dict[str, set[str]]:
    """Return the unique ids of the nodes in which each name is masked."""
    nodes = manifest.of_kind(*BUILT_KINDS, "source")
    with_settings = [node for node in nodes if written_audits(manifest.entry(node))]
    files, by_folder = ProjectFiles(manifest), _possible_folder_masks(manifest, nodes)
    origins: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        for name, column in (manifest.entry(node).get("columns") or {}).items():
            if any(map(_masks_its_column, written_audits(column))):
                origins[name].append(node)
    for node in with_settings:
        names = set(_named_masks(written_audits(manifest.entry(node))))
        if (replaced := files.audits(node)) is None:
            names.update(*(by_folder.get(folder, ()) for folder in _folders(manifest, node)))
        else:
            names.update(_named_masks(replaced))
        for name in names:
            origins[name].append(node)
    return {
        name: {node.unique_id for node in (*origins[name], *manifest.descendants(*origins[name]))}
        for name in sorted(origins)
    }


def _possible_folder_masks(manifest: Manifest, nodes: Iterable[Node]) -> dict[tuple[str, ...], set[str]]:
    """Tell from the manifest alone what each folder may mask. It has no ``audit`` if one of its nodes has none."""
    masks: dict[tuple[str, ...], set[str]] = defaultdict(set)
    without_settings: set[tuple[str, ...]] = set()
    for node in nodes:
        if not (audits := written_audits(manifest.entry(node))):
            without_settings.update(_folders(manifest, node))
        for name in _named_masks(audits):
            for folder in _folders(manifest, node):
                masks[folder].add(name)
    return {folder: names for folder, names in masks.items() if folder not in without_settings}


def _folders(manifest: Manifest, node: Node) -> list[tuple[str, ...]]:
    """Return the levels of dbt_project.yml that reach a node, from ``models:`` or its like down to the node."""
    path = (node.kind, *(manifest.entry(node).get("fqn") or ()))
    return [path[:length] for length in range(1, len(path) + 1)]


def _named_masks(audits: Iterable[Any]) -> Iterator[str]:
    for audit, job in product(audits, ("compare", "drift")):
        with suppress(InputError):
            settings = arguments.mapping(job, arguments.mapping("audit", audit).get(job))
            yield from arguments.names("mask_columns", settings.get("mask_columns"))


def _masks_its_column(audit: Any) -> bool:
    """A value that cannot be read was probably meant to mask."""
    try:
        return arguments.flag("mask", arguments.mapping("audit", audit).get("mask") or False)
    except InputError:
        return True
