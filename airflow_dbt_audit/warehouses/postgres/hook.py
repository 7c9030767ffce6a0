"""Connect to Postgres with an Airflow connection."""

from typing import Any

from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_dbt_audit.hooks.login import AirflowLogin


class PostgresLogin(AirflowLogin):
    """``PostgresHook`` passes a connection's extras on to the driver."""

    def _connect(self, **overrides: Any) -> Any:
        return self.official(PostgresHook, **overrides)(postgres_conn_id=self.name).get_conn()

    def lineage_namespace(self) -> str:
        return f"postgres://{self.fields.host}:{self.fields.port or 5432}"
