"""Read the JSON files that dbt writes in target/."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.core.paths import path_label
from airflow_dbt_audit.errors import InputError

#: An entry is one object in such a file, as dbt wrote it.
Entry = Mapping[str, Any]

MAX_ARTIFACT_BYTES = 500_000_000


def read_artifact(file: Any) -> bytes:
    """Read the whole file. One that is too large is refused before it is read, where its size is known."""
    if not hasattr(file, "open"):
        content: bytes = file.read_bytes()
    else:
        _check_size(file, file.stat().st_size if hasattr(file, "stat") else 0)
        with file.open("rb") as stream:
            content = stream.read(MAX_ARTIFACT_BYTES + 1)
    _check_size(file, len(content))
    return content


def _check_size(file: Any, size: int) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise InputError(
            f"{path_label(file)} is larger than the {MAX_ARTIFACT_BYTES:,} bytes that a file of dbt's may have."
        )
