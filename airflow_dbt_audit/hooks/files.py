"""Files on the worker or in object storage."""

from pathlib import Path
from typing import Any

from airflow.providers.common.compat.sdk import ObjectStoragePath

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.formats import format_of, render


def locate(path: Any) -> Any:
    """Text as a path. A URL goes through Airflow, so that ``s3://conn_id@bucket/key`` finds its connection."""
    if not isinstance(path, str):
        return path
    return ObjectStoragePath(path.strip()) if "://" in path else Path(path.strip()).expanduser()


def write_report(result: dict[str, Any], path: Any) -> None:
    """Write a result in the format that the file's name asks for, creating its folder."""
    target = locate(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(render(result, format_of(target.suffix)).encode())
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"report_path must name a file that can be written, and {path} does not: {error}") from error
