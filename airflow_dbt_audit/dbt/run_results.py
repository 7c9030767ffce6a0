"""Read the run_results.json that dbt writes beside a manifest."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow_dbt_audit.core.paths import as_path, path_label
from airflow_dbt_audit.dbt.artifacts import Entry, read_artifact
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.errors import InputError

#: Each command builds these kinds of node. The others, such as test and compile, also report "success".
_BUILDS = {"build": BUILT_KINDS, "run": ("model",), "seed": ("seed",), "snapshot": ("snapshot",), "retry": BUILT_KINDS}


@dataclass(frozen=True)
class RunResults:
    """Run results say what one command of dbt did."""

    #: The command is ``build``, ``run``, ``test``, ``generate`` and so on.
    command: str
    #: A retry runs only what an earlier command has left undone.
    is_retry: bool
    invocation_id: str | None
    generated_at: str
    #: Each node's entry, which has its ``status``, stands under its unique id.
    results: Mapping[str, Entry]
    #: These are the command's flags, such as ``target`` and ``vars``.
    arguments: Entry

    def builds(self, kind: str) -> bool:
        """Tell whether the command builds nodes of this kind."""
        return kind in _BUILDS.get(self.command, ())


def load_run_results(path: Any) -> RunResults:
    """Read run results from wherever a manifest may lie."""
    try:
        return _read(as_path("run_results", path))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        raise InputError(
            f"There is no readable file at {path_label(path)}. Give the run_results.json that dbt build writes."
        ) from None


def run_results_beside(manifest: Manifest) -> RunResults | None:
    """Return the run_results.json in the manifest's folder, if there is one."""
    if not hasattr(manifest.file, "with_name"):
        return None
    try:
        return _read(manifest.file.with_name("run_results.json"))
    # To those who may not list a bucket, S3 says "forbidden" of a file that is not there.
    except (FileNotFoundError, PermissionError):
        return None


def _read(file: Any) -> RunResults:
    try:
        content = json.loads(read_artifact(file))
        arguments = content.get("args") or {}
        command = str(arguments.get("which") or arguments.get("command") or "build")
        return RunResults(
            command=command,
            is_retry="retry" in (command, *str(arguments.get("invocation_command")).split()),
            invocation_id=(content.get("metadata") or {}).get("invocation_id"),
            generated_at=str((content.get("metadata") or {}).get("generated_at") or ""),
            results={each["unique_id"]: {**each, "status": each["status"].lower()} for each in content["results"]},
            arguments=arguments,
        )
    except InputError:
        raise
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError, ImportError):
        raise InputError(
            f"{path_label(file)} cannot be read as dbt's run results, so what dbt built is not known. "
            "If it is cut off, copy it again or run dbt build again."
        ) from None
