"""Work out from the arguments and ``meta.audit`` what it takes for a model or column to count as used."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments, window_length
from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.dbt.settings import NodeSettings

_WINDOW = frozenset({"num_units", "time_unit"})


class UsageCriteria(NamedTuple):
    """It takes ``threshold`` queries within a window of this length, unless there is a reason to keep it anyway."""

    length: timedelta
    threshold: int
    keep: str | None


def criteria_of(
    settings: NodeSettings, columns: Sequence[str], arguments: UsageArguments
) -> dict[str | None, UsageCriteria]:
    """Return the criteria of each column, and under None those of the model, which its columns inherit."""
    own = column_settings(settings, columns)
    inherited = {key: value for key, value in settings.usage.items() if key != "keep"}
    return {
        None: _criteria(settings.usage, arguments),
        **dict.fromkeys(columns, _criteria(inherited, arguments)),
        **{name: _criteria({**inherited, **written}, arguments) for name, written in own.items()},
    }


def column_settings(settings: NodeSettings, columns: Sequence[str]) -> dict[str, Mapping[str, Any]]:
    """Return the usage settings by stored column. The project's YAML may have columns that the table lacks."""
    found = ((find_name(name, columns), column.usage) for name, column in settings.columns.items())
    return {name: usage for name, usage in found if name and usage}


def is_window_overruled(settings: NodeSettings, arguments: UsageArguments) -> bool:
    written = (settings.usage, *(column.usage for column in settings.columns.values()))
    return bool(_WINDOW & arguments.model_fields_set) and any(_WINDOW.intersection(usage) for usage in written)


def _criteria(written: Mapping[str, Any], arguments: UsageArguments) -> UsageCriteria:
    given = arguments.model_fields_set

    def value(name: str, is_given: bool) -> Any:
        return written[name] if name in written and not is_given else getattr(arguments, name)

    # A number from the arguments means nothing in a unit from the settings, so the window is taken as a whole.
    has_window = bool(_WINDOW & given)
    length = window_length(value("num_units", has_window), value("time_unit", has_window))
    return UsageCriteria(length, value("threshold", "threshold" in given), written.get("keep"))
