"""These are the arguments of ``store_result`` and ``overview``."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from airflow_dbt_audit.arguments.base import Arguments, Label, Text, read_by
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.errors import InputError


def _count_or_age(argument: str, value: Any) -> int | timedelta:
    if not isinstance(value, timedelta):
        return arguments.whole_number(argument, value, minimum=1)
    if value <= timedelta(0):
        raise InputError(f"{argument} must be a number of results, or a timedelta above zero, not {value!r}.")
    return arguments.duration(argument, value)


def _web_address(argument: str, value: Any) -> str:
    address = arguments.text(argument, value).strip()
    if not address.lower().startswith(("http://", "https://")) or "@" in urlsplit(address).netloc:
        raise InputError(f"{argument} must be an address without a login, such as https://airflow.example.com.")
    return address.rstrip("/")


_Time = Annotated[datetime | str | None, read_by(arguments.instant)]


class ResultsTableArguments(Arguments):
    """Every task and command takes these arguments, which say where its result is remembered."""

    results_table: Text = None
    """The result is added to this table, without values of rows. The table is created if it does not exist."""

    keep_results: Annotated[int | timedelta | None, read_by(_count_or_age)] = None
    """The table keeps so many runs of this check. In Python, a ``timedelta`` gives their greatest age instead. By
    default it keeps all."""

    @model_validator(mode="after")
    def _has_table(self) -> Self:
        if self.keep_results is not None and self.results_table is None:
            raise InputError("keep_results prunes a results_table. Name that table too.")
        return self


class NamedCheckArguments(ResultsTableArguments):
    """Outside Airflow no task names the check, and so a command takes that name too."""

    task_id: Label = None
    """The result is stored as this task's. Outside Airflow, that tells apart two checks of one kind on one subject."""

    @model_validator(mode="after")
    def _names_a_stored_check(self) -> Self:
        if self.task_id is not None and self.results_table is None:
            raise InputError("task_id names a check in a results_table. Name that table too.")
        return self


class StoreArguments(NamedCheckArguments):
    """These arguments say where a result is stored, and which run of which check it comes from."""

    results_table: Annotated[str, read_by(arguments.text)]
    """The result is added to this table, without values of rows. The table is created if it does not exist."""

    dag_id: Label = None
    """It names the DAG, or outside Airflow any group of checks."""

    run_id: Label = None
    """It names the run. A result replaces the one that an earlier try of the same check left under this name."""

    map_index: Annotated[int, read_by(arguments.whole_number, minimum=-1)] = -1
    """It is the index of a mapped task."""

    checked_at: _Time = None
    """It is the time of the check. By default it is now."""


class OverviewArguments(Arguments):
    """These arguments say which stored results the overview shows."""

    results_table: Annotated[str, read_by(arguments.text)]
    """The checks stored their results in this table."""

    days: Annotated[int, read_by(arguments.whole_number, minimum=1, maximum=3650)] = 90
    """The overview looks back so many days."""

    as_of: _Time = None
    """The overview shows how things stood at this time. By default it is now."""

    airflow_url: Annotated[str | None, read_by(_web_address)] = None
    """A run whose report is not in the file then leads to its report in the Airflow at this address."""
