"""Make a side of a CSV or Parquet file, which DuckDB reads where it lies."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPairs
from airflow_dbt_audit.compare.planning.csv_types import typed_columns
from airflow_dbt_audit.compare.planning.sides import Side, describe
from airflow_dbt_audit.core.paths import as_path, opening, path_label, url_path_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import SideName
from airflow_dbt_audit.warehouse.client import Warehouse

# Only the delimiter is left to DuckDB's guess. A guessed comment mark, first row or folder partition would drop or
# invent data, and without union_by_name, the columns that only later files have would be ignored.
# As in Postgres, an empty field is NULL and "" is an empty text. https://duckdb.org/docs/stable/data/csv/overview
_CSV = """
SELECT * FROM READ_CSV({path}, header = TRUE, all_varchar = TRUE, quote = '"', escape = '"', comment = '',
    skip = 0, allow_quoted_nulls = FALSE, union_by_name = TRUE, hive_partitioning = FALSE)
"""
_CSV_NEEDS = (
    "It must be UTF-8, with one kind of line end, the header in its first row, and equally many fields in each row."
)
_PARQUET = "SELECT * FROM READ_PARQUET({path}, union_by_name = TRUE, hive_partitioning = FALSE)"
_READERS = {".csv": _CSV, ".tsv": _CSV, ".txt": _CSV, ".parquet": _PARQUET, ".pq": _PARQUET}


@contextmanager
def file_finders(hook: Warehouse, given: CompareArguments) -> Iterator[dict[str, Callable[[str | None], Side]]]:
    """Open a reader for the block if there are files. Yield a function for each that makes its side, given a label."""
    files = {"a": given.a_file, "b": given.b_file}
    if not (paths := {side: _path(f"{side}_file", file) for side, file in files.items() if file is not None}):
        yield {}
        return
    with hook.file_reader(list(paths.values())) as reader:
        yield {side: partial(_file_side, f"{side}_file", reader, path) for side, path in paths.items()}


def _file_side(argument: str, reader: Warehouse, path: Any, label: str | None) -> Side:
    """Find a file's columns. Those of a CSV are text for now."""
    spelt = path_label(path)
    template = next((_READERS[end.lower()] for end in reversed(path.suffixes) if end.lower() in _READERS), None)
    if template is None:
        raise InputError(
            f"{argument} {spelt} must end in .csv, .tsv or .parquet. Rename it, so that its format is known."
        )
    query = reader.dialect.sql(template, path=_location(argument, path))
    needs = _CSV_NEEDS if template is _CSV else ""
    columns = describe(reader, query, f"{argument} {spelt} cannot be read. {needs}".strip())
    # With a ragged row, DuckDB settles on a delimiter that is not in the file, and so finds a single column.
    if template is _CSV and len(columns) == 1 and set(columns[0].name) & set(",;|\t"):
        raise InputError(f"{argument} {spelt} cannot be read. {needs}")
    return Side(
        warehouse=reader,
        name=SideName(label or spelt, reader.conn_id),
        columns={column.name: column for column in columns},
        source=reader.dialect.verbatim(query),
        identity=(reader.conn_id, query),
        is_csv=template is _CSV,
    )


def with_csv_types(a: Side, b: Side, arguments: CompareArguments) -> tuple[Side, Side]:
    """Give a CSV's columns the types of their counterparts. Two CSVs are compared as text."""
    if a.is_csv == b.is_csv:
        return a, b
    pairs = ColumnPairs(a, b, arguments.column_map or {})
    if not any(pair.a and pair.b for pair in pairs.all):
        raise InputError(
            f"The first row of {(a if a.is_csv else b).label} names none of the other side's columns. Make the header "
            "the first row, or pair the names in column_map."
        )
    excluded = {pairs.match("exclude_columns", name) for name in arguments.exclude_columns}
    both = [(pair.a, pair.b) for pair in pairs.all if pair.a and pair.b and pair not in excluded]
    if a.is_csv:
        return _selecting(a, typed_columns(a, {own.name: other.type for own, other in both})), b
    return a, _selecting(b, typed_columns(b, {own.name: other.type for other, own in both}))


def _path(argument: str, file: Any) -> Any:
    path = as_path(argument, file)
    return path if hasattr(path, "fs") else url_path_of(str(path))


def _location(argument: str, path: Any) -> str:
    """Spell the path for DuckDB. A ``*`` may stand for the parts of an export, and all else is taken literally."""
    with opening(argument, path):
        pattern = "*".join(map(glob.escape, path.path.split("*")))
        if not path.fs.glob(pattern):
            raise InputError(f"{argument} {path_label(path)} does not exist. Check the path on the worker.")
        return path.fs.unstrip_protocol(pattern) if path.protocol not in ("", "file") else pattern


def _selecting(csv: Side, typed: dict[str, exp.Expr]) -> Side:
    dialect = csv.warehouse.dialect
    named = [exp.alias_(typed.get(name) or dialect.column(name), dialect.identifier(name)) for name in csv.columns]
    query = dialect.sql("SELECT {named} FROM {rows} AS csv", named=named, rows=csv.source)
    columns = {column.name: column for column in csv.warehouse.describe(query)}
    return replace(csv, columns=columns, source=dialect.verbatim(query))
