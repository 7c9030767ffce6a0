"""Run a command's job, and put its result where the flags say."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, TextIO

from airflow_dbt_audit import history
from airflow_dbt_audit.cli.commands import FULL_NAMES, Command
from airflow_dbt_audit.cli.connections import Connections
from airflow_dbt_audit.cli.manifests import ProjectManifests, from_model, from_state
from airflow_dbt_audit.cli.output import write
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import error_text
from airflow_dbt_audit.jobs import STORE, with_paths
from airflow_dbt_audit.reports import render
from airflow_dbt_audit.reports.files import write_report
from airflow_dbt_audit.results.base import Result

log = logging.getLogger(__name__)


def run(command: Command, output: TextIO, **given: Any) -> bool:
    """Print the job's answer, and tell whether it passed."""
    names = {each.name for each in fields(Connections)} - command.job.fields.keys()
    connections = Connections(**{name: given.pop(name) for name in names & given.keys()})
    if command.connects:
        return _check(command, connections, output, **given)
    write(command.job.run(connections.project, given), output)
    return True


def _check(
    command: Command,
    connections: Connections,
    output: TextIO,
    format: str,
    report_path: Sequence[str] = (),
    **given: Any,
) -> bool:
    storing = {name: given.pop(name) for name in command.storing_fields if name in given}
    if storing:
        STORE.model.check(storing)
    result = _result(command, connections, **given)
    write(render(result, format) + "\n", output)
    if storing:
        _store(result, connections, storing)
    for path in report_path:
        write_report(result, path, connections.url_path)
    return result.passed


def _result(
    command: Command, connections: Connections, model: str | None = None, state: str | None = None, **given: Any
) -> Result:
    given |= {} if state is None else from_state(state, given, connections)
    given |= {} if model is None else from_model(model, given)
    if model is not None and not connections.names_b and not given.keys() & {"a_manifest", "b_manifest"}:
        raise InputError(f"Say which builds of {model} to compare, as in --target prod --b-target dev, or --state DIR.")
    given |= ProjectManifests(connections).for_command(command, given, names_model=model is not None)
    command.job.model.check(given)
    hook, b_hook = connections.hooks(command.named_parts if model is None else FULL_NAMES)
    return command.job.run(hook, with_paths(given, connections.url_path) | ({"b_hook": b_hook} if b_hook else {}))


def _store(result: Result, connections: Connections, storing: Mapping[str, Any]) -> None:
    try:
        history.store_result(connections.hook(), result, **storing)
    except Exception as error:  # Whatever went wrong with the table, the check's own verdict stands.
        log.error("The result was not stored in %s. %s", storing["results_table"], error_text(error))
