"""A Postgres server of a test's own, on which real roles run real queries."""

import subprocess
from contextlib import closing, contextmanager

from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.usage import snapshot_query_log
from tests.support import wait_until
from tests.support.postgres_server import find_binaries
from tests.support.sandboxes.postgres import PostgresSandbox
from tests.usage.query_logs import by_name, check, create_models, pick

RESET = "SELECT pg_stat_statements_reset()"


class Site:
    """Three models, an analyst, a second one, dbt's role, and a log that began 40 days ago."""

    def __init__(self, warehouse, server):
        self.warehouse, self.server, self.log_table = warehouse, server, warehouse.relation("query_log")
        self.version = int(warehouse.rows("SHOW server_version_num")[0][0]) // 10_000
        warehouse.run(RESET)
        self.models = self.orders, self.users, self.items = create_models(warehouse, "orders", "users", "items")
        self.roles = {role: warehouse.connect_as(role) for role in ("ana", "bo", "dbt")}
        warehouse.run(
            f"GRANT ALL ON SCHEMA {warehouse.schema} TO ana, bo, dbt",
            f"GRANT ALL ON ALL TABLES IN SCHEMA {warehouse.schema} TO ana, bo, dbt",
            f"ALTER DEFAULT PRIVILEGES IN SCHEMA {warehouse.schema} GRANT SELECT ON TABLES TO ana, bo, dbt",
        )

    def begin(self):
        first = self.snapshot()
        self.warehouse.run(
            f"UPDATE {self.log_table} SET start_time = start_time - interval '40 days'",
            f"UPDATE {self.log_table}__snapshots SET snapshot_at = snapshot_at - interval '40 days'",
        )
        return first

    def run(self, role, *statements):
        with closing(PostgresHook(postgres_conn_id=self.roles[role]).get_conn()) as connection:
            connection.autocommit = True
            for sql in statements:
                connection.cursor().execute(sql)

    def dump(self, *options):
        address = "postgresql://{login}:{password}@{host}:{port}/{schema}".format(**self.server.connection)
        subprocess.run([find_binaries() / "pg_dump", *options, address], check=True, stdout=subprocess.DEVNULL)

    def wait_for_scan(self, *tables):
        """A session reports its scans only some time after it has ended."""
        for table in tables:
            sql = f"SELECT seq_scan FROM pg_stat_all_tables WHERE relid = CAST('{table}' AS regclass)"
            wait_until(lambda sql=sql: self.warehouse.rows(sql)[0][0])

    def snapshot(self, conn_id=None):
        return snapshot_query_log(get_audit_hook(conn_id or self.warehouse.conn_id), log_table=self.log_table)

    def check(self, **arguments):
        return check(self.warehouse, **{"models": self.models, "log_table": self.log_table, "as_of": None, **arguments})

    def verdicts(self, **arguments):
        return pick(by_name(self.check(**arguments)), "verdict")


@contextmanager
def site_on(server):
    warehouse = PostgresSandbox(server)
    with warehouse.cleanup:
        warehouse.open()
        yield Site(warehouse, server)
