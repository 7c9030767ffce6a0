"""These are the arguments of the safe select."""

from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from airflow_dbt_audit.arguments.base import Flag, read_by
from airflow_dbt_audit.arguments.drift import (
    Duration,
    ManifestPath,
    OptionalNames,
    ProfileName,
    ProfileTableArguments,
    Renames,
)
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.errors import InputError

DEFAULTS = {
    "default_varchar": "__MISSING__",
    "default_numeric": 0,
    "default_date": "1900-01-01",
    "default_boolean": False,
}


def _used_columns(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} must name at least one column.")
    return names


def _alias(argument: str, value: Any) -> str | None:
    return None if value == "" else arguments.text(argument, value).strip()


def _values(argument: str, value: Any) -> dict[str, Any]:
    values = arguments.mapping(argument, value)
    for default in values.values():
        if not isinstance(default, str | int | float | Decimal | date | time | UUID | None):
            raise InputError(f"A default must be text, a number, a date, true, false or none, not {default!r}.")
    return values


def _defaults(argument: str, value: Any) -> str | dict[str, Any]:
    if not isinstance(value, str):
        given = _values(argument, value)
        return {arguments.choice(f"Each key of {argument}", name, DEFAULTS): given[name] for name in given}
    if value.strip().lower() != "null":
        raise InputError(f"{argument} must be a dictionary or the word 'null', not {value!r}.")
    return "null"


class SafeSelectArguments(ProfileTableArguments):
    """These are the arguments of ``safe_select``."""

    table_name: Annotated[str, read_by(arguments.text)]
    """The columns come from this profiled table. Add its schema, or its database too, if its name is ambiguous."""
    used_columns: Annotated[Sequence[str], read_by(_used_columns)]
    """These columns are selected, in this order."""
    alias: Annotated[str | None, read_by(_alias)] = None
    """Your FROM clause calls the table by this name. Without it, the columns are not qualified."""
    base_profile: ProfileName = "base"
    """This schema profile holds the accepted schemas, which give the defaults their types."""
    current_profile: ProfileName = "current"
    """This is the name of the latest schema profile, which tells what is there."""
    required_columns: OptionalNames = None
    """These columns get no default: it is an error if one is missing."""
    renames: Renames = None
    """With ``{"name": "full_name"}``, a missing column is read from the one that took its place."""
    defaults: Annotated[Mapping[str, Any] | str | None, read_by(_defaults)] = None
    """These are the values for default_varchar, default_numeric, default_date and default_boolean, which otherwise are
    ``'__MISSING__'``, 0, 1900-01-01 and false. The word "null" gives a typed NULL for every missing column."""
    column_defaults: Annotated[Mapping[str, Any] | None, read_by(_values)] = None
    """Each column here has a default of its own, which is a value and never SQL. It overrides ``defaults``."""
    max_profile_age: Duration = None
    """An older current profile is an error. Give a timedelta or seconds."""
    allow_missing_table: Flag = False
    """A missing table gives a typed query with no rows, in place of an error."""
    manifest: ManifestPath = None
    """This is the path of dbt's manifest.json, with which ``table_name`` may be a ``source()`` or ``ref()`` call."""

    @property
    def category_defaults(self) -> dict[str, Any]:
        """Return all four defaults, by the names of their dbt vars."""
        return dict.fromkeys(DEFAULTS) if isinstance(self.defaults, str) else {**DEFAULTS, **(self.defaults or {})}
