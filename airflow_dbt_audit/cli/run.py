"""Run a command's job, and put its result where the flags say."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TextIO

from airflow_dbt_audit.cli.commands import FULL_NAMES, Command
from airflow_dbt_audit.cli.connections import Connections
from airflow_dbt_audit.cli.manifests import ProjectManifests, from_model, from_state
from airflow_dbt_audit.cli.output import write
from airflow_dbt_audit.jobs import with_paths
from airflow_dbt_audit.reports import render
from airflow_dbt_audit.reports.files import write_report
from airflow_dbt_audit.results.base import Result


def run(command: Command, output: TextIO, *, format: str, report_path: Sequence[str] = (), **given: Any) -> bool:
    """Print the result, and tell whether the check passed."""
    connections = Connections(**{each.name: given.pop(each.name) for each in fields(Connections) if each.name in given})
    result = _result(command, connections, **given)
    write(render(result, format) + "\n", output)
    for path in report_path:
        write_report(result, path, connections.url_path)
    return result.passed


def _result(
    command: Command, connections: Connections, model: str | None = None, state: str | None = None, **given: Any
) -> Result:
    given |= {} if state is None else from_state(state, given)
    given |= {} if model is None else from_model(model, given)
    given |= ProjectManifests(connections).for_command(command, given, names_model=model is not None)
    command.job.model.check(given)
    hook, b_hook = connections.hooks(command.named_parts if model is None else FULL_NAMES)
    return command.job.run(hook, with_paths(given, connections.url_path) | ({"b_hook": b_hook} if b_hook else {}))
