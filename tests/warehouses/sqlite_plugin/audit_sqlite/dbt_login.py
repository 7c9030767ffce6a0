"""Connect to SQLite with a target of dbt's profiles.yml."""

import sqlite3

from airflow_dbt_audit.hooks.dbt_login import DbtLogin


class SQLiteDbtLogin(DbtLogin):
    @classmethod
    def read(cls, target):
        return {"database": target.path(target.get("schemas_and_paths")["main"])}

    def connect(self, **overrides):
        return sqlite3.connect(**self.arguments, **overrides)
