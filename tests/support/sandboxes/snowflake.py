"""A schema in Snowflake, by default in fakesnow."""

import json
from contextlib import closing

from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

from tests.support.fake_snowflake import FakeSnowflake
from tests.support.sandboxes.base import Sandbox, Type, json_text

SEMI_STRUCTURED = {Type.JSON: "VARIANT", Type.JSONB: "VARIANT", Type.ARRAY: "ARRAY", Type.STRUCT: "OBJECT"}


class SnowflakeSandbox(Sandbox):
    """Each statement has a connection of its own, since CREATE SCHEMA and CREATE DATABASE move a session."""

    name = "snowflake"
    types = {  # noqa: RUF012
        **SEMI_STRUCTURED,
        Type.TIMESTAMP: "TIMESTAMP_NTZ",
        Type.TIMESTAMPNTZ: "TIMESTAMP_NTZ",
        Type.TIMESTAMPTZ: "TIMESTAMP_TZ",
        Type.UUID: "VARCHAR",
        Type.VARBINARY: "BINARY",
    }

    @classmethod
    def serve(cls):
        return FakeSnowflake()

    def open(self):
        self.cleanup.callback(self.server.reset)
        self.conn_id = self.add_connection(self.server.connection)
        self._client = SnowflakeHook(snowflake_conn_id=self.conn_id)
        self.schema = self.new_schema()
        self.conn_id = self.add_connection({**self.connection, "schema": self.schema})
        self._client = SnowflakeHook(snowflake_conn_id=self.conn_id)
        self.database = self.stored(self.connection["extra"]["database"])

    def rows(self, sql):
        with closing(self._client.get_conn()) as connection:
            connection.autocommit(True)
            return connection.cursor().execute(sql).fetchall()

    def stored(self, name):
        return name.upper()

    def _insert(self, relation, types, rows):
        # VALUES takes no PARSE_JSON, so every value arrives as text and is converted by the SELECT.
        values = (", ".join(self._literal(*cell) for cell in zip(row, types, strict=True)) for row in rows)
        columns = ", ".join(self._convert(f"column{number}", kind) for number, kind in enumerate(types, 1))
        return f"INSERT INTO {relation} SELECT {columns} FROM VALUES ({'), ('.join(values)})"

    def _convert(self, column, kind):
        if kind.this in SEMI_STRUCTURED:
            return f"PARSE_JSON({column})"
        if kind.is_type(Type.VARBINARY, Type.BINARY):
            return f"HEX_DECODE_BINARY({column})"
        return f"CAST({column} AS {self._render(kind)})"

    def _literal(self, value, kind):
        if value is None:
            return "CAST(NULL AS VARCHAR)"
        if kind.this in SEMI_STRUCTURED:
            return self._text(json_text(value))
        if isinstance(value, bool):
            return self._text(json.dumps(value))
        return self._text(value.hex() if isinstance(value, bytes) else str(value))


SANDBOX = SnowflakeSandbox
