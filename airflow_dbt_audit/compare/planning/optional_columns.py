"""CompareArguments that many comparisons share may name columns that only some of the tables have."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS, CompareArguments
from airflow_dbt_audit.core.names import find_name


def without_absent(options: CompareArguments, optional: Collection[str], *sides: Iterable[str]) -> CompareArguments:
    """The options, less each optional column that neither side has. ``sides`` are the names of their columns."""
    absent = {name for name in optional if all(find_name(name, list(side)) is None for side in sides)}
    if not absent:
        return options
    kept: dict[str, Any] = {argument: _without(getattr(options, argument), absent) for argument in COLUMN_ARGUMENTS}
    kept["columns"] = kept["columns"] or None
    return options.model_copy(
        update=kept | {"event_time": None if options.event_time in absent else options.event_time}
    )


def _without(named: Mapping[str, Any] | tuple[str, ...] | None, absent: Collection[str]) -> Any:
    if isinstance(named, Mapping):
        return {name: value for name, value in named.items() if name not in absent}
    return named and tuple(name for name in named if name not in absent)
