"""The server's counts of scans show which tables nothing read between two snapshots, and which something did."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.warehouse.client import Warehouse

SchemaAndName = tuple[str, str]

_CANNOT_SCAN = re.compile(
    r"\s*+(?:grant|revoke|comment|lock|analyze|drop)\b"
    r"|\s*+(?:create\s++table|insert\s++into)\s(?!.*\b(?:select|table|primary|unique|conflict|references|partition)\b)",
    re.IGNORECASE | re.DOTALL,
)
# A scan by ctid or of a sample is not counted as a scan, but its rows are.
# https://www.postgresql.org/docs/current/monitoring-stats.html#MONITORING-PG-STAT-ALL-TABLES-VIEW
_SCANS = """
SELECT CAST(c.oid AS BIGINT), n.nspname, c.relname,
  CASE WHEN c.relkind IN ('r', 'm')
    THEN s.seq_scan + s.seq_tup_read + COALESCE(s.idx_scan, 0) + pg_stat_get_tuples_fetched(c.oid) END
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_stat_all_tables AS s ON s.relid = c.oid
WHERE c.relkind IN ('r', 'm', 'p', 'v', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
# A read of the first of each pair reads the second.
_LINKS = """
SELECT CAST(r.ev_class AS BIGINT), CAST(d.refobjid AS BIGINT)
FROM pg_catalog.pg_rewrite AS r JOIN pg_catalog.pg_depend AS d ON d.classid = r.tableoid AND d.objid = r.oid
WHERE d.refclassid = CAST('pg_catalog.pg_class' AS regclass) AND d.refobjid <> r.ev_class
UNION SELECT CAST(inhparent AS BIGINT), CAST(inhrelid AS BIGINT) FROM pg_catalog.pg_inherits
"""
_RESET = """
SELECT COALESCE(CAST(date_part('epoch', stats_reset) AS TEXT), '')
FROM pg_catalog.pg_stat_database WHERE datname = current_database()
"""


class TableScans(NamedTuple):
    """A snapshot stores this about a table or view."""

    id: int
    #: The state stays the same for as long as nothing scans, rebuilds or replaces it or a table under it. It is None
    #: if no such table has counters.
    state: str | None
    #: This is its own count.
    scans: int | None
    #: A statement since the snapshot before may have scanned it.
    is_named: bool


class ScanChanges(NamedTuple):
    """This happened between two snapshots."""

    #: These were scanned, or are new: a rebuilt table takes its counters with it, and so proves nothing.
    touched: Sequence[SchemaAndName]
    #: These were scanned although no counted statement names them, or are views over such a table.
    unexplained: Sequence[SchemaAndName]
    renamed: Sequence[tuple[SchemaAndName, SchemaAndName]]

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> "ScanChanges":
        lists = json.loads(text)
        touched, unexplained = ([(schema, name) for schema, name in lists[key]] for key in ("touched", "unexplained"))
        return cls(touched, unexplained, [(tuple(old), tuple(new)) for old, new in lists["renamed"]])


class ScanCounts:
    """This class reads the counters as they are now."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._names = warehouse.dialect.names
        [(self._reset,)] = warehouse.fetch(_RESET)
        self._found = {
            id_: ((schema, name), None if scans is None else int(scans))
            for id_, schema, name, scans in warehouse.fetch(_SCANS)
        }
        self._links: dict[int, list[int]] = defaultdict(list)
        for over, under in warehouse.fetch(_LINKS):
            if over in self._found and under in self._found:
                self._links[over].append(under)

    def tables(self, texts: Iterable[str]) -> dict[SchemaAndName, TableScans]:
        """Describe each table and view, given the statements that ran since the snapshot before."""
        ids = {Relation("", *name): id_ for id_, (name, _) in self._found.items()}
        words = TableWords(ids, self._names)
        mentioned = {ids[each] for text in texts if not _CANNOT_SCAN.match(text) for each in words.mentioned_in(text)}
        named = set[int]().union(*map(self._with_all_under, mentioned))
        return {name: TableScans(id_, self._state(id_), own, id_ in named) for id_, (name, own) in self._found.items()}

    def changes(
        self, before: Mapping[SchemaAndName, TableScans], now: Mapping[SchemaAndName, TableScans]
    ) -> ScanChanges:
        by_id = {table.id: (name, table) for name, table in before.items()}
        touched = [name for name, table in now.items() if name not in before or before[name].state != table.state]
        unexplained = set()
        for table in now.values():
            earlier = by_id[table.id][1] if table.id in by_id else table._replace(scans=0)
            # A session reports its scans up to some seconds after its statements, and so maybe a snapshot later.
            if (table.scans or 0) > (earlier.scans or 0) and not (table.is_named or earlier.is_named):
                unexplained.add(table.id)
        over = [name for name, table in now.items() if unexplained and unexplained & self._with_all_under(table.id)]
        renamed = [(by_id[t.id][0], name) for name, t in now.items() if t.id in by_id and by_id[t.id][0] != name]
        return ScanChanges(touched, over, renamed)

    def _state(self, id_: int) -> str | None:
        counts = {each: self._found[each][1] for each in sorted(self._with_all_under(id_))}
        if all(scans is None for scans in counts.values()):
            return None
        return hashlib.sha256(repr((id_, self._reset, counts)).encode()).hexdigest()[:32]

    def _with_all_under(self, id_: int) -> set[int]:
        return reachable([id_], lambda over: self._links.get(over, ()))
