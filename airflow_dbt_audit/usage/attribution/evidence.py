"""Add up what the log shows about each model and column."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.rows import TableColumn
from airflow_dbt_audit.usage.attribution.attributor import Attribution
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.models.selection import CheckedModel
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY

T = TypeVar("T")


class TableOrColumn(NamedTuple):
    """An item is a table, or one of its columns."""

    relation: Relation
    column: str | None = None


@dataclass(slots=True)
class Executions:
    """These executions read the same things. Times are in microseconds."""

    #: This is one of their texts.
    text: str
    first: int
    last: int
    by_day: Counter[int] = field(default_factory=Counter)
    users: set[str | None] = field(default_factory=set)

    def add(self, user: str | None, calls: int, first: int, last: int) -> None:
        self.by_day[first // MICROS_A_DAY] += calls
        # Each row brings its own copy of the name.
        self.users.add(user and sys.intern(user))
        if first < self.first:
            self.first = first
        if last > self.last:
            self.last = last

    @property
    def calls(self) -> int:
        return self.by_day.total()


@dataclass(slots=True)
class Doubt:
    """These queries might have read something. The latest is kept, so that a person can look it up in the log."""

    calls: int
    latest: Executions


@dataclass(slots=True, kw_only=True)
class ReadCounts:
    """People read a model or column this often. A model's reads all count as named."""

    #: It takes this many queries to be used.
    threshold: int
    named: int = 0
    star: int = 0
    #: These count the statements that write or export.
    other_named: int = 0
    other_star: int = 0
    last: int | None = None
    doubts: dict[DoubtCause, Doubt] = field(default_factory=dict)


@dataclass(slots=True)
class ModelReadCounts(ReadCounts):
    #: Only the columns that are checked are here.
    columns: dict[str, ReadCounts]
    by_day: Counter[int] = field(default_factory=Counter)
    indirect: int = 0
    background_scans: int = 0
    users: set[str | None] = field(default_factory=set)
    #: A table of this name existed at this time.
    first_seen: int | None = None
    #: The warehouse's counters show that nothing read it, whatever the log lacks.
    is_unread: bool = False


class Evidence:
    """The evidence grows while the log is read. It decides on the models and columns that have the log's window."""

    def __init__(self, models: Sequence[CheckedModel], query_log: QueryLog) -> None:
        self.models, self.log, self.arguments = models, query_log, query_log.arguments
        #: The shards of one model share their counts.
        self.by_table: dict[Relation, ModelReadCounts] = {}
        for model in models:
            columns = {column: ReadCounts(threshold=model.criteria[column].threshold) for column in model.columns}
            counts = ModelReadCounts(columns, threshold=model.criteria[None].threshold)
            self.by_table.update(dict.fromkeys(model.stored, counts))
        #: Users' statements need these columns of any known table, also where they are not checked.
        self.columns_read: set[TableColumn] = set()
        #: These queries might have read any model.
        self.doubts: dict[DoubtCause, Doubt] = {}
        self.queries_read = self.queries_not_understood = self.background_scans = 0

    def of(self, model: CheckedModel) -> ModelReadCounts:
        return self.by_table[model.stored[-1]]

    def items(self, model: CheckedModel) -> dict[TableOrColumn, ReadCounts]:
        """Return the counts of a model and of its checked columns, as far as they have this window."""
        counts, length = self.of(model), self.arguments.length
        return {
            TableOrColumn(model.relation, name): each
            for name, each in [(None, counts), *counts.columns.items()]
            if model.criteria[name].length == length
        }

    def is_used(self, counts: ReadCounts) -> bool:
        return counts.named + (counts.star if self.arguments.count_star else 0) >= counts.threshold

    def undecided(self, model: CheckedModel) -> list[TableOrColumn]:
        """Return what is not used of a model. Only for that do its age, earlier reads and dependants matter."""
        return [item for item, counts in self.items(model).items() if not self.is_used(counts)]

    def note_existence(self, relation: Relation, at: int) -> None:
        if model := self.by_table.get(relation):
            model.first_seen = at if model.first_seen is None else min(at, model.first_seen)

    def note_last_reads(self, found: Attribution, executions: Executions) -> None:
        """Take in executions of any time."""
        columns = self._columns(found.named | found.star if self.arguments.count_star else found.named)
        for counts in (*self._models(found.direct | found.indirect), *columns):
            counts.last = max(executions.last, counts.last or executions.last)

    def count(self, found: Attribution, executions: Executions) -> None:
        """Count what executions in the window surely read."""
        calls = executions.calls
        for relation in found.direct | found.indirect:
            self.note_existence(relation, executions.first)
        for model in self._models(found.direct | found.indirect):
            model.named += calls
            model.by_day.update(executions.by_day)
            model.users |= executions.users
        for model in self._models(found.indirect):
            model.indirect += calls
        self.columns_read |= found.named | found.other_named
        for counts in self._columns(found.named):
            counts.named += calls
        for counts in self._columns(found.star - found.named):
            counts.star += calls
        for counts in (*self._models(found.other), *self._columns(found.other_named)):
            counts.other_named += calls
        for counts in self._columns(found.other_star):
            counts.other_star += calls

    def count_scans(self, tables: Iterable[Relation], calls: int) -> None:
        """Count a BI tool's background scans, which are no reads."""
        self.background_scans += calls
        for model in self._models(tables):
            model.background_scans += calls

    def doubt(self, found: Attribution, executions: Executions) -> None:
        """Note what executions in the window might have read besides."""
        doubted = [(self.doubts, found.doubts_all)] if found.doubts_all else []
        for relation, cause in found.doubted_tables.items():
            doubted += [(model.doubts, cause) for model in self._models({relation} - found.direct - found.indirect)]
        for name, cause in found.doubted_columns.items():
            doubted += [(column.doubts, cause) for column in self._columns({name} - found.named)]
        calls = executions.calls
        for doubts, cause in doubted:
            doubt = doubts.setdefault(cause, Doubt(0, executions))
            doubt.calls += calls
            if executions.last > doubt.latest.last:
                doubt.latest = executions

    def _models(self, relations: Iterable[Relation]) -> list[ModelReadCounts]:
        return self._once([self.by_table[relation] for relation in relations if relation in self.by_table])

    def _columns(self, columns: Iterable[TableColumn]) -> list[ReadCounts]:
        checked = ((self.by_table[relation].columns, name) for relation, name in columns if relation in self.by_table)
        return self._once([by_name[name] for by_name, name in checked if name in by_name])

    def _once(self, counts: list[T]) -> list[T]:
        """A query on many shards is one query on their model."""
        return list({id(each): each for each in counts}.values()) if len(self.by_table) > len(self.models) else counts
