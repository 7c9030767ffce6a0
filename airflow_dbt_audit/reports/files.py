"""Write a report to a file, on the worker or in object storage."""

from collections.abc import Callable
from typing import Any

from airflow_dbt_audit.core.paths import as_path, opening, path_label
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.formats import format_of, render
from airflow_dbt_audit.results.base import Result


def write_report(result: Result, path: Any, url_path: Callable[[str], Any]) -> None:
    """Write the result in the format that the file's ending asks for."""
    target = as_path("report_path", path, url_path=url_path)
    content = render(result, format_of(target.suffix)).encode()
    with opening("report_path", path):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            message = f"report_path must name a file that can be written, and {path_label(path)} does not: {error}"
            raise InputError(message) from error
