"""Read what the folder around a manifest tells about it."""

import re
from datetime import datetime
from pathlib import Path

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.run_results import run_results_beside

#: Copying a folder leaves its files about this far apart, in seconds, whereas dbt takes longer to start again.
COPY_SECONDS = 0.5
#: A file system may round a file's time down by this many seconds.
_CLOCK_SLACK = 0.05
#: dbt 1.x and dbt 2.0 log a node's outcome in these forms, and call it by its schema and alias.
_LOGGED = (
    re.compile(r" \d+ of \d+ (?P<status>START|OK|ERROR|SKIP|PARTIAL) [\w ]*? (?:\S+\.)?(?P<table>[^\s.]+\.[^\s.]+) "),
    re.compile(r" Finished running \[[^]\n]*\] \w+ (?:\S+\.)?(?P<table>[^\s.]+\.[^\s.]+) \[(?P<status>\w+)\]"),
)
_LOGGED_STATUSES = {"start": "started", "ok": "success", "skip": "skipped", "partial": "partial success"}


def local_folder(manifest: Manifest) -> Path | None:
    """Return the folder if it is on a disk: in object storage a file's time is that of its upload."""
    file = manifest.file
    if not hasattr(file, "with_name") or getattr(file, "protocol", "") not in ("", "file", "local"):
        return None
    return Path(getattr(file, "path", file)).absolute().parent


def statement_file(manifest: Manifest, folder: str, entry: Entry) -> Path | None:
    """Return where dbt leaves a node's SQL under ``compiled`` or ``run``."""
    if not (target := local_folder(manifest)):
        return None
    path = target / folder / entry["package_name"] / str(entry.get("original_file_path"))
    is_by_alias = folder == "run" and manifest.dbt_release >= (2,)
    return path.parent / f"{entry.get('alias')}.sql" if is_by_alias else path


def logged_statuses(manifest: Manifest) -> dict[str, str]:
    """Read each node's last status from the project's logs/dbt.log, to which every command adds."""
    if not (target := local_folder(manifest)):
        return {}
    file = target.parent / "logs" / "dbt.log"
    try:
        log, written = file.read_text(errors="replace"), file.stat().st_mtime
    except OSError:
        return {}
    lines = sorted((line for pattern in _LOGGED for line in pattern.finditer(log)), key=re.Match.start)
    by_table = {line["table"].lower(): line["status"].lower() for line in lines}
    statuses = {}
    for unique_id, entry in manifest.content["nodes"].items():
        if status := by_table.get(f"{entry.get('schema')}.{entry.get('alias')}".lower()):
            ran = statement_file(manifest, "run", entry)
            # A log that is kept at the level of errors does not show that a failure was mended.
            if not (ran and ran.is_file() and ran.stat().st_mtime > written + COPY_SECONDS):
                statuses[unique_id] = _LOGGED_STATUSES.get(status, status)
    return statuses


def compiled_earlier(manifest: Manifest) -> set[str]:
    """Return the nodes whose compiled SQL is left from an earlier command, and so may be of other vars.

    For a node that it did not select, dbt 2.0 copies into the manifest what it finds in target/compiled.
    """
    if manifest.dbt_release < (2,):
        return set()
    compiled = {key: entry for key, entry in manifest.content["nodes"].items() if entry.get("compiled_code")}
    run = run_results_beside(manifest) if compiled else None
    if run and run.invocation_id == manifest.invocation_id and run.command != "compile":
        return compiled.keys() - run.results.keys()
    if not (started := manifest.content["metadata"].get("invocation_started_at")):
        return set()
    since = datetime.fromisoformat(started).timestamp() - _CLOCK_SLACK
    files = {key: statement_file(manifest, "compiled", entry) for key, entry in compiled.items()}
    return {key for key, file in files.items() if file and file.is_file() and file.stat().st_mtime < since}
