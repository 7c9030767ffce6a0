"""What depends on each model and column, and whether that keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation


class Item(NamedTuple):
    """A table, or one of its columns."""

    relation: Relation
    column: str | None = None


class Dependant(NamedTuple):
    """A model, view, test, trigger or the like that stops working if something goes."""

    #: Its code in a kept model's ``kept_by``.
    kind: str
    name: str
    #: The table together with which it would be removed. Without one, it stays.
    owner: Relation | None = None


class Dependency(NamedTuple):
    """That a dependant reads an item."""

    item: Item
    dependant: Dependant
    #: Why it only might, in words that follow "It might be needed by x: ".
    doubt: str | None = None
    #: The owner's column with which it would go: the one that a ``*`` passes the item on as, or that a test is on.
    passed_as: str | None = None

    @property
    def holder(self) -> Item | None:
        """What has to stay for the dependency to matter."""
        return self.dependant.owner and Item(self.dependant.owner, self.passed_as)


class Stays(IntEnum):
    """Whether an item must be kept."""

    NO = 0
    MAYBE = 1
    YES = 2


class Dependencies:
    """Carries "must stay" from what is in use to all that it depends on, at any depth."""

    def __init__(
        self, found: Iterable[Dependency] = (), own: Mapping[Item, Stays] | None = None, count_star: bool | None = None
    ) -> None:
        """:param own: what the log says of items. A table that it does not have was not checked, and so stays."""
        self._by_star = {True: Stays.YES, None: Stays.MAYBE, False: Stays.NO}[count_star]
        self._stays = dict(own or {})
        self._on: dict[Item, list[Dependency]] = defaultdict(list)
        self._held: dict[Relation | None, list[Dependency]] = defaultdict(list)
        for dependency in dict.fromkeys(found):
            self._on[dependency.item].append(dependency)
            self._held[dependency.dependant.owner].append(dependency)
        self._judged = frozenset(self._stays)
        waiting = [dependency for each in self._on.values() for dependency in each]
        while waiting:
            dependency = waiting.pop()
            if (stays := self.keeps(dependency)) > self.of(dependency.item):
                self._stays[dependency.item] = stays
                waiting += self._held[dependency.item.relation]

    def on(self, item: Item) -> list[Dependency]:
        """All that reads an item or might."""
        return self._on.get(item, [])

    def keeps(self, dependency: Dependency) -> Stays:
        """Whether a dependency keeps its item."""
        holder = dependency.holder
        if holder == dependency.item:
            return Stays.NO
        stays = self.of(holder) if holder else Stays.YES
        if holder and holder.column is not None:
            stays = max(stays, min(self._by_star, self.of(Item(holder.relation))))
        return min(stays, Stays.MAYBE if dependency.doubt else Stays.YES)

    def is_judged(self, item: Item | None) -> bool:
        """Whether the log's word on an item is known."""
        return item in self._judged

    def of(self, item: Item) -> Stays:
        """Whether an item must be kept."""
        if item in self._stays:
            return self._stays[item]
        if item.column is None:
            return Stays.YES
        # Nothing shows that a column that was not checked can go, unless its whole table can.
        is_free = self._stays.get(Item(item.relation)) is Stays.NO
        return Stays.NO if is_free else Stays.MAYBE
