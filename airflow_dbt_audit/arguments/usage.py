"""The arguments of the usage jobs, read and checked without I/O."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.usage_log import Period

ALL = "all"
DEFAULT_MAX_LOG_LAG = timedelta(days=1)
_UNITS = {unit: timedelta(**{f"{unit}s": 1}) for unit in ("day", "hour", "minute", "second")}
_LONGEST_WINDOW = timedelta(days=3660)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of ``check_usage``, each in one form."""

    num_units: int
    time_unit: str
    models: tuple[str, ...]
    threshold: int
    #: The columns asked for each model, where None is all of them; or ``ALL`` for every model.
    columns: Mapping[str, tuple[str, ...] | None] | str
    as_of: datetime
    log_table: str | None
    manifest: Any
    profile_table: str | None
    fail_on: str
    fail_on_unknown: bool
    #: None leaves a column that only a ``*`` reads unknown.
    count_star: bool | None
    direct_only: bool
    #: None for dbt's own comment. The empty pattern counts dbt's queries.
    query_comment_pattern: re.Pattern[str] | None
    query_tag_pattern: re.Pattern[str] | None
    exclude_users: tuple[str, ...]
    max_log_lag: timedelta
    projects: tuple[str, ...]
    regions: tuple[str, ...]
    projects_complete: bool
    #: Texts, or paths that can be opened.
    log_files: tuple[Any, ...]

    @property
    def length(self) -> timedelta:
        return self.num_units * _UNITS[self.time_unit]

    @property
    def start(self) -> datetime:
        return self.as_of - self.length

    @property
    def window(self) -> Period:
        return Period(self.start, self.as_of)


def read_options(given: Mapping[str, Any]) -> Options:
    """All the arguments of ``check_usage``."""
    check_arguments(given)
    return Options(**_read(given))


def check_arguments(known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
    """Refuse what is already sure to be wrong, for ``check_usage`` and ``snapshot_query_log`` alike."""
    values = _read(known)
    if "num_units" not in known and "num_units" not in pending:
        return
    if {"num_units", "time_unit"} <= values.keys() and values["num_units"] > _LONGEST_WINDOW / _UNITS[
        values["time_unit"]
    ]:
        raise InputError(f"The window is longer than {_LONGEST_WINDOW.days:,} days. Check num_units and time_unit.")

    def given(name: str) -> bool:
        return name in pending or bool(values.get(name))

    named = [*values.get("models", ()), *(() if values.get("columns") == ALL else values.get("columns", ()))]
    for name in named:
        check_reference(name, has_manifest=given("manifest"))
    if not (named or given("models") or given("manifest") or "columns" in pending):
        raise InputError("Say which models to check: give models, or a manifest to check all of the project's.")
    if values.get("fail_on") == "columns" and not given("columns"):
        raise InputError('A check of columns needs columns: {model: [names]}, or "all".')
    if values.get("log_table") and (values.get("projects") or values.get("regions")):
        raise InputError("projects and regions choose among BigQuery's own logs, so they do not go with log_table.")
    if values.get("log_table") and values.get("log_files"):
        raise InputError("Give either log_table or log_files, not both.")


def _read(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: read(name, given[name]) for name, read in _READERS.items() if name in given}


def _time_unit(argument: str, value: Any) -> str:
    singular = str(value).strip().lower().removesuffix("s")
    return arguments.choice(argument, singular if singular in _UNITS else value, _UNITS)


def _models(argument: str, value: Any) -> tuple[str, ...]:
    names = arguments.names(argument, value)
    if value is not None and not names:
        raise InputError(f"{argument} is empty, so nothing would be checked. Leave it out to check a whole manifest.")
    return names


def _is_all(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == ALL


def _columns(argument: str, value: Any) -> Mapping[str, tuple[str, ...] | None] | str:
    if _is_all(value):
        return ALL
    if not isinstance(value, Mapping | None):
        raise InputError(f'{argument} must be {{model: [names]}} or "all", not {value!r}.')
    by_model = arguments.mapping(argument, value)
    wanted = {model: None if _is_all(names) else arguments.names(argument, names) for model, names in by_model.items()}
    if empty := [model for model, names in wanted.items() if names == ()]:
        raise InputError(f'{argument} names no column of {empty[0]!r}. List some, or write "all".')
    return wanted


def _as_of(argument: str, value: Any) -> datetime:
    moment = datetime.now(UTC) if value is None else arguments.instant(argument, value)
    if not 1990 <= moment.year <= 9000:
        raise InputError(f"{argument} is in the year {moment.year}, which no query log reaches.")
    # Airflow's pendulum times do arithmetic in their own way.
    return datetime.combine(moment.date(), moment.time(), UTC)


def _pattern(argument: str, value: Any) -> re.Pattern[str]:
    if not isinstance(value, str | re.Pattern):
        raise InputError(f"{argument} must be a regular expression, not {value!r}.")
    if isinstance(value, str) and re.search(r"\[:[a-z]+:\]", value):
        raise InputError(rf"{argument} is a Python regular expression: write \s, \d or \w for a [[:class:]].")
    try:
        pattern = re.compile(value)
    except re.error as error:
        raise InputError(f"{argument} is not a regular expression: {error}.") from None
    if pattern.pattern and all(pattern.search(text) for text in ("", "select 1")):
        raise InputError(f"{argument} {pattern.pattern!r} matches any text, so every model would look unused.")
    return pattern


def _trimmed_names(argument: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in arguments.names(argument, value)))


def _regions(argument: str, value: Any) -> tuple[str, ...]:
    regions = tuple(name.lower().removeprefix("region-") for name in _trimmed_names(argument, value))
    if odd := [region for region in regions if not re.fullmatch(r"[a-z][a-z0-9-]*", region)]:
        raise InputError(f"{argument} takes names such as US or europe-west1, not {odd[0]!r}.")
    return regions


def _paths(argument: str, value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    paths = value if isinstance(value, list | tuple) and value else [value]
    return tuple(path if hasattr(path, "glob") else arguments.text(argument, path).strip() for path in paths)


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "num_units": partial(arguments.whole_number, minimum=1),
    "time_unit": _time_unit,
    "models": _models,
    "threshold": partial(arguments.whole_number, minimum=1),
    "columns": _columns,
    "as_of": _as_of,
    "log_table": arguments.optional(arguments.text),
    "manifest": lambda _, value: value,
    "profile_table": arguments.optional(arguments.text),
    "fail_on": partial(arguments.choice, allowed=("any", "models", "columns", "never")),
    "fail_on_unknown": arguments.flag,
    "count_star": arguments.optional(arguments.flag),
    "direct_only": arguments.flag,
    "query_comment_pattern": arguments.optional(_pattern),
    "query_tag_pattern": arguments.optional(_pattern),
    "exclude_users": _trimmed_names,
    "max_log_lag": arguments.duration,
    "projects": _trimmed_names,
    "regions": _regions,
    "projects_complete": arguments.flag,
    "log_files": _paths,
}
