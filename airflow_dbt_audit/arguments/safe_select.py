"""The arguments that only the safe select has, read once for both the DAG's parsing and the run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError

DEFAULTS = {
    "default_varchar": "__MISSING__",
    "default_numeric": 0,
    "default_date": "1900-01-01",
    "default_boolean": False,
}


@dataclass(frozen=True)
class Request:
    """Checked arguments. Names are still as the user typed them."""

    table_name: str
    alias: str | None
    used_columns: tuple[str, ...]
    required_columns: tuple[str, ...]
    renames: Mapping[str, str]
    #: All four, by var name.
    defaults: Mapping[str, Any]
    column_defaults: Mapping[str, Any]
    allow_missing_table: bool


def read_request(**given: Any) -> Request:
    """Check and convert the arguments."""
    return Request(**{name: _READERS[name](name, value) for name, value in given.items()})


def check_safe_select_arguments(known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
    """Refuse what is sure to be wrong, without any I/O."""
    for name in known.keys() & _READERS.keys():
        _READERS[name](name, known[name])
    if "table_name" in known:
        check_reference(known["table_name"], has_manifest=known.get("manifest") is not None or "manifest" in pending)


def _used_columns(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} must name at least one column.")
    return names


def read_renames(argument: str, value: Any) -> dict[str, str]:
    """New names by old ones."""
    renames = arguments.mapping(argument, value)
    return {old: arguments.text(f"Each value of {argument}", new) for old, new in renames.items()}


def _values(argument: str, value: Any) -> dict[str, Any]:
    values = arguments.mapping(argument, value)
    for default in values.values():
        if not isinstance(default, str | int | float | Decimal | date | time | UUID | None):
            raise InputError(f"A default must be text, a number, a date, true, false or none, not {default!r}.")
    return values


def _defaults(argument: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.strip().lower() == "null":
        return dict.fromkeys(DEFAULTS)
    if isinstance(value, str):
        raise InputError(f"{argument} must be a dictionary or the word 'null', not {value!r}.")
    given = _values(argument, value)
    return DEFAULTS | {arguments.choice(f"Each key of {argument}", name, DEFAULTS): given[name] for name in given}


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "table_name": arguments.text,
    "alias": lambda argument, value: None if value in (None, "") else arguments.text(argument, value).strip(),
    "used_columns": _used_columns,
    "required_columns": arguments.names,
    "renames": read_renames,
    "defaults": _defaults,
    "column_defaults": _values,
    "allow_missing_table": arguments.flag,
}
