"""What depends on the models by dbt's tests, hooks and macros in the log, where no manifest tells."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder, Query
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Item

#: dbt's comment names the node that ran a statement, or else the connection.
_NODE = re.compile(
    r'"node_id"\s*:\s*"(test|source|model|snapshot)\.[^".]*\.([^"]*)|"connection_name"\s*:\s*"(master\b|macro_)([^"]*)'
)
_NAMES = {"source": "the freshness check of {}", "master": "an on-run-start or on-run-end hook", "macro_": "macro {}"}
#: How dbt itself asks which columns a table or a query has.
_ASKS_FOR_COLUMNS = re.compile(r"__dbt_sbq|\(describe\s")
_WHOSE_TEST = "it reads this and another model, and only a manifest tells whose test it is"
#: In microseconds. A model's macros run just before it is built, and its hooks around that.
_SAME_RUN = 6 * 3600 * 1_000_000


class Sender(NamedTuple):
    """What in a dbt project ran a statement."""

    kind: str
    name: str


def sender_of(text: str) -> Sender | None:
    """By dbt's default query comment."""
    found = _NODE.search(text)
    return found and Sender(found[1] or found[3], found[2] or found[4] or "")


class _Select(NamedTuple):
    sender: Sender
    text: str
    session: Namespace
    last: int


class LoggedSelects:
    """Keeps one text of each shape that a test, a freshness check, a hook or a macro ran."""

    def __init__(self, finder: DependencyFinder) -> None:
        self._finder = finder
        self._selects: dict[Hashable, _Select] = {}
        self._builds: dict[Sender, dict[Relation, int]] = defaultdict(dict)

    def note(self, sender: Sender, text: str, session: Namespace, at: int) -> None:
        """A statement that builds no model."""
        if not _ASKS_FOR_COLUMNS.search(text) and self._finder.is_relevant(text):
            key = sender, session, self._finder.lexer.shape(text)[0]
            if key not in self._selects or self._selects[key].last < at:
                self._selects[key] = _Select(sender, text, session, at)

    def note_build(self, sender: Sender, table: Relation, at: int) -> None:
        """That a node created a table, whose name may be an alias."""
        self._builds[sender][table] = max(at, self._builds[sender].get(table, at))

    def add(self) -> None:
        """Hand them to the finder."""
        for select in self._selects.values():
            kind, name = select.sender
            if kind == "test":
                self._add_test(select)
            elif kind in _NAMES:
                self._add(Dependant("dependant", _NAMES[kind].format(name)), select)
            elif len(builds := self._builds[select.sender]) == 1:
                [(table, built)] = builds.items()
                if abs(built - select.last) < _SAME_RUN:
                    self._add(Dependant("dependant", f"a hook or macro of {name}", table), select)

    def _add(self, dependant: Dependant, select: _Select, doubt: str | None = None) -> None:
        self._finder.add_query(Query(dependant, select.text, select.session, doubt=doubt, keeps_rows=False))

    def _add_test(self, select: _Select) -> None:
        reads, (name, _, hashed) = self._finder.read(select.text, select.session), select.sender.name.partition(".")
        tables = [table for table, sure in reads.tables if sure]
        # Only a generic test has a hash in its id, and by default it has its column in its name.
        own = [Item(*column) for column in reads.needs if hashed or column[1].lower() in name.lower()]
        for table in tables:
            dependant = Dependant("dependant", f"test {name}", table)
            if own and len(tables) == len(reads.needs) == 1:
                self._finder.add_own_test(dependant, own[0])
            else:
                self._add(dependant, select, _WHOSE_TEST if len(tables) > 1 else None)
