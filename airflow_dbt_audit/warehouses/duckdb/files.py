"""A DuckDB without tables reads the files that stand in for a side of a comparison."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.warehouse.login import DriverLogin
from airflow_dbt_audit.warehouses.duckdb.client import DuckDBClient


@contextmanager
def open_file_reader(paths: Sequence[Any]) -> Iterator[DuckDBClient]:
    """Open a client that reaches each path's storage with that path's own credentials."""
    storages = {path.protocol: path.fs for path in paths if path.protocol not in ("", "file")}

    def connect(**settings: Any) -> Any:
        connection = duckdb.connect(**settings).execute("SET TimeZone = 'UTC'")
        # https://duckdb.org/docs/stable/guides/python/filesystems
        for storage in storages.values():
            connection.register_filesystem(storage)
        return connection

    with TemporaryDirectory(prefix=f"{TAG}-") as spill:
        config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": spill}
        yield DuckDBClient(DriverLogin("file", connect, {"database": ":memory:", "config": config}))
