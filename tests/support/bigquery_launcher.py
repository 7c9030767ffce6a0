"""Runs local-bigquery offline, in its own Python. Its arguments are the emulator's."""

import sys
from pathlib import Path

import duckdb

connect = duckdb.connect


def connect_offline(*args, config=None, **kwargs):
    """The emulator would download DuckDB's extensions; they come from PyPI instead."""
    config = dict(config or {}, autoinstall_known_extensions=False, custom_extension_repository="./no-extensions")
    zone = config.pop("TimeZone", None)  # As a connection setting, it needs an extension before any is loaded.
    connection = connect(*args, config=config, **kwargs)
    if zone:
        connection.execute(f"SET GLOBAL TimeZone = '{zone}'")
    return connection


def correct_emulator():
    """Make it answer as BigQuery does, where the tests would see the difference."""
    from local_bigquery.sql.rules import NODE_RULES, information_schema, strings

    NODE_RULES.remove(strings.string_escapes)  # It decodes escapes that its parser has already decoded.
    plain_type = information_schema._type

    def parameterised_type(field):
        sizes = [str(size) for size in (field.maxLength, field.precision, field.scale) if size is not None]
        return plain_type(field) + (f"({', '.join(sizes)})" if sizes and field.mode != "REPEATED" else "")

    information_schema._type = parameterised_type


def main():
    duckdb.connect = connect_offline
    for extension in Path(sys.prefix).glob("lib/*/site-packages/duckdb_extension_*/**/*.duckdb_extension"):
        duckdb.connect().execute(f"INSTALL '{extension}'")

    from local_bigquery.cli import main as serve

    correct_emulator()
    serve(sys.argv[1:])


if __name__ == "__main__":
    main()
