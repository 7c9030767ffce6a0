"""A throw-away DuckDB file on the worker, where rows from two connections meet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.hooks.duckdb import DuckDBAuditHook


class ScratchHook(DuckDBAuditHook):
    """DuckDB on a file of our own, with no Airflow connection behind it."""

    def __init__(self, directory: Path) -> None:
        super().__init__("scratch")
        self._directory = directory

    def _connect(self) -> Any:
        return duckdb.connect(self._directory / "scratch.duckdb", config={"autoinstall_known_extensions": False})

    def load(self, insert: str, batch: pa.RecordBatch) -> None:
        self._client.register("batch", batch)
        self.execute(insert)
        self._client.unregister("batch")


@contextmanager
def scratch_warehouse() -> Iterator[ScratchHook]:
    """Open a scratch file, and remove it however the block ends."""
    with TemporaryDirectory(prefix=f"{TAG}-") as directory:
        hook = ScratchHook(Path(directory))
        with hook.session():
            yield hook
