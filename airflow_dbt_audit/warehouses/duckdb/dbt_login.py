"""Connect to DuckDB with a dbt target: https://github.com/duckdb/dbt-duckdb#configuring-your-profile"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any, Self

import duckdb
from sqlglot import exp

from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.hooks.dbt_login import DbtLogin

_MEMORY = ":memory:"
#: These hold for all connections to a file, so targets that differ in them cannot share one.
_OF_THE_ENGINE = ("config", "secrets")
#: All connections to a file share what is attached to it, and two threads that attach at once would conflict.
_SETTING_UP = Lock()


class DuckDBDbtLogin(DbtLogin):
    """dbt's Python plug-ins and file systems are left out. The tables that they wrote need none to be read."""

    @classmethod
    def read(cls, target: Target) -> dict[str, Any]:
        if target.get("remote"):
            raise target.error("the key remote is not supported. Give the path of a file or of MotherDuck.")
        path, attached = _path(target, target.get("path", _MEMORY)), target.get("attach", [])
        if path == _MEMORY and not attached:
            raise target.error("it has no path of a file, so all that dbt built was gone when dbt ended.")
        settings = {"file_search_path": target.project_dir, **target.get("settings", {})}
        return {
            "database": path,
            "config": {**target.get("config_options", {}), **_motherduck_token(target)},
            "extensions": dict(map(_extension, target.get("extensions", []))),
            "secrets": dict(_secrets(target)),
            "attach": dict(_attachment(target, each) for each in attached),
            "session_statements": [f"SET {_name(key)} = {_value(str(value))}" for key, value in settings.items()],
        }

    @classmethod
    def defaults(cls, target: Target) -> tuple[str | None, str | None]:
        return target.database or _database_name(target.get("path", _MEMORY)), target.schema or "main"

    @classmethod
    def together(cls, a: Self, b: Self) -> tuple[Self, Self]:
        """Attach B's file to A's, since a process cannot open a file twice, and one target often attaches the other."""
        mine, theirs = a.arguments["database"], b.arguments["database"]
        are_files = Path(mine).is_file() and Path(theirs).is_file()
        if mine == theirs or not are_files or any(a.arguments[part] != b.arguments[part] for part in _OF_THE_ENGINE):
            return a, b
        own, other = {_database_name(mine): (mine, "")}, {_database_name(theirs): (theirs, "(READ_ONLY)")}
        entries = [
            entry for each in (b.arguments["attach"], other, a.arguments["attach"], own) for entry in each.items()
        ]
        attach = dict(entries)
        # Where one name stands for two files, each target needs a database of its own.
        if len({(name.lower(), path) for name, (path, _) in entries}) > len(set(map(str.lower, attach))):
            return a, b
        shared = {"database": mine, "attach": {name: each for name, each in attach.items() if name not in own}}
        return replace(a, arguments={**a.arguments, **shared}), replace(b, arguments={**b.arguments, **shared})

    def connect(self, **overrides: Any) -> Any:
        connection = duckdb.connect(self.arguments["database"], config=self.arguments["config"])
        try:
            with _SETTING_UP:
                for name, install in self.arguments["extensions"].items():
                    _load(connection, name, install)
                for sql in self._statements():
                    connection.execute(sql)
            # The schema does not exist until dbt first builds in it.
            with suppress(duckdb.CatalogException):
                connection.execute(f"USE {_name(self.database)}.{_name(self.schema)}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _statements(self) -> Iterator[str]:
        # No secret is made persistent, so that nothing is written to the user's home.
        for name, options in self.arguments["secrets"].items():
            yield f"CREATE TEMPORARY SECRET IF NOT EXISTS {_name(name)} {options}"
        yield from self.arguments["session_statements"]
        for name, (path, options) in self.arguments["attach"].items():
            yield f"ATTACH IF NOT EXISTS {_value(path)} AS {_name(name)} {options}"
        yield f"USE {_name(self.database)}"


def _path(target: Target, path: Any) -> str:
    """A name with a colon, such as ``md:shop`` or ``s3://...``, is no local file."""
    return str(path) if ":" in str(path) else target.path(str(path))


def _database_name(path: str) -> str:
    """DuckDB calls a database after its file, up to the first dot."""
    name = Path(str(path).partition("?")[0].rpartition(":")[2]).name.lstrip(".").partition(".")[0]
    return "memory" if path == _MEMORY else name or "my_db"


def _attachment(target: Target, entry: Mapping[str, Any]) -> tuple[str, tuple[str, str]]:
    """Return a database's name, with its path and options."""
    if not isinstance(entry, Mapping) or not entry.get("path"):
        raise target.error("each entry of attach needs a path.")
    options = {key: entry[key] for key in ("type", "secret", "read_only") if entry.get(key)}
    options |= entry.get("options") or {}
    # The path of another kind of database may be a connection string, such as dbname=shop.
    path = entry["path"] if options.get("type") in ("postgres", "mysql") else _path(target, entry["path"])
    name = entry.get("alias") or _database_name(entry["path"])
    return str(name).strip('"'), (path, _options(options))


def _extension(entry: Any) -> tuple[str, str]:
    """Return an extension's name, and the statement that installs it."""
    name, repository = (entry["name"], entry.get("repo")) if isinstance(entry, Mapping) else (entry, None)
    source = repository and f" FROM {repository if repository.isidentifier() else _value(repository)}"
    return name, f"INSTALL {_value(name)}{source or ''}"


def _load(connection: Any, extension: str, install: str) -> None:
    try:
        connection.load_extension(extension)
    except duckdb.IOException:
        connection.execute(install).load_extension(extension)


def _secrets(target: Target) -> Iterator[tuple[str, str]]:
    """Yield each secret's name and options."""
    by_provider = [{"type": "s3", "provider": "credential_chain"}] if target.get("use_credential_provider") else []
    for number, entry in enumerate([*target.get("secrets", []), *by_provider]):
        options = {key: value for key, value in entry.items() if key not in ("name", "persistent")}
        yield entry.get("name") or f"dbt_secret_{number}", _options(options)


def _motherduck_token(target: Target) -> dict[str, str]:
    configs = [plugin.get("config") or {} for plugin in target.get("plugins", []) if plugin["module"] == "motherduck"]
    token = next(filter(None, (each.get("token") or each.get("motherduck_token") for each in configs)), None)
    return {"motherduck_token": token} if token else {}


def _options(options: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{_name(key)} {_value(value)}" for key, value in options.items() if value is not None)
    return listed and f"({listed})"


def _name(name: Any) -> str:
    return exp.to_identifier(str(name), quoted=True).sql("duckdb")


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "MAP {" + ", ".join(f"{_value(key)}: {_value(item)}" for key, item in value.items()) + "}"
    return exp.convert(value if isinstance(value, bool | list) else str(value)).sql("duckdb")
