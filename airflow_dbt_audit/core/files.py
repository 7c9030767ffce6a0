"""Files on the worker or in object storage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.formats import format_of, render
from airflow_dbt_audit.versions import ObjectStoragePath


def locate(argument: str, path: Any) -> Any:
    """Text as a path. A URL goes through Airflow, so that ``s3://conn_id@bucket/key`` finds its connection."""
    if isinstance(path, list | tuple):
        return [locate(argument, each) for each in path]
    if not isinstance(path, str):
        return path
    path = text(argument, path).strip()
    if "://" not in path:
        return Path(os.path.expanduser(path))
    with _known_storage(argument):
        return ObjectStoragePath(path)


def write_report(result: dict[str, Any], path: Any) -> None:
    """Write a result in the format that the file's name asks for, creating its folder."""
    target = locate("report_path", path)
    content = render(result, format_of(target.suffix)).encode()
    try:
        with _known_storage("report_path"):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"report_path must name a file that can be written, and {path} does not: {error}") from error


@contextmanager
def _known_storage(argument: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, ImportError) as error:
        raise InputError(
            f"Airflow cannot open the storage in {argument}: {error}. Check the URL, and that the provider for that "
            "storage is installed."
        ) from None
