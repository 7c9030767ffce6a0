"""Tell a backup of the whole database, which needs no table in particular, from an export of some."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import median_high

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.usage.logs.entries import LogEntry
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog

_NAME = r'((?:"(?:[^"]|"")++"|[\w$]++)\.(?:"(?:[^"]|"")++"|[\w$]++))'
#: A backup misses the tables that are newer than it or that it excludes, and those that only hold partitions.
_MOST = 0.75


class Backups:
    """A backup tool's statements are held back, until it is known how much of the database each user copied."""

    def __init__(self, catalog: ModelCatalog, log_table: Relation | None) -> None:
        self._catalog, self._log_table = catalog, log_table
        statements = "|".join(each.replace("{table}", _NAME) for each in catalog.dialect.usage.dump_statements)
        self.match_dump = re.compile(rf"(?:{statements});?\s*", re.DOTALL).fullmatch
        self._held: dict[str | None, list[tuple[tuple[str, ...], LogEntry]]] = defaultdict(list)
        #: Once the exports are known, these sentences say whose backups were set aside.
        self.blind_spots: list[str] = []

    def without_dumps(self, entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
        """Yield the entries that cannot be part of a backup. The others are kept for :meth:`exports`."""
        names = self._catalog.dialect.names
        for entry in entries:
            if dump := self.match_dump(entry.text or ""):
                table = tuple(map(names.stored, names.split(dump[dump.lastindex or 0])))
                self._held[entry.user].append((table, entry))
            else:
                yield entry

    def exports(self) -> Iterator[LogEntry]:
        """Yield the entries of users who copied only some tables, and of tables that they copied more than most."""
        # The log's own tables may have been filled after the backup that they tell of.
        stored = {
            (table.schema, table.name)
            for table in (self._catalog.stored_tables() if self._held else ())
            if self._log_table not in (table, table._replace(name=table.name.rsplit("__", 1)[0]))
        }
        for user, held in self._held.items():
            copies = Counter[tuple[str, ...]]()
            for table, entry in held:
                copies[table] += int(entry.calls)
            counts = [copies[table] for table in stored if copies[table]]
            backups = median_high(counts) if counts and len(counts) >= _MOST * len(stored) else 0
            yield from (entry for table, entry in held if copies[table] > backups or not entry.calls)
            if backups:
                by = f" by {user}" if user else ""
                self.blind_spots.append(f"Backups of the whole database{by} do not count as reads.")
