"""Connect to SQLite with an Airflow connection."""

import sqlite3

from airflow_dbt_audit.hooks.login import AirflowLogin


class SQLiteLogin(AirflowLogin):
    """A real plug-in would return ``self.official(ItsHook)(its_conn_id=self.name).get_conn()``."""

    def _connect(self, **overrides):
        return sqlite3.connect(self.fields.host, **overrides)
