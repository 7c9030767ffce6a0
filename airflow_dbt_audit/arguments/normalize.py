"""Read a comparison's ``normalize`` and ``timezones``."""

from typing import Any
from zoneinfo import available_timezones

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError

EVERY_COLUMN = "*"
TEXT_RULES = {
    "trim": "spaces at its ends ignored",
    "casefold": "letter case ignored",
    "empty_as_null": "'' read as NULL",
}


def read_text_rules(argument: str, value: Any) -> dict[str, tuple[str, ...]]:
    """Read a list of rules for each column."""
    listed = {name: arguments.names(argument, rules) for name, rules in arguments.mapping(argument, value).items()}
    return {
        name: tuple(arguments.choice(f"Each word in {argument}[{name!r}]", rule, tuple(TEXT_RULES)) for rule in rules)
        for name, rules in listed.items()
        if rules
    }


def read_zones(argument: str, value: Any) -> dict[str, str]:
    """Read a zone for each column, and spell it as the tz database does."""
    return {name: _zone(f"{argument}[{name!r}]", zone) for name, zone in arguments.mapping(argument, value).items()}


def _zone(argument: str, value: Any) -> str:
    # Postgres takes a name such as CET for a fixed offset, where other warehouses observe daylight saving.
    # https://www.postgresql.org/docs/current/datatype-datetime.html#DATATYPE-TIMEZONES
    zones = {zone.lower(): zone for zone in ("UTC", *available_timezones()) if "/" in zone or zone == "UTC"}
    name = arguments.text(argument, value).strip()
    if zone := zones.get(name.lower().replace(" ", "_")):
        return zone
    raise InputError(
        f"{argument} must be UTC or a place such as Europe/Paris, not {name!r}.{nearest(name, zones.values())}"
    )
