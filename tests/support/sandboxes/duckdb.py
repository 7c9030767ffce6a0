"""A DuckDB file of the test's own."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import duckdb

from tests.support.sandboxes.base import Sandbox


class DuckDBSandbox(Sandbox):
    """Holds no connection between calls, so that another process, such as dbt, can open the file."""

    name = "duckdb"
    database = "warehouse"
    schema = "main"

    @classmethod
    def serve(cls):
        return nullcontext()

    def open(self):
        directory = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dbt-audit-duckdb-"))
        self.path = Path(directory, f"{self.database}.duckdb")
        self.run()
        self.conn_id = self.add_connection({"conn_type": "duckdb", "host": str(self.path)})

    def run(self, *statements):
        with self._connect() as connection:
            for sql in statements:
                connection.execute(sql)

    def rows(self, sql):
        with self._connect() as connection:
            return connection.execute(sql).fetchall()

    def translate(self, duckdb_sql):
        return duckdb_sql

    def _connect(self):
        connection = duckdb.connect(self.path)
        connection.execute("SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'")
        return connection


SANDBOX = DuckDBSandbox
