"""Turn the lines of Postgres's own log into a table of queries on the worker."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.usage.logs.query_log import LogTable, QueryLog, read_log
from airflow_dbt_audit.usage.models.scope_reader import describe
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import ScratchWarehouse
from airflow_dbt_audit.warehouse.dialect.usage import LogSql
from airflow_dbt_audit.warehouses.postgres.logs.server_log_coverage import LogCoverage
from airflow_dbt_audit.warehouses.postgres.logs.server_log_lines import ServerLine

# With log_min_duration_statement, parse and bind have lines too. Only execute runs a statement, and a fetch goes on
# with one that has its line already.
_STATEMENT = re.compile(r"(?:duration: (?P<ms>[\d.]+) ms\s++)?(?:statement|execute (?!fetch from )[^:]*+): ")
# A statement that log_statement has written gets a line with only its duration.
_DURATION = re.compile(r"duration: ([\d.]+) ms")
_SECRET = re.compile(r"\s*+(?:create|alter)\s++(?:role|user|group|server|subscription)\s[^;]*+;?\s*$", re.IGNORECASE)
_PREPARED = "prepare: "
_CREATE = """
CREATE TABLE server_log (query_text TEXT, start_time TIMESTAMPTZ, query_id TEXT, user_name TEXT, query_tag TEXT,
  database_name TEXT, succeeded BOOLEAN, duration_ms DOUBLE)
"""
_BATCH_ROWS = 10_000


class _WholeTexts(LogSql):
    may_cut_texts = False


@contextmanager
def open_server_log(
    catalog: Catalog,
    arguments: UsageArguments,
    name: str,
    lines: Iterable[ServerLine],
    warnings: Callable[[], list[str]] = list,
) -> Iterator[QueryLog]:
    """Keep the statements of the connection's database in a scratch file, for as long as the block lasts."""
    coverage, table = LogCoverage(arguments), exp.table_("server_log")
    with catalog.warehouse.scratch() as scratch:
        _load(scratch, _queries(lines, catalog.namespace.database, coverage))
        sql = _WholeTexts(scratch.dialect.usage, table, describe(scratch, table))
        query_log = read_log(scratch, arguments, [LogTable(name, sql)])
        yield replace(coverage.narrowed(query_log, catalog.warehouse), warnings=warnings())


def _queries(lines: Iterable[ServerLine], database: str | None, coverage: LogCoverage) -> Iterator[tuple[Any, ...]]:
    """log_statement writes a statement before it runs, so each is held back to see whether an error follows."""
    running: dict[str | None, tuple[ServerLine, str]] = {}
    for line in lines:
        coverage.note_line(line)
        if line.database and line.database != database:
            continue
        if line.severity == "ERROR" and line.session in running and _is_failure(line, running[line.session][1]):
            yield _row(*running.pop(line.session), succeeded=False)
        if line.session in running and (took := _DURATION.fullmatch(line.message or "")):
            yield _row(*running.pop(line.session), float(took[1]))
        if line.severity != "LOG" or not (found := _STATEMENT.match(line.message or "")):
            continue
        text = found.string[found.end() :]
        coverage.note_statement(line, text, float(found["ms"]) if found["ms"] else None)
        if earlier := running.pop(line.session, None):
            yield _row(*earlier)
        if _SECRET.match(text):
            continue
        if found["ms"]:
            yield _row(line, text, float(found["ms"]))
        else:
            running[line.session] = line, text
        if len(running) > _BATCH_ROWS:
            yield _row(*running.pop(next(iter(running))))
    yield from (_row(*each) for each in running.values())


def _is_failure(error: ServerLine, text: str) -> bool:
    """Of several statements in one text the first ones ran, and an error in PARSE or BIND is a later execution's."""
    return error.query == text and ";" not in text.rstrip("; \n") and error.command not in ("PARSE", "BIND")


def _row(line: ServerLine, text: str, milliseconds: float | None = None, *, succeeded: bool = True) -> tuple[Any, ...]:
    if line.detail and line.detail.startswith(_PREPARED):
        # EXECUTE names only a statement that the session may have prepared long before.
        text = f"{line.detail.removeprefix(_PREPARED)};\n{text}"
    query_id = f"{line.session}/{line.number}" if line.session and line.number else None
    return text, line.at, query_id, line.user, line.application or None, line.database, succeeded, milliseconds


def _load(scratch: ScratchWarehouse, rows: Iterator[tuple[Any, ...]]) -> None:
    import pyarrow as pa

    types = [pa.string(), pa.timestamp("us", "UTC"), *[pa.string()] * 4, pa.bool_(), pa.float64()]
    scratch.execute(_CREATE)
    while batch := list(islice(rows, _BATCH_ROWS)):
        arrays = [pa.array(values, kind) for values, kind in zip(zip(*batch, strict=True), types, strict=True)]
        names = [f"c{place}" for place in range(len(types))]
        scratch.load("INSERT INTO server_log SELECT * FROM batch", pa.record_batch(arrays, names=names))
