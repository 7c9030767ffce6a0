"""Tell whether what depends on a model or column keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn


class Dependant(NamedTuple):
    """A dependant is a model, view, test, trigger or the like that stops working if something goes."""

    #: The kind is its code in a kept model's ``kept_by``.
    kind: str
    name: str
    #: It would be removed together with this table. Without one, it stays.
    owner: Relation | None = None


class Dependency(NamedTuple):
    """A dependant reads a table or column."""

    item: TableOrColumn
    dependant: Dependant
    #: A doubt says why it only might. The words follow "It might be needed by x: ".
    doubt: str | None = None
    #: It would go with this column of the owner: the one that a ``*`` passes the item on as, or that a test is on.
    passed_as: str | None = None

    @property
    def holder(self) -> TableOrColumn | None:
        """Return what has to stay for the dependency to matter."""
        return self.dependant.owner and TableOrColumn(self.dependant.owner, self.passed_as)


class Keep(IntEnum):
    """An item must be kept, may have to be, or can go."""

    NO = 0
    MAYBE = 1
    YES = 2


class DependencyGraph:
    """The graph carries "must stay" from what is in use to all that it depends on, at any depth."""

    def __init__(self, found: Iterable[Dependency], own: Mapping[TableOrColumn, Keep], count_star: bool | None) -> None:
        """:param own: what the log says of items. A table that it does not have was not checked, and so stays."""
        self._by_star = {True: Keep.YES, None: Keep.MAYBE, False: Keep.NO}[count_star]
        self._keep = dict(own)
        self._on: dict[TableOrColumn, list[Dependency]] = defaultdict(list)
        self._by_owner: dict[Relation | None, list[Dependency]] = defaultdict(list)
        for dependency in dict.fromkeys(found):
            self._on[dependency.item].append(dependency)
            self._by_owner[dependency.dependant.owner].append(dependency)
        self._checked = frozenset(self._keep)
        waiting = [dependency for each in self._on.values() for dependency in each]
        while waiting:
            dependency = waiting.pop()
            if (keep := self.keeps(dependency)) > self.must_keep(dependency.item):
                self._keep[dependency.item] = keep
                waiting += self._by_owner[dependency.item.relation]

    def on(self, item: TableOrColumn) -> list[Dependency]:
        """Return all that reads an item or might."""
        return self._on.get(item, [])

    def keeps(self, dependency: Dependency) -> Keep:
        """Tell whether a dependency keeps its item."""
        holder = dependency.holder
        if holder == dependency.item:
            return Keep.NO
        keep = self.must_keep(holder) if holder else Keep.YES
        if holder and holder.column is not None:
            keep = max(keep, min(self._by_star, self.must_keep(TableOrColumn(holder.relation))))
        return min(keep, Keep.MAYBE if dependency.doubt else Keep.YES)

    def is_checked(self, item: TableOrColumn | None) -> bool:
        """Tell whether the log's word on an item is known."""
        return item in self._checked

    def must_keep(self, item: TableOrColumn) -> Keep:
        if item in self._keep:
            return self._keep[item]
        if item.column is None:
            return Keep.YES
        # Nothing shows that a column that was not checked can go, unless its whole table can.
        is_free = self._keep.get(TableOrColumn(item.relation)) is Keep.NO
        return Keep.NO if is_free else Keep.MAYBE
