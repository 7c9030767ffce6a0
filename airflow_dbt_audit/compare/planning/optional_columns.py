"""Options that many comparisons share may name columns that only some of the tables have."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.arguments.compare import Options
from airflow_dbt_audit.core.names import find_name

#: The arguments of a comparison that name columns.
COLUMN_ARGUMENTS = ("columns", "exclude_columns", "include_columns", "mask_columns", "tolerance", "column_map")


def without_absent(options: Options, optional: Collection[str], *sides: Iterable[str]) -> Options:
    """The options, less each optional column that neither side has. ``sides`` are the names of their columns."""
    absent = {name for name in optional if all(find_name(name, list(side)) is None for side in sides)}
    if not absent:
        return options
    kept: dict[str, Any] = {argument: _without(getattr(options, argument), absent) for argument in COLUMN_ARGUMENTS}
    kept["columns"] = kept["columns"] or None
    return replace(options, **kept, event_time=None if options.event_time in absent else options.event_time)


def _without(named: Mapping[str, Any] | tuple[str, ...] | None, absent: Collection[str]) -> Any:
    if isinstance(named, Mapping):
        return {name: value for name, value in named.items() if name not in absent}
    return named and tuple(name for name in named if name not in absent)
