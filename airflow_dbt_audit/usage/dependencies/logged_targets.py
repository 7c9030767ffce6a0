"""Learn from dbt's query comments which target builds each node into which table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder
from airflow_dbt_audit.usage.dependencies.logged_selects import DbtSender

_TARGET_NAME = re.compile(r'"target_name"\s*:\s*"([^"]*)"')


class TargetBuild(NamedTuple):
    """A node wrote to this table under this target, if the comment names one."""

    table: Relation
    target: str | None


class LoggedTargets:
    """This keeps the names as they were written, and looks up only those that are asked for."""

    def __init__(self, finder: DependencyFinder) -> None:
        self._finder = finder
        self._written: dict[DbtSender, set[tuple[str, str | None, str | None]]] = defaultdict(set)

    def note(self, sender: DbtSender, name: str, text: str, session: Namespace) -> None:
        """Take in a statement that writes to the named table."""
        target = _TARGET_NAME.search(text)
        self._written[sender].add((name, session.database, target[1] if target else None))

    def builds_of(self, unique_id: str) -> Iterator[TargetBuild]:
        kind, _, name = unique_id.split(".", 2)
        for written, database, target in self._written.get(DbtSender(kind, name), ()):
            if table := self._table(written, database):
                yield TargetBuild(table, target)

    def _table(self, written: str, database: str | None) -> Relation | None:
        """A name without a schema is a temporary table's, and tells nothing."""
        names = self._finder.known.names
        with suppress(InputError):
            parts = [names.stored(part) for part in names.split(written)]
            if len(parts) > 1 and len(found := self._finder.find(written, Namespace(database))) == 1:
                return found[0]
            # The catalog was read only in the databases of the checked models.
            if len(parts) == 3 and parts[0].lower() not in self._finder.known.databases:
                return Relation(*parts)
        return None
