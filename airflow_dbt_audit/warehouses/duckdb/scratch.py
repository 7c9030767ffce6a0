"""Rows from two connections meet in a throw-away DuckDB file on the worker."""

import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import duckdb
import pyarrow as pa

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.warehouse.client import ScratchWarehouse
from airflow_dbt_audit.warehouse.login import DriverLogin
from airflow_dbt_audit.warehouses.duckdb.client import DuckDBClient

# Past this much memory DuckDB spills to the scratch directory. Each thread needs a share, so there are few.
_MEMORY_MEGABYTES = 200
_THREADS = 2
# What it cannot spill grows with the width of a row: blocks for each column, and the row group that each thread is in.
_MEGABYTES_PER_COLUMN = 4
_ROW_GROUP = 122_880
# With no place to spill to, it may take DuckDB's usual share of the machine's memory.
_IN_MEMORY = ("SET temp_directory = ''", "RESET memory_limit", "ATTACH ':memory:' AS held", "USE held")

# This script's input ends when the worker does, however that happens.
_CLEANUP_SCRIPT = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class DuckDBScratch(DuckDBClient, ScratchWarehouse):
    """This client works on a file of our own, in one session."""

    def __init__(self, directory: Path) -> None:
        config = {
            "autoinstall_known_extensions": False,
            "memory_limit": f"{_MEMORY_MEGABYTES}MB",
            "threads": _THREADS,
            "preserve_insertion_order": False,
            # The file is read twice and thrown away, which does not repay compressing it.
            "force_compression": "uncompressed",
        }
        path = directory / "scratch.duckdb"
        super().__init__(DriverLogin("scratch", duckdb.connect, {"database": path, "config": config}))
        self._directory, self._loading = directory, Lock()
        self._megabytes: float = _MEMORY_MEGABYTES

    def _connect(self) -> Any:
        self._only_session = self._session
        return self.login.connect().execute("SET TimeZone = 'UTC'")

    @property
    def label(self) -> str:
        if self._megabytes == math.inf:
            return "The copies, which are kept in memory since a masked column has a tolerance or is the event_time"
        return f"The scratch file in {self._directory.parent} (TMPDIR names another place)"

    def keep_in_memory(self) -> None:
        self._megabytes = math.inf
        for statement in _IN_MEMORY:
            self.execute(statement)

    def load(self, insert: str, batch: pa.RecordBatch) -> None:
        # Each side hands its batches over in a thread of its own, and they belong in the transaction that is open.
        with self._loading, self._using(self._only_session):
            self._make_room(batch)
            # DuckDB finds `batch` among its caller's variables. A registered one would stay in memory until the commit.
            self._call(lambda batch: self._session.connection.execute(insert), batch)

    def _make_room(self, batch: pa.RecordBatch) -> None:
        row_groups = _THREADS * _ROW_GROUP * batch.nbytes // max(batch.num_rows, 1) // 10**6
        needed = _MEMORY_MEGABYTES + batch.num_columns * _MEGABYTES_PER_COLUMN + row_groups
        if needed > self._megabytes:
            self._megabytes = needed
            self.execute(f"SET memory_limit = '{needed}MB'")


@contextmanager
def open_scratch() -> Iterator[DuckDBScratch]:
    """Open a scratch file, and remove it however the block or the process ends."""
    with TemporaryDirectory(prefix=f"{TAG}-") as directory, _removed_after_kill(directory):
        scratch = DuckDBScratch(Path(directory))
        with scratch.session():
            yield scratch


@contextmanager
def _removed_after_kill(directory: str) -> Iterator[None]:
    """Have a small process remove the directory if this one is killed outright, when no ``finally`` runs."""
    command = [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, directory]
    # In a session of its own, it outlives a signal to the worker's whole process group.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as cleanup:
        try:
            yield
        finally:
            cleanup.kill()
