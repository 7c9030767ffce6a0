"""Find what depends on the models by dbt's tests, hooks and macros in the log, where no manifest tells."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.finder import DependantSql, DependencyFinder, Found
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency

#: dbt's comment names the node that ran a statement, or else the connection.
_NODE = re.compile(
    r'"node_id"\s*:\s*"(test|source|model|snapshot)\.[^".]*\.([^"]*)|"connection_name"\s*:\s*"(master\b|macro_)([^"]*)'
)
_NAMES = {"source": "the freshness check of {}", "master": "an on-run-start or on-run-end hook", "macro_": "macro {}"}
#: This is how dbt itself asks which columns a table or a query has.
_ASKS_FOR_COLUMNS = re.compile(r"__dbt_sbq|\(describe\s")
_WHOSE_TEST = "it reads this and another model, and only a manifest tells whose test it is"
#: A model's macros run just before it is built, and its hooks around that: within this many microseconds.
_SAME_RUN = 6 * 3600 * 1_000_000


class DbtSender(NamedTuple):
    """A sender is what in a dbt project ran a statement."""

    kind: str
    name: str


def sender_of(text: str) -> DbtSender | None:
    """Read the sender from dbt's default query comment."""
    found = _NODE.search(text)
    return found and DbtSender(found[1] or found[3], found[2] or found[4] or "")


class _LoggedSelect(NamedTuple):
    sender: DbtSender
    text: str
    session: Namespace
    last: int

    def run_by(self, name: str, owner: Relation | None = None, doubt: str | None = None) -> DependantSql:
        return DependantSql(Dependant("dependant", name, owner), self.text, self.session, doubt=doubt, keeps_rows=False)


class LoggedSelects:
    """This keeps one text of each shape that a test, a freshness check, a hook or a macro ran."""

    def __init__(self, finder: DependencyFinder) -> None:
        self._finder = finder
        self._selects: dict[Hashable, _LoggedSelect] = {}
        self._builds: dict[DbtSender, dict[Relation, int]] = defaultdict(dict)

    def note(self, sender: DbtSender, text: str, session: Namespace, at: int) -> None:
        """Take in a statement that builds no model."""
        if not _ASKS_FOR_COLUMNS.search(text):
            key = sender, session, self._finder.lexer.shape(text)[0]
            if key not in self._selects or self._selects[key].last < at:
                self._selects[key] = _LoggedSelect(sender, text, session, at)

    def note_build(self, sender: DbtSender, table: Relation, at: int) -> None:
        """Note that a node created a table, whose name may be an alias."""
        self._builds[sender][table] = max(at, self._builds[sender].get(table, at))

    def find(self) -> Iterator[Found]:
        for select in self._selects.values():
            kind, name = select.sender
            if kind == "test":
                yield from self._in_test(select)
            elif kind in _NAMES:
                yield select.run_by(_NAMES[kind].format(name))
            elif len(builds := self._builds[select.sender]) == 1:
                [(table, built)] = builds.items()
                if abs(built - select.last) < _SAME_RUN:
                    yield select.run_by(f"a hook or macro of {name}", table)

    def _in_test(self, select: _LoggedSelect) -> Iterator[Found]:
        reads, (name, _, hashed) = self._finder.read(select.text, select.session), select.sender.name.partition(".")
        tables = [table for table, sure in reads.tables if sure]
        # Only a generic test has a hash in its id, and by default it has its column in its name.
        own = [
            TableOrColumn(table, column) for table, column in reads.needs if hashed or column.lower() in name.lower()
        ]
        for table in tables:
            query = select.run_by(f"test {name}", table, _WHOSE_TEST if len(tables) > 1 else None)
            is_column_test = own and len(tables) == len(reads.needs) == 1
            yield Dependency(own[0], query.dependant, passed_as=own[0].column) if is_column_test else query
