"""A schema in real Postgres."""

from contextlib import closing

from airflow.providers.postgres.hooks.postgres import PostgresHook

from tests.support import require
from tests.support.postgres_server import PostgresServer, find_binaries
from tests.support.sandboxes.base import Sandbox, Type, unique_name


class PostgresSandbox(Sandbox):
    """Connects anew for each call, so that it outlives a restart of the server."""

    name = "postgres"

    @classmethod
    def serve(cls):
        require(find_binaries(), "the Postgres server (Debian: apt-get install postgresql)")
        return PostgresServer()

    def open(self):
        self.conn_id = self.add_connection(self.server.connection)
        self._client = PostgresHook(postgres_conn_id=self.conn_id)
        self.schema = self.new_schema()
        self.conn_id = self.add_connection(options=f"-c search_path={self.schema},public")
        self._client = PostgresHook(postgres_conn_id=self.conn_id)
        [(self.database,)] = self.rows("SELECT current_database()")
        self._composites = {}

    def rows(self, sql):
        with closing(self._client.get_conn()) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def connect_as(self, role):
        """The id of a connection as `role`. A role that does not exist is created, with no rights, for this test."""
        password, quoted = unique_name("password"), self.quote(role)
        if not self.rows(f"SELECT 1 FROM pg_roles WHERE rolname = {self._text(role)}"):
            self.run(f"CREATE ROLE {quoted}")
            self.cleanup.callback(self.run, f"DROP OWNED BY {quoted} CASCADE", f"DROP ROLE {quoted}")
        self.run(f"ALTER ROLE {quoted} LOGIN PASSWORD '{password}'")
        return self.add_connection({**self.connection, "login": role, "password": password})

    def stored(self, name):
        return name.lower()

    def _replace(self, kind, relation, body):
        return [f"DROP {kind} IF EXISTS {relation} CASCADE; CREATE {kind} {relation} {body}"]

    def _spelling(self, kind):
        if not kind.is_type(Type.STRUCT):
            return None
        fields = ", ".join(map(self._render, kind.expressions))
        if fields not in self._composites:
            self._composites[fields] = f"{self.schema}.struct_{len(self._composites)}"
            self.run(f"CREATE TYPE {self._composites[fields]} AS ({fields})")
        return self._composites[fields]

    def _bytes(self, value):
        return f"DECODE('{value.hex()}', 'hex')"


SANDBOX = PostgresSandbox
