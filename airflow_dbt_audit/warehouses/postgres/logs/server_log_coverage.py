"""Tell when the server's log held every statement, by the log itself and by the server's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import pairwise

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.results.query_log import Gap
from airflow_dbt_audit.usage.logs.gaps import TimeSpan, silent_times, span_of
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouses.postgres.logs.role_settings import ROLE_SETTINGS
from airflow_dbt_audit.warehouses.postgres.logs.server_log_lines import ServerLine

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
# This lists each role that can log in, whether all its statements are logged, and whether samples are.
# Where our own role has a setting, the server's cannot be seen, and is taken to be the default.
_LOGGED_ROLES = f"""
WITH own AS ({ROLE_SETTINGS}), effective AS (
  SELECT r.rolname, p.name, COALESCE(
    (SELECT setting FROM own WHERE own.name = p.name AND setrole IN (0, r.oid) ORDER BY setrole DESC LIMIT 1),
    CASE WHEN p.source IN ('user', 'database user', 'client', 'session') THEN p.boot_val ELSE p.setting END
  ) AS setting
  FROM pg_catalog.pg_roles AS r, pg_catalog.pg_settings AS p
  WHERE r.rolcanlogin AND has_database_privilege(r.oid, current_database(), 'CONNECT') AND p.name ~ '^log_'
)
SELECT CAST(rolname AS TEXT),
  bool_or(name = 'log_statement' AND setting = 'all' OR name = 'log_min_duration_statement' AND setting ~ '^0 *[a-z]*$')
    AND NOT bool_or(name = 'log_min_messages' AND setting IN ('fatal', 'panic')),
  bool_or(name = 'log_min_duration_sample' AND setting !~ '^-'
    OR name = 'log_transaction_sample_rate' AND setting <> '0')
FROM effective GROUP BY 1 ORDER BY 1
"""


class LogCoverage:
    """A plain SELECT, or a statement of under a millisecond, is logged only where all are."""

    def __init__(self, arguments: UsageArguments) -> None:
        self._arguments = arguments
        self._days: dict[date, TimeSpan] = {}
        #: By these settings, all statements were logged at some time.
        self._ways: set[str] = set()
        self._reloads: list[tuple[datetime, str, bool]] = []
        self._sets: list[tuple[ServerLine, str]] = []
        #: These are the numbered lines of the server's own processes, which run for as long as it does.
        self._numbers: dict[str, dict[int, datetime]] = defaultdict(dict)

    def note_line(self, line: ServerLine) -> None:
        if line.user:
            return
        if line.session and str(line.number).isdecimal():
            self._numbers[line.session][int(line.number)] = line.at
        if changed := _RELOADED.match(line.message or ""):
            self._reloads.append((line.at, changed[1], bool(_LOGS_ALL.fullmatch(changed[2] or ""))))

    def note_statement(self, line: ServerLine, text: str, milliseconds: float | None) -> None:
        if _CHANGES_NOTHING.match(text) if milliseconds is None else milliseconds < 1:
            self._ways.add(_BY_STATEMENT if milliseconds is None else _BY_DURATION)
            start, end = self._days.get(line.at.date(), (line.at, line.at))
            self._days[line.at.date()] = TimeSpan(min(start, line.at), max(end, line.at))
        if (changed := _SET.match(text)) and not _LOGS_ALL.fullmatch(changed[2]):
            self._sets.append((line, changed[1].lower()))

    def narrowed(self, query_log: QueryLog, warehouse: Warehouse) -> QueryLog:
        """Return a log that covers only the time for which it is whole."""
        arguments, days = self._arguments, sorted(self._days.values())
        gaps = [*silent_times(days, arguments, _HOLE), *self._turned_off(days), *self._lost_lines()]
        within = [gap for gap in gaps if gap.start <= arguments.end and gap.end >= arguments.start]
        partial = [f"The server's log holds only some statements. {_CURE}"] if query_log.covered and not days else []
        return replace(
            query_log,
            covered=span_of(days) or query_log.covered,
            gaps=sorted(within, key=lambda gap: gap.start),
            omissions=[*partial, *self._by_settings(warehouse)],
        )

    def _turned_off(self, days: list[TimeSpan]) -> Iterator[Gap]:
        for at, setting, logs_all in self._reloads:
            if setting in self._ways and not logs_all:
                again = [time for time, _, is_on in self._reloads if is_on] + [day.start for day in days]
                end = min((time for time in again if time >= at), default=max(at, self._arguments.end))
                if end > at:
                    yield Gap(at, end, f"{setting} was changed, so that not every statement was logged. {_CURE}")
        for line, setting in self._sets:
            if setting in self._ways and not self._arguments.excludes(line.user):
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
        roles = warehouse.fetch(_LOGGED_ROLES)
        partial = [name for name, logs_all, _ in roles if not (logs_all or self._arguments.excludes(name))]
        # Settings that log no role at all were changed since, and say nothing of a window that ended long ago.
        is_recent = datetime.now(UTC) - self._arguments.end <= self._arguments.lag
        if partial and (is_recent or any(logs_all or samples for _, logs_all, samples in roles)):
            names = listing(partial, 5)
            yield f"The server does not log every statement of {names}. {_CURE} Or add tools' roles to exclude_users."
