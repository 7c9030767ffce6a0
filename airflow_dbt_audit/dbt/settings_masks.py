"""Find all columns that a dbt project masks for a node.

Other settings replace each other, but masks add up. dbt merges ``meta`` only one level deep, so a model's own ``audit``
wipes its folder's from the manifest, and the folder's masks have to be found elsewhere:
https://docs.getdbt.com/reference/define-configs#combining-configs

A mistake in one node's settings is no error for the others, and does not lift the mask that it was meant to set.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any
from weakref import WeakKeyDictionary

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.settings_files import ProjectFiles
from airflow_dbt_audit.dbt.settings_keys import COLUMN, written_audits
from airflow_dbt_audit.errors import InputError

#: Names that are this much alike differ by about one slip of the fingers in five letters.
_ALIKE = 0.8
_by_manifest: WeakKeyDictionary[Manifest, Mapping[str, set[str]]] = WeakKeyDictionary()


def masks_of(manifest: Manifest, node: Node | None = None) -> tuple[str, ...]:
    """Return the masked names for a node: its own, its folders', and those of all that it is built from.

    Without a node, as for a query that may read any table, return all masks of the project.
    """
    if manifest not in _by_manifest:
        _by_manifest[manifest] = _masked_nodes(manifest)
    return tuple(name for name, ids in _by_manifest[manifest].items() if node is None or node.unique_id in ids)


def covered_columns(masks: Iterable[str], columns: Collection[str]) -> list[str]:
    """Return the columns that the masks cover.

    A mask that names none of them covers the struct whose field it names, and all that it may be a misspelling of.
    """
    plain = {column: _plain(column) for column in columns}
    wanted = set(map(_plain, masks))
    absent = wanted - set(plain.values())
    return [
        column
        for column, name in plain.items()
        if name in wanted or any(mask.startswith(f"{name}.") or _are_alike(mask, name) for mask in absent)
    ]


def check_own_masks(manifest: Manifest, node: Node, columns: Collection[str]) -> None:
    """Refuse a ``mask: true`` that covers no column. It cannot be inherited, so it means one by another name."""
    for name in _masked_columns(manifest, node):
        if not covered_columns([name], columns):
            raise InputError(
                f"The {node.kind} {node.label} masks the column {name!r}, but neither side has such a column."
                f"{nearest(name, columns)} Correct its name in the project's YAML, or remove it there."
            )


def _plain(name: str) -> str:
    return name.strip().strip('"`').strip().casefold()


def _are_alike(a: str, b: str) -> bool:
    """One slip is a large share of a short name, as in ``snn``, so it is also counted. ``id`` is not ``ip``, though."""
    matcher = SequenceMatcher(None, a, b)
    if matcher.quick_ratio() < 1 / 2:
        return False
    longest, shared = max(len(a), len(b)), sum(block.size for block in matcher.get_matching_blocks())
    return matcher.ratio() >= _ALIKE or (longest > 2 and longest - shared <= 1)


def _masked_nodes(manifest: Manifest) -> dict[str, set[str]]:
    """Return the unique ids of the nodes in which each name is masked."""
    nodes = manifest.of_kind(*BUILT_KINDS, "source")
    with_settings = [node for node in nodes if written_audits(manifest.entry(node))]
    files, by_folder = ProjectFiles(manifest), _possible_folder_masks(manifest, nodes)
    origins: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        for name in _masked_columns(manifest, node):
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
    """Yield the names under each ``mask_columns``, also where that key is misspelt or misplaced."""
    for audit in audits:
        for key, value in audit.items() if isinstance(audit, Mapping) else ():
            if _are_alike(str(key), "mask_columns") or key == "mask":
                with suppress(InputError):
                    yield from arguments.names(key, value)
            else:
                yield from _named_masks([value])


def _masked_columns(manifest: Manifest, node: Node) -> list[str]:
    columns = manifest.entry(node).get("columns") or {}
    return [name for name, column in columns.items() if any(map(_masks_its_column, written_audits(column)))]


def _masks_its_column(audit: Any) -> bool:
    """Settings that cannot be read were probably meant to mask."""
    try:
        return bool(COLUMN.read(audit, "meta.audit").get("mask"))
    except InputError:
        return True
