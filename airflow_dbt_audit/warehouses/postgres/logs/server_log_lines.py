"""Read the lines of Postgres's csvlog and jsonlog, from files or from a table.

https://www.postgresql.org/docs/current/runtime-config-logging.html#RUNTIME-CONFIG-LOGGING-CSVLOG
"""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import chain
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from airflow_dbt_audit.core.paths import as_path, opening, path_label
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage.logs.query_log import reading_log
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.usage import Columns, LogSql, from_micros


class ServerLine(NamedTuple):
    """A line is one record of the log. What it does not have is None or empty."""

    at: datetime
    user: str | None
    database: str | None
    session: str | None
    number: Any
    command: str | None
    severity: str | None
    message: str | None
    detail: str | None
    #: This statement caused the error.
    query: str | None
    application: str | None


#: Each field has its column in the manual's table, its place in csvlog, and its key in jsonlog.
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
_ZONES = "SELECT abbrev, date_part('epoch', utc_offset) FROM pg_catalog.pg_timezone_abbrevs"
_GZIP = b"\x1f\x8b"
_LONGEST_FIELD = 2**31 - 1
_HOW = "Give files that the server wrote with log_destination = 'csvlog' or 'jsonlog'."


def holds_csvlog(columns: Columns) -> bool:
    """Tell whether a table is the one into which the Postgres manual loads csvlog."""
    return "query_text" not in columns and columns.keys() >= {"log_time", "error_severity", "message"}


def lines_of_table(warehouse: Warehouse, name: str, table: LogSql) -> Iterator[ServerLine]:
    """Stream a table's rows, in the order in which each session wrote them."""
    time = table.usage.micros(table.column("log_time"), table.columns["log_time"])
    order = [table.column(each) for each in ("log_time", "session_line_num") if each in table.columns]
    query = table.builder.template(
        "SELECT {time}, {fields} FROM {table} AS l WHERE {time} IS NOT NULL",
        time=time,
        fields=[table.text(column) for column, _, _ in _FIELDS[1:]],
        table=table.table,
    )
    with reading_log(warehouse, name):
        for at, *fields in warehouse.stream(table.builder.render(query.order_by(*order))):
            yield ServerLine(from_micros(int(at)), *fields)


class LogFiles:
    """These are the files that some paths, folders or globs lead to."""

    def __init__(self, paths: Sequence[Any], warehouse: Warehouse) -> None:
        self.name = listing([path_label(path) for path in paths], 3)
        self._files = {str(file): file for path in paths for file in _files(path)}
        self._clock = _TimeReader(warehouse)
        self._others: list[Any] = []

    def lines(self) -> Iterator[ServerLine]:
        for _, file in sorted(self._files.items()):
            with _opened(file) as text:
                first = text.readline()
                if first.startswith('{"') and '"error_severity"' in first:
                    yield from _parsed(_json_rows(chain([first], text)), file, self._clock)
                elif _STARTS_CSV.match(first):
                    yield from _parsed(_csv_rows(chain([first], text)), file, self._clock)
                elif first:
                    self._others.append(file)
        if len(self._others) == len(self._files):
            raise InputError(f"log_files has no csvlog or jsonlog in {self.name}. {_HOW}")

    def warnings(self) -> list[str]:
        """Name the files that :meth:`lines` has left out."""
        # The server writes a plain file beside each of the others, for what it says before it has started to log.
        odd = [path_label(file) for file in self._others if not re.search(r"\.log\b|^current_logfiles$", file.name)]
        return [f"Not read, since they are neither csvlog nor jsonlog: {listing(odd, 5)}."] if odd else []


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


def _parsed(rows: Iterator[list[Any] | None], file: Any, clock: "_TimeReader") -> Iterator[ServerLine]:
    """Only the last record may be broken, as it is while the server is still writing it."""
    for number, row in enumerate(rows, 1):
        if row and (at := clock.read(row[0])):
            yield ServerLine(at, *row[1:])
        elif row or next(rows, False) is not False:
            raise InputError(f"Record {number:,} of {path_label(file)} is not one of a csvlog or jsonlog. {_HOW}")


class _TimeReader:
    """The zone of the log's times is an offset or an abbreviation."""

    def __init__(self, warehouse: Warehouse) -> None:
        offsets = {name: timezone(timedelta(seconds=by)) for name, by in warehouse.fetch(_ZONES)}
        self._offsets: dict[str, tzinfo] = {"UTC": UTC, **offsets}
        self._zone: tzinfo = UTC
        with suppress(ZoneInfoNotFoundError, ValueError):
            self._zone = ZoneInfo(warehouse.fetch("SELECT current_setting('log_timezone')")[0][0])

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
    path = as_path("log_files", given)
    with opening("log_files", given):
        pattern: list[str] = []
        while re.search(r"[*?[]", str(path)) and path.parent != path and not path.exists():
            path, pattern = path.parent, [path.name, *pattern]
        found = list(path.glob("/".join(pattern))) if pattern else [path]
        files = [file for each in found for file in (each.rglob("*") if each.is_dir() else [each]) if file.is_file()]
    if not files:
        raise InputError(f"log_files finds no file at {path_label(given)}. {_HOW}")
    return files


@contextmanager
def _opened(file: Any) -> Iterator[io.TextIOWrapper]:
    try:
        with opening("log_files", file), file.open("rb") as stream:
            is_packed = stream.read(len(_GZIP)) == _GZIP
            stream.seek(0)
            content = gzip.GzipFile(fileobj=stream) if is_packed else stream
            yield io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace", newline="")
    except (EOFError, gzip.BadGzipFile, csv.Error):
        raise InputError(f"{path_label(file)} in log_files is damaged or cut off. Copy it again.") from None
