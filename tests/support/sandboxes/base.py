"""What every sandbox offers: a scratch schema, an Airflow connection to it, and a client of its own."""

import json
import os
import re
import uuid
from contextlib import ExitStack
from functools import cached_property
from itertools import cycle
from unittest import mock

import sqlglot
from sqlglot import exp

Type = exp.DataType.Type
_KEEPALIVE_SECONDS = cycle(range(7200, 30_000))


def unique_name(hint=""):
    """A lower-case name that no other test uses."""
    return "_".join(filter(None, ["audit", hint, uuid.uuid4().hex[:10]]))


def variable(conn_id):
    """The environment variable that holds an Airflow connection."""
    return f"AIRFLOW_CONN_{conn_id.upper()}"


def json_text(value):
    """Text is taken as JSON already, so that a test can choose the key order and spacing."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


class Sandbox:
    """A scratch schema in one warehouse. `run` and `rows` go around the hook under test."""

    name: str
    database: str
    schema: str
    #: Native spellings, where sqlglot's would change a DuckDB type's meaning.
    types: dict = {}  # noqa: RUF012

    def __init__(self, server):
        self.server = server
        self.statements = []
        self._conn_ids = set()
        self.cleanup = ExitStack()
        self.cleanup.callback(self._forget_connections)

    @classmethod
    def serve(cls):
        """A context manager for the emulator: an object whose `connection` has an Airflow connection's fields."""
        raise NotImplementedError

    def open(self):
        """Set `database`, `schema` and `conn_id`."""
        raise NotImplementedError

    def rows(self, sql):
        """Run one native statement and give its rows as tuples."""
        raise NotImplementedError

    def run(self, *statements):
        """Run native statements."""
        for sql in statements:
            self.rows(sql)

    @cached_property
    def hook(self):
        """The hook under test."""
        from airflow_dbt_audit.hooks import get_audit_hook

        return get_audit_hook(self.conn_id)

    def record_statements(self):
        """Keep in `statements` all that any of our hooks sends through this sandbox's connections."""
        hook_class = type(self.hook)
        send = hook_class._send

        def recording_send(hook, sql):
            if hook.conn_id in self._conn_ids:
                self.statements.append(sql)
            return send(hook, sql)

        self.cleanup.enter_context(mock.patch.object(hook_class, "_send", recording_send))

    def add_connection(self, fields=None, **extra):
        """Register an Airflow connection, by default a copy of the sandbox's own, with further extras; give its id.

        Each differs in a harmless setting, so that a comparison between two of them copies its rows.
        """
        fields, extra = fields or self.connection, {"keepalives_idle": next(_KEEPALIVE_SECONDS), **extra}
        conn_id = unique_name(self.name)
        self._conn_ids.add(conn_id)
        os.environ[variable(conn_id)] = json.dumps({**fields, "extra": {**fields.get("extra", {}), **extra}})
        return conn_id

    def _forget_connections(self):
        for conn_id in self._conn_ids:
            del os.environ[variable(conn_id)]

    @property
    def connection(self):
        """The fields of the sandbox's Airflow connection."""
        return json.loads(os.environ[variable(self.conn_id)])

    def new_schema(self, hint=""):
        """Create a schema that is dropped after the test, and give its name as stored."""
        schema = self.stored(unique_name(hint))
        self.run(f"CREATE SCHEMA {self.typed(schema)}")
        self.cleanup.callback(self.run, f"DROP SCHEMA IF EXISTS {self.typed(schema)} CASCADE")
        return schema

    def stored(self, name):
        """How the warehouse stores a name that was typed without quotes."""
        return name

    def quote(self, name):
        """The name in the warehouse's quotes."""
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def typed(self, name):
        """The name as a user types it: quoted if it needs to be and is not yet."""
        return name if re.fullmatch(r'[A-Za-z_]\w*|".+"|`.+`', name, re.ASCII | re.DOTALL) else self.quote(name)

    def relation(self, table, schema=None):
        """`schema.table`, as a user types it."""
        return f"{self.typed(schema or self.schema)}.{self.typed(table)}"

    def translate(self, duckdb_sql):
        """A statement or expression in DuckDB's spelling, in this warehouse's."""
        return self._render(sqlglot.parse_one(duckdb_sql, read="duckdb"))

    def create_table(self, name, columns, rows=(), schema=None):
        """Create or replace a table. `columns` is in DuckDB's spelling; `rows` hold Python values."""
        relation = self.relation(name, schema)
        definitions = sqlglot.parse_one(f"CREATE TABLE t ({columns})", read="duckdb").this.expressions
        self.run(*self._replace("TABLE", relation, f"({', '.join(map(self._render, definitions))})"))
        if rows := list(rows):
            self.run(self._insert(relation, [column.kind for column in definitions if column.args.get("kind")], rows))
        return relation

    def create_view(self, name, duckdb_sql, schema=None):
        """Create or replace a view."""
        relation = self.relation(name, schema)
        self.run(*self._replace("VIEW", relation, f"AS {self.translate(duckdb_sql)}"))
        return relation

    def drop_table(self, name, schema=None):
        """Drop a table."""
        self.run(f"DROP TABLE {self.relation(name, schema)}")

    def _replace(self, kind, relation, body):
        return [f"CREATE OR REPLACE {kind} {relation} {body}"]

    def _insert(self, relation, types, rows):
        values = (", ".join(self._literal(*cell) for cell in zip(row, types, strict=True)) for row in rows)
        return f"INSERT INTO {relation} VALUES ({'), ('.join(values)})"

    def _render(self, tree):
        return tree.transform(lambda node: self._native(node) if isinstance(node, exp.DataType) else node).sql(
            self.name
        )

    def _native(self, kind):
        spelling = self._spelling(kind)
        return exp.DataType(this=Type.USERDEFINED, kind=spelling) if spelling else kind

    def _spelling(self, kind):
        return self.types.get(kind.this)

    def _text(self, text):
        return exp.Literal.string(text).sql(self.name)

    def _literal(self, value, kind):
        if value is None:
            return "NULL"
        if kind.is_type(Type.JSON, Type.JSONB):
            return self._json(json_text(value), kind)
        if isinstance(value, bytes):
            return self._bytes(value)
        if kind.is_type(Type.ARRAY) and not isinstance(value, str):
            items = ", ".join(self._literal(item, kind.expressions[0]) for item in value)
            return f"CAST(ARRAY[{items}] AS {self._render(kind)})"
        if kind.is_type(Type.STRUCT):
            fields = ", ".join(self._literal(value.get(field.name), field.kind) for field in kind.expressions)
            return self._struct(fields, kind)
        return self._scalar(str(value).lower() if isinstance(value, bool) else str(value), kind)

    def _scalar(self, text, kind):
        return f"CAST({self._text(text)} AS {self._render(kind)})"

    def _json(self, text, kind):
        return self._scalar(text, kind)

    def _struct(self, fields, kind):
        return f"CAST(ROW({fields}) AS {self._render(kind)})"

    def _bytes(self, value):
        return f"FROM_HEX('{value.hex()}')"
