"""These are the arguments of the jobs that take, check, accept and list schema profiles."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Annotated, Any, Self

from pydantic import SkipValidation, model_validator

from airflow_dbt_audit.arguments.base import PENDING, Arguments, Flag, read_by
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.change_kinds import CHANGE_KINDS, SEVERITIES
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError

#: A table that is missing from a profile has one row under the profile's name with this ending.
MISSING_SUFFIX = ":missing"


def _trimmed(argument: str, value: Any) -> str:
    return arguments.text(argument, value).strip()


def _profile_name(argument: str, value: Any) -> str:
    if (name := _trimmed(argument, value)).endswith(MISSING_SUFFIX):
        raise InputError(f"{argument} must not end in {MISSING_SUFFIX!r}, which marks missing tables.")
    return name


def _selection(argument: str, value: Any) -> tuple[str, ...]:
    # Taken as "all", a list that a template left empty would accept or check what nobody asked for.
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} is empty. Name at least one, or leave the argument out.")
    return names


def _severities(argument: str, value: Any) -> dict[str, str]:
    return {
        arguments.choice(f"Each key of {argument}", change, CHANGE_KINDS): arguments.choice(
            f"{argument}[{change!r}]", severity, SEVERITIES
        )
        for change, severity in arguments.mapping(argument, value).items()
    }


def _renames(argument: str, value: Any) -> dict[str, str]:
    renames = arguments.mapping(argument, value)
    return {old: arguments.text(f"Each value of {argument}", new) for old, new in renames.items()}


def _value_sets(argument: str, value: Any) -> dict[str, tuple[str, ...]]:
    tables = arguments.mapping(argument, value).items()
    return {table: arguments.names(f"{argument}[{table!r}]", columns) for table, columns in tables}


ProfileName = Annotated[str, read_by(_profile_name)]
OptionalNames = Annotated[Sequence[str] | None, read_by(arguments.names)]
Renames = Annotated[Mapping[str, str] | None, read_by(_renames)]
Duration = Annotated[timedelta | float | None, read_by(arguments.duration)]
ManifestPath = SkipValidation[str | PathLike[str] | None]
_Selection = Annotated[Sequence[str] | None, read_by(_selection)]
_Threshold = Annotated[str, read_by(arguments.choice, allowed=(*SEVERITIES, "never"))]


def as_timedelta(duration: timedelta | float | None) -> timedelta | None:
    """Return the value of a ``Duration`` field under its one type."""
    return timedelta(seconds=duration) if isinstance(duration, int | float) else duration


class ProfileTableArguments(Arguments):
    """All these jobs take ``profile_table``. Each rule here holds for the jobs that have the arguments in it."""

    profile_table: Annotated[str, read_by(_trimmed)]
    """This table holds the schema profiles. The first one creates it, with its schema."""

    @model_validator(mode="after")
    def _references_have_a_manifest(self) -> Self:
        known = {name: value for name, value in self if value and value is not PENDING}
        tables = [text for name in ("tables", "exclude_tables", "value_sets") for text in known.get(name, ())]
        for text in (*tables, known.get("table_name", "")):
            check_reference(text, has_manifest=getattr(self, "manifest", None) is not None)
        return self

    @model_validator(mode="after")
    def _profiles_differ(self) -> Self:
        values = dict(self)
        name = values.get("current_profile", PENDING)
        if name is not PENDING and name == values["base_profile"] and not values.get("live"):
            raise InputError(f"base_profile and current_profile are both {name!r}. Name two schema profiles.")
        return self


class ProfileArguments(ProfileTableArguments):
    """These are the arguments of ``take_profile``."""

    tables: _Selection = None
    """These tables are profiled. Give names, patterns such as ``raw.sf_*``, or ``source()`` and ``ref()`` calls.
    Give this, ``schemas`` or ``manifest``."""
    schemas: _Selection = None
    """All tables of these schemas are profiled. Give ``schema`` or ``database.schema``, in place of ``tables``."""
    exclude_tables: OptionalNames = None
    """Tables with these names or patterns are left out."""
    profile_name: ProfileName = "current"
    """The schema profile is stored under this name. A base is never written over; accept its drift instead."""
    base_profile: ProfileName = "base"
    """This schema profile holds the accepted schemas."""
    auto_baseline: Flag = True
    """A table that the base lacks is entered there too, so that it is checked from now on."""
    null_rates: Annotated[bool | None, read_by(arguments.flag)] = None
    """NULLs are counted too, with one scan of each table, to find columns that are NULL in all or in new rows. By
    default, they are counted wherever rows are."""
    row_counts: Flag = False
    """Rows are counted too, to find tables that were emptied, have shrunk, or have stopped growing. So are NULLs, which
    reads every column, unless ``null_rates`` is false."""
    json_keys: Flag = False
    """The keys and value types of JSON columns are stored too, from a sample of their documents."""
    value_sets: Annotated[Mapping[str, Sequence[str]] | None, read_by(_value_sets)] = None
    """With ``{"raw.orders": ["status"]}``, the values of these columns are stored, so that a new one is reported."""
    mask_columns: OptionalNames = None
    """No value or JSON key of these columns is stored or shown, nor of those that the manifest masks."""
    manifest: ManifestPath = None
    """This is the path of dbt's manifest.json. Without ``tables`` or ``schemas``, all its sources are profiled."""

    @model_validator(mode="after")
    def _says_what_to_profile(self) -> Self:
        if self.tables and self.schemas and PENDING not in (self.tables, self.schemas):
            raise InputError(
                "Give tables or schemas, not both. A pattern such as raw.* in tables covers a whole schema."
            )
        if not (self.tables or self.schemas) and self.manifest is None:
            raise InputError(
                "Say what to profile: give tables, schemas, or a manifest for all of a dbt project's sources."
            )
        return self


class DriftArguments(ProfileTableArguments):
    """These are the arguments of ``detect_drift``."""

    tables: _Selection = None
    """Only these tables are checked, in place of all that are profiled. Give names, patterns, or ``source()``
    and ``ref()`` calls."""
    exclude_tables: OptionalNames = None
    """Tables with these names or patterns are left out."""
    base_profile: ProfileName = "base"
    """This schema profile holds the accepted schemas."""
    current_profile: ProfileName = "current"
    """This is the name of the latest schema profile. It is an error if there is none."""
    fail_on: _Threshold = "breaking"
    """A change of at least this severity fails the check: breaking, warning or info. With never, none does."""
    severities: Annotated[Mapping[str, str] | None, read_by(_severities)] = None
    """These severities replace the usual ones, as in ``{"column_added": "warning"}``."""
    max_profile_age: Duration = None
    """An older schema profile is an error. Give a timedelta or seconds. Otherwise, one that is over a day old gives
    way to the live catalog."""
    live: Flag = False
    """The check reads the catalog itself in place of the current schema profile. It sees new tables only where
    ``tables`` covers them."""
    manifest: ManifestPath = None
    """This is the path of dbt's manifest.json. With it, each change lists the models and exposures that it reaches,
    and a default that a model gets in place of a column is reported."""
    usage: SkipValidation[Mapping[str, Any] | None] = None
    """This is a result of ``check_usage``. With ``manifest``, it tells how many people read those models."""

    @model_validator(mode="after")
    def _usage_has_a_manifest(self) -> Self:
        if self.usage is not None and self.usage is not PENDING and self.manifest is None:
            raise InputError("usage needs manifest, which tells the models that a change reaches.")
        return self


class AcceptArguments(ProfileTableArguments):
    """These are the arguments of ``accept_profile``."""

    tables: _Selection = None
    """Only the changes to these tables are accepted, in place of all. Give names, patterns, or ``source()``
    and ``ref()`` calls."""
    exclude_tables: OptionalNames = None
    """Tables with these names or patterns are left out."""
    columns: _Selection = None
    """Only the changes to these columns are accepted, in place of all."""
    renames: Renames = None
    """With ``{"raw.customers.name": "full_name"}``, safe selects read the new column for the old one."""
    fingerprint: Annotated[str | None, read_by(_trimmed)] = None
    """Only the drift with this fingerprint is accepted, and nothing is if harmful drift has come since."""
    base_profile: ProfileName = "base"
    """This schema profile holds the accepted schemas."""
    current_profile: ProfileName = "current"
    """This is the name of the latest schema profile. It is an error if there is none."""
    manifest: ManifestPath = None
    """This is the path of dbt's manifest.json, which resolves ``source()`` and ``ref()``."""


class HistoryArguments(ProfileTableArguments):
    """These are the arguments of ``profile_history``."""

    tables: _Selection = None
    """Only these tables are listed, in place of all that are profiled. Give names, patterns, or ``source()``
    and ``ref()`` calls."""
    columns: _Selection = None
    """Only these columns are listed, in place of all."""
    base_profile: ProfileName = "base"
    """This schema profile holds the accepted schemas."""
    current_profile: ProfileName = "current"
    """This is the name of the latest schema profile. It is an error if there is none."""
    manifest: ManifestPath = None
    """This is the path of dbt's manifest.json, which resolves ``source()`` and ``ref()``."""


class AlertArguments(ProfileTableArguments):
    """These are the arguments of ``pending_alert``, which the drift check and the drift sensor pass on."""

    alert_key: Annotated[str, read_by(_trimmed)]
    """Announcements are remembered under this name."""
    notify_on: _Threshold = "warning"
    """Notifiers hear of changes of at least this severity: breaking, warning or info. With never, they hear of none."""
    remind_after: Duration = None
    """Unchanged drift is announced again after this time. Give a timedelta or seconds. By default it never is."""
