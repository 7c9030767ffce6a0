"""Credit executions to the models and columns that are being judged."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.usage.attribution.attributor import Attribution, TableColumn
from airflow_dbt_audit.usage.attribution.evidence import Batch, ColumnEvidence, Doubt, Doubts, ModelEvidence
from airflow_dbt_audit.usage.model_selection import Model

T = TypeVar("T")


class Ledger:
    """The evidence so far."""

    def __init__(self, models: Sequence[Model], count_star: bool | None) -> None:
        #: By stored table. The shards of one model share their evidence.
        self.models: dict[Relation, ModelEvidence] = {}
        for model in models:
            evidence = ModelEvidence({column: ColumnEvidence() for column in model.columns})
            self.models.update(dict.fromkeys(model.stored, evidence))
        self._is_shared = len(self.models) != len(models)
        #: The columns of any known table that users' statements need, also where they are not judged.
        self.columns_read: set[TableColumn] = set()
        #: Queries that might have read any model.
        self.doubts: Doubts = defaultdict(Doubt)
        #: Why the log may lack reads of any model, in whole sentences.
        self.gaps: list[str] = []
        self._count_star = count_star

    def of(self, model: Model) -> ModelEvidence:
        """The evidence on a model."""
        return self.models[model.stored[-1]]

    def note_last_reads(self, found: Attribution, batch: Batch) -> None:
        """For executions of any time."""
        read: list[ModelEvidence | ColumnEvidence] = [*self._models(found.direct | found.indirect)]
        read += self._columns(found.named | found.star if self._count_star else found.named)
        for evidence in read:
            evidence.last = max(batch.last, evidence.last or batch.last)

    def count(self, found: Attribution, batch: Batch) -> None:
        """What executions in the window surely read."""
        calls = batch.calls
        for model in self._models(found.direct | found.indirect):
            model.by_day.update(batch.by_day)
            model.users |= batch.users
            model.seen(batch.first)
        for model in self._models(found.indirect):
            model.indirect += calls
        for model in self._models(found.other):
            model.other += calls
        self.columns_read |= found.named
        for column in self._columns(found.named):
            column.named += calls
        for column in self._columns(found.star - found.named):
            column.star += calls

    def doubt(self, found: Attribution, batch: Batch) -> None:
        """What they might have read besides."""
        calls = batch.calls
        if found.doubts_all:
            self.doubts[found.doubts_all].add(batch, calls)
        for relation, cause in found.doubted_tables.items():
            for model in self._models({relation} - found.direct - found.indirect):
                model.doubts[cause].add(batch, calls)
        for name, cause in found.doubted_columns.items():
            for column in self._columns({name} - found.named):
                column.doubts[cause].add(batch, calls)

    def count_other_columns(self, named: Collection[TableColumn], star: Iterable[TableColumn], batch: Batch) -> None:
        """The columns that writes and exports in the window read: by name, and only through ``*``."""
        self.columns_read.update(named)
        for column in self._columns(named):
            column.other += batch.calls
        for column in self._columns(star):
            column.other_star += batch.calls

    def doubt_everything(self, reason: str) -> None:
        """The log may lack reads of any model. The reason is whole sentences that say why, and what to do."""
        self.gaps.append(reason)

    def doubt_models(self, reason: str, relations: Iterable[Relation]) -> None:
        """The log may lack reads of these models, and so of all their columns."""
        for model in self._models(relations):
            model.gaps.append(reason)

    def doubt_columns(self, reason: str, columns: Iterable[TableColumn]) -> None:
        """The log may lack reads of these columns."""
        for column in self._columns(columns):
            column.gaps.append(reason)

    def prove_unread(self, relations: Iterable[Relation]) -> None:
        """Counters that cover the window show that no user read these models, which ends all doubt about the log."""
        for model in self._models(relations):
            model.is_unread = True

    def _models(self, relations: Iterable[Relation]) -> list[ModelEvidence]:
        return self._once([self.models[relation] for relation in relations if relation in self.models])

    def _columns(self, columns: Iterable[TableColumn]) -> list[ColumnEvidence]:
        judged = ((self.models[relation].columns, name) for relation, name in columns if relation in self.models)
        return self._once([by_name[name] for by_name, name in judged if name in by_name])

    def _once(self, evidence: list[T]) -> list[T]:
        """A query on many shards is one query on their model."""
        return list({id(each): each for each in evidence}.values()) if self._is_shared else evidence
