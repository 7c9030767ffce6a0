"""Open an Airflow connection of the type ``duckdb`` where the DuckDB provider is not installed."""

from typing import Any

from airflow_dbt_audit.versions import BaseHook

#: The connection's extras that are DuckDB settings, as the provider names them, each with the setting and its default.
_SETTINGS = {
    "autoinstall_extensions": ("autoinstall_known_extensions", False),
    "autoload_extensions": ("autoload_known_extensions", True),
    "allow_community_extensions": ("allow_community_extensions", False),
    **{name: (name, None) for name in ("extension_directory", "memory_limit", "threads", "temp_directory")},
}


class DuckDBConnectionHook(BaseHook):
    """Reads the same fields as the provider's ``DuckDBHook``, so that installing the provider changes nothing."""

    conn_name_attr = "duckdb_conn_id"
    default_conn_name = "duckdb_default"
    conn_type = "duckdb"
    hook_name = "DuckDB"

    def __init__(self, duckdb_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self._fields = self.get_connection(duckdb_conn_id)
        self._extra = self._fields.extra_dejson

    def get_database(self) -> str:
        """A file's path, a MotherDuck address or ``:memory:``."""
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
