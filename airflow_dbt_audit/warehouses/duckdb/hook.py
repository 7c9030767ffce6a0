"""Connect to DuckDB with an Airflow connection, whether or not the DuckDB provider is installed."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks.login import AirflowLogin
from airflow_dbt_audit.versions import BaseHook, duckdb_provider_hook

#: The provider takes these extras for DuckDB's settings, which stand here with their defaults.
_SETTINGS = {
    "autoinstall_extensions": ("autoinstall_known_extensions", False),
    "autoload_extensions": ("autoload_known_extensions", True),
    "allow_community_extensions": ("allow_community_extensions", False),
    **{name: (name, None) for name in ("extension_directory", "memory_limit", "threads", "temp_directory")},
}


class DuckDBLogin(AirflowLogin):
    """This login uses the provider's ``DuckDBHook``, or else the one below."""

    @property
    def settings(self) -> Mapping[str, Any]:
        path = self._hook().get_database()
        # The official hook ignores the schema, which is where Airflow puts the path of duckdb:///shop.duckdb.
        if path == ":memory:" and self.fields.schema:
            raise InputError(
                f"Connection {self.name!r} names no DuckDB file, so it would open an empty database. "
                'Give the path as its host: {"conn_type": "duckdb", "host": "/data/shop.duckdb"}.'
            )
        return {"database": path}

    def _connect(self, **overrides: Any) -> Any:
        return self._hook().get_conn()

    def _hook(self) -> Any:
        return self.official(duckdb_provider_hook() or DuckDBConnectionHook)(duckdb_conn_id=self.name)

    def lineage_namespace(self) -> str:
        # MotherDuck's token follows the question mark.
        return f"duckdb://{self._hook().get_database().partition('?')[0]}"


class DuckDBConnectionHook(BaseHook):
    """This hook reads the same fields as the provider's, so that installing the provider changes nothing."""

    conn_name_attr = "duckdb_conn_id"
    default_conn_name = "duckdb_default"
    conn_type = "duckdb"
    hook_name = "DuckDB"

    def __init__(self, duckdb_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self._fields = self.get_connection(duckdb_conn_id)
        self._extra = self._fields.extra_dejson

    def get_database(self) -> str:
        """Return a file's path, a MotherDuck address or ``:memory:``."""
        token = self._extra.get("motherduck_token") or self._fields.password
        motherduck = token and f"md:{self._fields.schema or ''}?motherduck_token={token}"
        return self._extra.get("database") or motherduck or self._fields.host or ":memory:"

    def get_conn(self) -> Any:
        """Open the database, with its settings and extensions."""
        import duckdb  # Airflow imports this module whenever it lists the connection types.

        given = {setting: self._extra.get(name, default) for name, (setting, default) in _SETTINGS.items()}
        config = {name: value for name, value in given.items() if value is not None} | (
            self._extra.get("settings") or {}
        )
        connection = duckdb.connect(self.get_database(), bool(self._extra.get("read_only")), config)
        for extension in self._extra.get("extensions") or ():
            if config["autoinstall_known_extensions"]:
                connection.install_extension(extension)
            connection.load_extension(extension)
        return connection
