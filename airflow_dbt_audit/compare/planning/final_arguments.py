"""Settle a comparison's arguments: the given ones, then those of the dbt project, then the defaults."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS, CompareArguments
from airflow_dbt_audit.compare.planning.dbt_settings import with_settings
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.dbt.settings_masks import check_own_masks, covered_columns, masks_of


def with_manifests(given: CompareArguments) -> CompareArguments:
    """Read each side's manifest, once. A query may read any table, so it gets all masks before it is first sent."""
    a_path, b_path = given.a_manifest or given.manifest, given.b_manifest or given.manifest
    a = None if a_path is None else load_manifest(a_path)
    b = a if b_path is a_path else None if b_path is None else load_manifest(b_path)
    loaded = given.model_copy(update={"a_manifest": a, "b_manifest": b})
    return _with_masks(loaded, _all_masks(a, b)) if given.a_query or given.b_query else loaded


def final_arguments(given: CompareArguments, a: Side, b: Side) -> CompareArguments:
    """Return the arguments that all later stages go by. ``given`` is what ``with_manifests`` returned."""
    merged = with_settings(given, a, b)
    return _with_masks(_without_absent(merged, a, b), _masks(given, a, b))


def _masks(given: CompareArguments, a: Side, b: Side) -> list[str]:
    """Return the project's masks for the two sides, and the columns that they cover under another spelling."""
    nodes = [(manifest, node) for manifest, node in ((given.a_manifest, a.node), (given.b_manifest, b.node)) if node]
    columns = [*a.columns, *b.columns]
    for manifest, node in nodes:
        check_own_masks(manifest, node, columns)
    if nodes and not (given.a_query or given.b_query):
        masks = [name for manifest, node in nodes for name in masks_of(manifest, node)]
    else:
        masks = _all_masks(given.a_manifest, given.b_manifest)
    return [*masks, *covered_columns(masks, columns)]


def _all_masks(*manifests: Manifest | None) -> list[str]:
    return [name for manifest in manifests if manifest for name in masks_of(manifest)]


def _with_masks(arguments: CompareArguments, masks: Iterable[str]) -> CompareArguments:
    added = [name for name in dict.fromkeys(masks) if name not in arguments.mask_columns]
    return arguments.model_copy(
        update={
            "mask_columns": (*arguments.mask_columns, *added),
            "optional_columns": (*arguments.optional_columns, *added),
        }
    )


def _without_absent(given: CompareArguments, a: Side, b: Side) -> CompareArguments:
    """Drop each optional column that neither side has.

    Masks are kept, since they match more loosely than other names, and since an error from under a view may still
    quote such a column's values.
    """
    absent = {name for name in given.optional_columns if all(find_name(name, side.columns) is None for side in (a, b))}
    kept = {name: _without(getattr(given, name), absent) for name in COLUMN_ARGUMENTS if name != "mask_columns"}
    event_time = None if given.event_time in absent else given.event_time
    return given.model_copy(update=kept | {"columns": kept["columns"] or None, "event_time": event_time})


def _without(named: Mapping[str, Any] | Sequence[str] | None, absent: Collection[str]) -> Any:
    if isinstance(named, Mapping):
        return {name: value for name, value in named.items() if name not in absent}
    return named and tuple(name for name in named if name not in absent)
