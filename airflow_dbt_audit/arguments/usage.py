"""The arguments of ``check_usage`` and ``snapshot_query_log``."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import model_validator

from airflow_dbt_audit.arguments.base import PENDING, Arguments, Flag, Text, read_by
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError

ALL = "all"
_UNITS = {unit: timedelta(**{f"{unit}s": 1}) for unit in ("day", "hour", "minute", "second")}
_LONGEST_WINDOW = timedelta(days=3660)
_RATES = ("build_hour", "credit", "tib_billed", "gib_month")


def window_length(num_units: int, time_unit: str) -> timedelta:
    if num_units > _LONGEST_WINDOW / _UNITS[time_unit]:
        raise InputError(f"The window is longer than {_LONGEST_WINDOW.days:,} days. Check num_units and time_unit.")
    return num_units * _UNITS[time_unit]


def _time_unit(argument: str, value: Any) -> str:
    singular = str(value).strip().lower().removesuffix("s")
    return arguments.choice(argument, singular if singular in _UNITS else value, _UNITS)


def _models(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} is empty, so nothing would be checked. Leave it out to check a whole manifest.")
    return names


def _is_all(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == ALL


def _columns(argument: str, value: Any) -> Mapping[str, Sequence[str]] | str:
    if _is_all(value):
        return ALL
    if not isinstance(value, Mapping):
        raise InputError(f'{argument} must be {{model: [names]}} or "all", not {value!r}.')
    by_model = arguments.mapping(argument, value)
    wanted = {model: ALL if _is_all(names) else arguments.names(argument, names) for model, names in by_model.items()}
    if empty := [model for model, names in wanted.items() if not names]:
        raise InputError(f'{argument} names no column of {empty[0]!r}. List some, or write "all".')
    return wanted


def _as_of(argument: str, value: Any) -> datetime:
    moment = arguments.instant(argument, value)
    if not 1990 <= moment.year <= 9000:
        raise InputError(f"{argument} is in the year {moment.year}, which no query log reaches.")
    # Airflow's pendulum times do arithmetic in their own way.
    return datetime.combine(moment.date(), moment.time(), UTC)


def _pattern(argument: str, value: Any) -> str | re.Pattern[str]:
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
    return value


def _compiled(pattern: str | re.Pattern[str] | None) -> re.Pattern[str] | None:
    compiled = re.compile(pattern or "")
    return compiled if compiled.pattern else None


def _trimmed_names(argument: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in arguments.names(argument, value)))


def _regions(argument: str, value: Any) -> tuple[str, ...]:
    regions = tuple(name.lower() for name in _trimmed_names(argument, value))
    if odd := [region for region in regions if not re.fullmatch(r"[a-z][a-z0-9-]*", region)]:
        raise InputError(f"{argument} takes names such as US or europe-west1, not {odd[0]!r}.")
    return regions


def _paths(argument: str, value: Any) -> tuple[Any, ...]:
    paths = value if isinstance(value, list | tuple) and value else [value]
    return tuple(path if hasattr(path, "glob") else arguments.text(argument, path).strip() for path in paths)


def _rates(argument: str, value: Any) -> dict[str, float]:
    return {
        arguments.choice(f"A key of {argument}", name, _RATES): arguments.number(f"{argument}.{name}", rate)
        for name, rate in arguments.mapping(argument, value).items()
    }


class UsageArguments(Arguments):
    """The arguments of ``check_usage``."""

    num_units: Annotated[int, read_by(arguments.whole_number, minimum=1)] = 30
    """The window is this many time units long, and at most 3,660 days. Unless you give this or time_unit, a model or
    column may have a window of its own in meta.audit."""
    time_unit: Annotated[str, read_by(_time_unit)] = "day"
    """The unit is day, hour, minute or second."""
    models: Annotated[Sequence[str] | None, read_by(_models)] = None
    """Check these relations, patterns such as mart.*, or ref() calls. The default is the keys of columns, or else
    the manifest's models."""
    threshold: Annotated[int, read_by(arguments.whole_number, minimum=1)] = 1
    """It takes this many of people's queries to be used. Unless you give it, meta.audit may."""
    columns: Annotated[Mapping[str, str | Sequence[str]] | str | None, read_by(_columns)] = None
    """Check these columns, given as {model: [names]}, {model: "all"} or "all". Their models are checked too.
    By default only those are checked that have a window or threshold in meta.audit."""
    as_of: Annotated[datetime | date | str | None, read_by(_as_of)] = None
    """The window ends at this time. The default is now, and a time without a zone is in UTC."""
    log_table: Text = None
    """Read this table, which has query_text and start_time or holds log snapshots. The default is the warehouse's
    own log."""
    manifest: Any = None
    """The path of dbt's manifest.json makes ref() work, and adds the list of what is safe to retire. Models
    that are not built are left out, with a warning."""
    profile_table: Text = None
    """The history in this table of schema profiles also tells how old a model is."""
    fail_on: Annotated[str, read_by(arguments.choice, allowed=("any", "models", "columns", "never"))] = "any"
    """Choose whose verdicts fail the check: any, models, columns or never."""
    fail_on_unknown: Flag = False
    """Let the verdict unknown fail the check, as unused does."""
    count_star: Annotated[bool | None, read_by(arguments.flag)] = None
    """Say whether a column that only a * brings in counts as read. By default it is unknown."""
    direct_only: Flag = False
    """Count only people's own queries. Only ``keep`` then makes anything needed, and unused may not mean that it
    can go."""
    query_comment_pattern: Annotated[str | re.Pattern[str] | None, read_by(_pattern)] = None
    """This regular expression finds dbt's queries by their text, in place of dbt's JSON comment. The empty one counts
    dbt's queries as people's."""
    query_tag_pattern: Annotated[str | re.Pattern[str] | None, read_by(_pattern)] = None
    """Queries do not count if their query tag, or a BigQuery label, matches this regular expression."""
    exclude_users: Annotated[Sequence[str] | None, read_by(_trimmed_names)] = None
    """The queries of these users or roles, such as dbt's, do not count."""
    max_log_lag: Annotated[timedelta | float, read_by(arguments.duration)] = timedelta(days=1)
    """The log may end this long before as_of. Give a timedelta or seconds."""
    projects: Annotated[Sequence[str] | None, read_by(_trimmed_names)] = None
    """On BigQuery, search the jobs of these projects. The default is the connection's and the models'."""
    regions: Annotated[Sequence[str] | None, read_by(_regions)] = None
    """On BigQuery, search these regions besides those of the models."""
    projects_complete: Flag = False
    """On BigQuery, this says that no project but those searched reads the models."""
    log_files: Annotated[Any, read_by(_paths)] = None
    """On Postgres, read the server's csvlog or jsonlog in place of log_table. Give files, folders or globs, local or
    in object storage."""
    ignore_scans: Annotated[str, read_by(arguments.choice, allowed=("sure", "likely", "none"))] = "sure"
    """Choose which of Metabase's background scans are no reads. With sure, one that could come from a guest's
    question or a filter's dropdown makes a model unknown. With likely it does not, and with none every scan is a
    read."""
    run_results: Annotated[Any, read_by(_paths)] = None
    """One or more of dbt's run_results.json tell how long a build takes, where the log does not. The default is the
    one beside the manifest."""
    rates: Annotated[Mapping[str, float] | None, read_by(_rates)] = None
    """These are your prices, in any one currency, for a build_hour, a credit, a tib_billed or a gib_month of storage.
    They give each model that is safe to retire a cost."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if PENDING not in (self.num_units, self.time_unit):
            window_length(self.num_units, self.time_unit)
        if (self.run_results or self.rates) and not self.manifest:
            raise InputError("run_results and rates need manifest, which tells the models that are safe to retire.")
        for name in self.named_models:
            check_reference(name, has_manifest=bool(self.manifest))
        if not (self.named_models or self.models or self.manifest or self.columns is PENDING):
            raise InputError("Say which models to check: give models, or a manifest to check all of the project's.")
        if self.fail_on == "columns" and not self.columns:
            raise InputError('A check of columns needs columns: {model: [names]}, or "all".')
        has_table = isinstance(self.log_table, str)
        if has_table and any(names and names is not PENDING for names in (self.projects, self.regions)):
            raise InputError("projects and regions choose among built-in logs, so they do not go with log_table.")
        if has_table and isinstance(self.log_files, tuple):
            raise InputError("Give either log_table or log_files, not both.")
        return self

    @property
    def columns_by_model(self) -> Mapping[str, Sequence[str]]:
        """Return the columns that were asked for by model, where ``ALL`` stands for all of a model's."""
        return self.columns if isinstance(self.columns, Mapping) else {}

    @property
    def named_models(self) -> list[str]:
        """Return the names in ``models`` and the keys of ``columns``."""
        return [*(self.models if isinstance(self.models, tuple) else ()), *self.columns_by_model]

    @cached_property
    def end(self) -> datetime:
        """Return the end of the window, which stays the same for the whole check."""
        return self.as_of if isinstance(self.as_of, datetime) else datetime.now(UTC)

    @property
    def length(self) -> timedelta:
        return window_length(self.num_units, self.time_unit)

    def with_length(self, length: timedelta) -> Self:
        """Return the same arguments for another window with the same end."""
        return self.model_copy(
            update={"as_of": self.end, "num_units": length // _UNITS["second"], "time_unit": "second"}
        )

    @property
    def start(self) -> datetime:
        return self.end - self.length

    @property
    def lag(self) -> timedelta:
        return arguments.duration("max_log_lag", self.max_log_lag)

    @cached_property
    def comment_pattern(self) -> re.Pattern[str] | None:
        """Return the user's own pattern for dbt's queries, unless it is absent or empty."""
        return _compiled(self.query_comment_pattern)

    @cached_property
    def tag_pattern(self) -> re.Pattern[str] | None:
        return _compiled(self.query_tag_pattern)

    @property
    def counts_dbt(self) -> bool:
        """Tell whether dbt's queries count as people's, which the empty pattern asks for."""
        return self.query_comment_pattern is not None and self.comment_pattern is None

    def excludes(self, user: str | None) -> bool:
        return bool(user) and str(user).lower() in map(str.lower, self.exclude_users or ())


class LogSnapshotArguments(Arguments):
    """The arguments of ``snapshot_query_log``."""

    log_table: Annotated[str, read_by(arguments.text)]
    """Add the snapshot to this table, which is created with its schema on first use. Give check_usage the same name."""
