"""When the server's log held every statement, by the log itself and by the server's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import pairwise

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.results.usage import Gap
from airflow_dbt_audit.usage.logs.gaps import Span, holes
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.logs.server_log_records import Line
from airflow_dbt_audit.warehouse.protocol import Warehouse

_FLAGS = re.IGNORECASE | re.DOTALL
_COMMENTS = r"(?:\s++|/\*.*?\*/|--[^\n]*+)*+"
#: With log_statement = ddl or mod, such a text is not logged.
_CHANGES_NOTHING = re.compile(rf"{_COMMENTS}(?:select|begin|commit|show|set)\b(?!.*(?:\binto\b|;\s*+\w))", _FLAGS)
_BY_STATEMENT, _BY_DURATION = "log_statement", "log_min_duration_statement"
_SETTING = rf"({_BY_STATEMENT}|{_BY_DURATION})"
_RELOADED = re.compile(rf'parameter "{_SETTING}" (?:changed to "(.*)"|removed from)')
_SET = re.compile(
    rf"{_COMMENTS}(?:alter\s++(?:role|user|database)\s[^;]*?)?set\s++(?:session\s++|local\s++)?{_SETTING}"
    r"\s*+(?:=|to)\s*+'?([\w-]+)",
    _FLAGS,
)
_LOGS_ALL = re.compile(r"all|0\s*[a-z]*|default", re.IGNORECASE)
_CURE = "Set log_statement = 'all' or log_min_duration_statement = 0, with lc_messages in English."
_HOLE = f"Files are missing, or the server did not log every statement then. {_CURE}"


class Coverage:
    """A plain SELECT, or a statement of under a millisecond, is logged only where all are."""

    def __init__(self, options: UsageArguments) -> None:
        self._options = options
        self._excluded = {user.lower() for user in options.exclude_users or ()}
        self._days: dict[date, Span] = {}
        #: The settings by which all statements were logged at some time.
        self._ways: set[str] = set()
        self._reloads: list[tuple[datetime, str, bool]] = []
        self._sets: list[tuple[Line, str]] = []
        #: The numbered lines of the server's own processes, which run for as long as it does.
        self._numbers: dict[str, dict[int, datetime]] = defaultdict(dict)

    def note_line(self, line: Line) -> None:
        if line.user:
            return
        if line.session and str(line.number).isdecimal():
            self._numbers[line.session][int(line.number)] = line.at
        if changed := _RELOADED.match(line.message or ""):
            self._reloads.append((line.at, changed[1], bool(_LOGS_ALL.fullmatch(changed[2] or ""))))

    def note_statement(self, line: Line, text: str, milliseconds: float | None) -> None:
        if _CHANGES_NOTHING.match(text) if milliseconds is None else milliseconds < 1:
            self._ways.add(_BY_STATEMENT if milliseconds is None else _BY_DURATION)
            start, end = self._days.get(line.at.date(), (line.at, line.at))
            self._days[line.at.date()] = Span(min(start, line.at), max(end, line.at))
        if (changed := _SET.match(text)) and not _LOGS_ALL.fullmatch(changed[2]):
            self._sets.append((line, changed[1].lower()))

    def apply(self, query_log: QueryLog, warehouse: Warehouse) -> None:
        """Narrow the time that a log covers to that for which it is whole."""
        options, days = self._options, sorted(self._days.values())
        if days:
            query_log.start, query_log.end = days[0].start, days[-1].end
        elif query_log.start:
            query_log.omissions.append(f"The server's log holds only some statements. {_CURE}")
        gaps = [*holes(days, options, _HOLE), *self._turned_off(days), *self._lost_lines()]
        query_log.gaps += sorted(
            (gap for gap in gaps if gap.start <= options.end and gap.end >= options.start), key=lambda gap: gap.start
        )
        query_log.omissions += self._by_settings(warehouse)

    def _turned_off(self, days: list[Span]) -> Iterator[Gap]:
        for at, setting, logs_all in self._reloads:
            if setting in self._ways and not logs_all:
                again = [time for time, _, is_on in self._reloads if is_on] + [day.start for day in days]
                end = min((time for time in again if time >= at), default=max(at, self._options.end))
                if end > at:
                    yield Gap(at, end, f"{setting} was changed, so that not every statement was logged. {_CURE}")
        for line, setting in self._sets:
            if setting in self._ways and (line.user or "").lower() not in self._excluded:
                yield Gap(
                    line.at, line.at, f"The role {line.user} set {setting} so that not every statement is logged."
                )

    def _lost_lines(self) -> Iterator[Gap]:
        for numbers in self._numbers.values():
            for (before, start), (after, end) in pairwise(sorted(numbers.items())):
                if after > before + 1:
                    yield Gap(start, end, "The server numbers its lines, and some are missing. Add the files.")

    def _by_settings(self, warehouse: Warehouse) -> Iterator[str]:
        """One role's statements can make the log look whole while another's are left out."""
        server = warehouse.dialect.usage.server_log
        roles = warehouse.fetch(server.roles) if server else []
        partial = [row for row in roles if not row[1] and row[0].lower() not in self._excluded]
        # Settings that log no role at all were changed since, and say nothing of a window that ended long ago.
        is_recent = datetime.now(UTC) - self._options.end <= self._options.lag
        if partial and (is_recent or any(logs_all or samples for _, logs_all, samples in roles)):
            names = listing([name for name, *_ in partial], 5)
            yield f"The server does not log every statement of {names}. {_CURE} Or add tools' roles to exclude_users."
