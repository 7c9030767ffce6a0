"""The lines of Postgres's csvlog and jsonlog, from files or from a table.

https://www.postgresql.org/docs/current/runtime-config-logging.html#RUNTIME-CONFIG-LOGGING-CSVLOG
"""

import csv
import gzip
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import chain
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, LogSql, from_micros
from airflow_dbt_audit.warehouse.protocol import Warehouse


class Line(NamedTuple):
    """One record of the log. What it does not have is None or empty."""

    at: datetime
    user: str | None
    database: str | None
    session: str | None
    number: Any
    command: str | None
    severity: str | None
    message: str | None
    detail: str | None
    #: The statement that caused an error.
    query: str | None
    application: str | None


#: For each field: its column in the manual's table, its place in csvlog, and its key in jsonlog.
_FIELDS = (
    ("log_time", 0, "timestamp"),
    ("user_name", 1, "user"),
    ("database_name", 2, "dbname"),
    ("session_id", 5, "session_id"),
    ("session_line_num", 6, "line_num"),
    ("command_tag", 7, "ps"),
    ("error_severity", 11, "error_severity"),
    ("message", 13, "message"),
    ("detail", 14, "detail"),
    ("query", 19, "statement"),
    ("application_name", 22, "application_name"),
)
_CSV_WIDTH = 23
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?"
_STARTS_CSV = re.compile(rf'"?(?:log_time|{_TIME} ?[\w+:-]*)"?,')
_STAMP = re.compile(rf"({_TIME}) ?(?:([A-Za-z]+)|([+-])(\d\d):?(\d\d)?)")
_GZIP = b"\x1f\x8b"
_LONGEST_FIELD = 2**31 - 1
_HOW = "Give files that the server wrote with log_destination = 'csvlog' or 'jsonlog'."


def holds_csvlog(columns: Columns) -> bool:
    """Whether a table is the one into which the Postgres manual loads csvlog."""
    return "query_text" not in columns and columns.keys() >= {"log_time", "error_severity", "message"}


def of_table(warehouse: Warehouse, table: LogSql) -> Iterator[Line]:
    """Its rows, in the order in which each session wrote them."""
    time = table.usage.micros(table.column("log_time"), table.columns["log_time"])
    order = [table.column(name) for name in ("log_time", "session_line_num") if name in table.columns]
    query = table.builder.template(
        "SELECT {time}, {fields} FROM {table} AS l WHERE {time} IS NOT NULL",
        time=time,
        fields=[table.text(name) for name, _, _ in _FIELDS[1:]],
        table=table.table,
    )
    for at, *fields in warehouse.stream(table.builder.render(query.order_by(*order))):
        yield Line(from_micros(int(at)), *fields)


def of_files(paths: Sequence[Any], warehouse: Warehouse, warnings: list[str]) -> tuple[str, Iterator[Line]]:
    """A name for some files, folders or globs, and their lines."""
    name = listing([_label(path) for path in paths], 3)
    files = {str(file): file for path in paths for file in _files(path)}
    return name, _lines([files[key] for key in sorted(files)], name, _Clock(warehouse), warnings)


def _lines(files: Sequence[Any], name: str, clock: "_Clock", warnings: list[str]) -> Iterator[Line]:
    others = []
    for file in files:
        with _opened(file) as text:
            first = text.readline()
            if first.startswith('{"') and '"error_severity"' in first:
                yield from _parsed(_json_rows(chain([first], text)), file, clock)
            elif _STARTS_CSV.match(first):
                yield from _parsed(_csv_rows(chain([first], text)), file, clock)
            elif first:
                others.append(file)
    if len(others) == len(files):
        raise InputError(f"log_files has no csvlog or jsonlog in {name}. {_HOW}")
    # The server writes a plain file beside each of the others, for what it says before it has started to log.
    if odd := [_label(file) for file in others if not re.search(r"\.log\b|^current_logfiles$", file.name)]:
        warnings.append(f"Not read, since they are neither csvlog nor jsonlog: {listing(odd, 5)}.")


def _csv_rows(text: Iterator[str]) -> Iterator[list[Any] | None]:
    csv.field_size_limit(_LONGEST_FIELD)
    for row in csv.reader(text):
        if row and row[0] != "log_time":
            yield [row[place] for _, place, _ in _FIELDS] if len(row) >= _CSV_WIDTH else None


def _json_rows(text: Iterator[str]) -> Iterator[list[Any] | None]:
    for line in filter(str.strip, text):
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        yield [record.get(key) for _, _, key in _FIELDS] if isinstance(record, dict) else None


def _parsed(rows: Iterator[list[Any] | None], file: Any, clock: "_Clock") -> Iterator[Line]:
    """Only the last record may be broken, as it is while the server is still writing it."""
    for number, row in enumerate(rows, 1):
        if row and (at := clock.read(row[0])):
            yield Line(at, *row[1:])
        elif row or next(rows, False) is not False:
            raise InputError(f"Record {number:,} of {_label(file)} is not one of a csvlog or jsonlog. {_HOW}")


class _Clock:
    """Reads the log's times, whose zone is an offset or an abbreviation."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._offsets: dict[str, tzinfo] = {"UTC": UTC}
        self._zone: tzinfo = UTC
        if server := warehouse.dialect.usage.server_log:
            self._offsets |= {name: timezone(timedelta(seconds=by)) for name, by in warehouse.fetch(server.zones)}
            with suppress(ZoneInfoNotFoundError, ValueError):
                self._zone = ZoneInfo(warehouse.fetch(server.log_zone)[0][0])

    def read(self, text: Any) -> datetime | None:
        if not (stamp := _STAMP.fullmatch(str(text))):
            return None
        time, name, sign, hours, minutes = stamp.groups()
        try:
            local = datetime.fromisoformat(time)
        except ValueError:
            return None
        if sign:
            return local.replace(tzinfo=UTC) - int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0))
        # IST or CST means different things around the world, so the server's own zone goes first.
        own = local.replace(tzinfo=self._zone)
        zone = self._zone if own.tzname() == name else self._offsets.get(name)
        return None if zone is None else local.replace(tzinfo=zone).astimezone(UTC)


def _files(given: Any) -> list[Any]:
    from upath import UPath

    with _errors(given):
        path = given if hasattr(given, "glob") else UPath(os.path.expanduser(given))
        pattern: list[str] = []
        while re.search(r"[*?[]", str(path)) and path.parent != path and not path.exists():
            path, pattern = path.parent, [path.name, *pattern]
        found = list(path.glob("/".join(pattern))) if pattern else [path]
        files = [file for each in found for file in (each.rglob("*") if each.is_dir() else [each]) if file.is_file()]
    if not files:
        raise InputError(f"log_files finds no file at {_label(given)}. {_HOW}")
    return files


@contextmanager
def _opened(file: Any) -> Iterator[io.TextIOWrapper]:
    with _errors(file), file.open("rb") as stream:
        is_packed = stream.read(len(_GZIP)) == _GZIP
        stream.seek(0)
        content = gzip.GzipFile(fileobj=stream) if is_packed else stream
        yield io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace", newline="")


@contextmanager
def _errors(path: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"log_files may not read {_label(path)}. Check its permissions.") from None
    except (EOFError, gzip.BadGzipFile, csv.Error):
        raise InputError(f"{_label(path)} in log_files is damaged or cut off. Copy it again.") from None
    except (ValueError, ImportError) as error:
        # This is how a storage says that its URL is wrong or its package is missing.
        raise InputError(f"log_files cannot open {_label(path)}: {error}") from None


def _label(path: Any) -> str:
    """A URL may hold a password or a signature, and labels end up in reports."""
    return re.sub(r"(?<=://)[^/]*@|\?\w+=.*", "", str(path))
