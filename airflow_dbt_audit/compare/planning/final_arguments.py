"""Settle a comparison's arguments, now that both sides, their columns and their dbt nodes are known."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS, CompareArguments
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import find_name


def final_arguments(given: CompareArguments, a: Side, b: Side) -> CompareArguments:
    """Return the arguments that all later stages go by. This is the only place that changes any.

    An optional column that neither side has is dropped. Masks are kept, since they match more loosely than other
    names, and since an error from under a view may still quote such a column's values.
    """
    absent = {name for name in given.optional_columns if all(find_name(name, side.columns) is None for side in (a, b))}
    kept = {name: _without(getattr(given, name), absent) for name in COLUMN_ARGUMENTS if name != "mask_columns"}
    event_time = None if given.event_time in absent else given.event_time
    return given.model_copy(update=kept | {"columns": kept["columns"] or None, "event_time": event_time})


def _without(named: Mapping[str, Any] | Sequence[str] | None, absent: Collection[str]) -> Any:
    if isinstance(named, Mapping):
        return {name: value for name, value in named.items() if name not in absent}
    return named and tuple(name for name in named if name not in absent)
