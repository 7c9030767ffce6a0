"""What the server's counts of scans show between two snapshots: which tables nothing read, and which something did."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.usage.logs.table_words import Keywords
from airflow_dbt_audit.warehouse.dialect.usage_server import CountersSql
from airflow_dbt_audit.warehouse.protocol import Row, Warehouse

#: A schema and a name.
Name = tuple[str, str]

_CANNOT_SCAN = re.compile(
    r"\s*+(?:grant|revoke|comment|lock|analyze|drop)\b"
    r"|\s*+(?:create\s++table|insert\s++into)\s(?!.*\b(?:select|table|primary|unique|conflict|references|partition)\b)",
    re.IGNORECASE | re.DOTALL,
)


class TableScans(NamedTuple):
    """A table or view at one snapshot."""

    id: int
    #: Stays the same for as long as nothing scans, rebuilds or replaces it or a table under it. None if no such
    #: table has counters.
    state: str | None
    #: Its own count.
    scans: int | None
    #: Whether a statement since the snapshot before may have scanned it.
    is_named: bool


class Changes(NamedTuple):
    """What happened between two snapshots."""

    #: Those that were scanned, or that are new: a rebuilt table takes its counters with it, and so proves nothing.
    touched: Sequence[Name]
    #: Those that were scanned although no counted statement names them, and the views over them.
    unexplained: Sequence[Name]
    renamed: Sequence[tuple[Name, Name]]

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> "Changes":
        lists = json.loads(text)
        touched, unexplained = ([(schema, name) for schema, name in lists[key]] for key in ("touched", "unexplained"))
        return cls(touched, unexplained, [(tuple(old), tuple(new)) for old, new in lists["renamed"]])


class ScanCounts:
    """The counters as one snapshot finds them."""

    def __init__(self, rows: Iterable[Row], links: Iterable[Row], reset: str) -> None:
        self._found = {
            id_: ((schema, name), None if scans is None else int(scans)) for id_, schema, name, scans in rows
        }
        self._reset = reset
        self._links: dict[int, list[int]] = defaultdict(list)
        for over, under in links:
            if over in self._found and under in self._found:
                self._links[over].append(under)

    @classmethod
    def read(cls, warehouse: Warehouse, counters: CountersSql) -> "ScanCounts":
        """The counters as they are now."""
        [(reset,)] = warehouse.fetch(counters.scans_reset)
        return cls(warehouse.fetch(counters.scans), warehouse.fetch(counters.links), reset)

    def tables(self, texts: Iterable[str]) -> dict[Name, TableScans]:
        """Each table and view, given the statements that ran since the snapshot before."""
        ids = {Relation("", *name): id_ for id_, (name, _) in self._found.items()}
        keywords = Keywords(ids)
        mentioned = {
            ids[each] for text in texts if not _CANNOT_SCAN.match(text) for each in keywords.mentioned_in(text)
        }
        named = set[int]().union(*map(self._reach, mentioned))
        return {name: TableScans(id_, self._state(id_), own, id_ in named) for id_, (name, own) in self._found.items()}

    def changes(self, before: Mapping[Name, TableScans], now: Mapping[Name, TableScans]) -> Changes:
        by_id = {table.id: (name, table) for name, table in before.items()}
        touched = [name for name, table in now.items() if name not in before or before[name].state != table.state]
        unexplained = set()
        for table in now.values():
            earlier = by_id[table.id][1] if table.id in by_id else table._replace(scans=0)
            # A session reports its scans up to some seconds after its statements, and so maybe a snapshot later.
            if (table.scans or 0) > (earlier.scans or 0) and not (table.is_named or earlier.is_named):
                unexplained.add(table.id)
        over = [name for name, table in now.items() if unexplained and unexplained & self._reach(table.id)]
        renamed = [(by_id[t.id][0], name) for name, t in now.items() if t.id in by_id and by_id[t.id][0] != name]
        return Changes(touched, over, renamed)

    def _state(self, id_: int) -> str | None:
        counts = {each: self._found[each][1] for each in sorted(self._reach(id_))}
        if all(scans is None for scans in counts.values()):
            return None
        return hashlib.sha256(repr((id_, self._reset, counts)).encode()).hexdigest()[:32]

    def _reach(self, id_: int) -> set[int]:
        """It, and all that lies under it."""
        found, pending = {id_}, [id_]
        while pending:
            new = set(self._links.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found
