"""``expect`` names the columns or rows in which the sides are meant to differ."""

from typing import Any

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError

_KEYS = ("columns", "where")


def read_expect(argument: str, value: Any) -> dict[str, Any] | None:
    """Return a dictionary with ``columns``, a tuple of names, or ``where``, or both. An empty one expects nothing."""
    given = {key: item for key, item in arguments.mapping(argument, value).items() if item is not None}
    if unknown := [key for key in given if key not in _KEYS]:
        raise InputError(f"{argument} takes columns and where, but not {unknown[0]!r}.{nearest(unknown[0], _KEYS)}")
    if "where" in given:
        given["where"] = arguments.sql(f"{argument}['where']", given["where"])
    if "columns" in given:
        given["columns"] = arguments.names(f"{argument}['columns']", given["columns"])
        # Without the key, every column would be expected to differ, which is the opposite of naming none.
        if not given["columns"]:
            return None
    return given or None
