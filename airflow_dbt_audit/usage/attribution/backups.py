"""Tell a backup of the whole database, which needs no table in particular, from an export of some."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import median_high

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.usage.logs.entries import Entry
from airflow_dbt_audit.usage.logs.query_log import QueryLog

_NAME = r'((?:"(?:[^"]|"")++"|[\w$]++)\.(?:"(?:[^"]|"")++"|[\w$]++))'
_DUMP = re.compile(
    rf"(?:COPY {_NAME} (?:\(.*\))? TO stdout|DECLARE _pg_dump_cursor CURSOR FOR SELECT .* FROM ONLY {_NAME});?\s*",
    re.DOTALL,
)
#: A backup misses the tables that are newer than it or that it excludes, and those that only hold partitions.
_MOST = 0.75


class Backups:
    """Holds back statements in pg_dump's spelling, until it is known how much of the database each user copied."""

    def __init__(self, source: QueryLog, names: NameRules) -> None:
        self._source, self._names = source, names
        self._held: dict[str | None, list[tuple[tuple[str, ...], Entry]]] = defaultdict(list)

    def without_dumps(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """The entries that cannot be part of a backup. The others are kept for :meth:`exports`."""
        for entry in entries:
            if (text := entry.text) and text[0] in "CD" and (dump := _DUMP.fullmatch(text)):
                table = tuple(map(self._names.stored, self._names.split(dump[1] or dump[2])))
                self._held[entry.user].append((table, entry))
            else:
                yield entry

    def exports(self) -> Iterator[Entry]:
        """The entries of users who copied only some tables, and of tables that they copied more often than most."""
        stored = {table[1:] for table in self._source.stored_tables()} if self._held else set()
        for user, held in self._held.items():
            copies = Counter[tuple[str, ...]]()
            for table, entry in held:
                copies[table] += int(entry.calls)
            counts = [copies[table] for table in stored if copies[table]]
            backups = median_high(counts) if counts and len(counts) >= _MOST * len(stored) else 0
            yield from (entry for table, entry in held if copies[table] > backups or not entry.calls)
            if backups:
                by = f" by {user}" if user else ""
                self._source.blind_spots.append(f"Backups of the whole database{by} do not count as reads.")


def is_dump(text: str) -> bool:
    """Whether pg_dump may have sent a statement."""
    return bool(_DUMP.fullmatch(text))
