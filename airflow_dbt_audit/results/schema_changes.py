"""Drift is a list of schema changes, each with its impact on the dbt project."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from airflow_dbt_audit.core.change_kinds import SEVERITIES, without_quoted_values
from airflow_dbt_audit.core.tables import Relation


@dataclass(frozen=True)
class TableName:
    """It holds a table's three names, exactly as they are stored. A dbt_schema_drift table tells only the last."""

    database: str | None
    schema: str | None
    name: str

    @classmethod
    def of(cls, relation: Relation) -> Self:
        return cls(relation.database or None, relation.schema or None, relation.name)

    def as_relation(self) -> Relation:
        return Relation(self.database or "", self.schema or "", self.name)


@dataclass(frozen=True)
class ModelImpact:
    """It says what a change does to one model that uses the column or table."""

    model: str
    unique_id: str
    relation: str | None
    """It is null for an ephemeral model."""
    status: str
    """It is ``breaks`` (the model names what is gone), ``may_break`` (a type changed, or the SQL does not settle it),
    ``protected`` (a safe select gives it a default) or ``affected`` (it runs, but its data or columns change)."""
    evidence: str
    """It is ``column`` if the model names the column, ``star`` if a ``*`` reads it, or ``table`` if only the table is
    known to be read."""
    default: str | None = None
    """A safe select gives the model this value in place of the column."""


@dataclass(frozen=True)
class Impact:
    """It lists all that one change reaches."""

    models: tuple[ModelImpact, ...]
    """The worst hit is first."""
    descendants: tuple[str, ...]
    """These further models are built from those."""
    exposures: tuple[str, ...]
    """These exposures are on any of those models, or on the changed table."""
    by_table: bool
    """It is true if some model's SQL could not be read, so that a column's change was judged by its table."""
    people: int | None
    """So many users queried the models and descendants. It is null unless ``usage`` covers them and names users."""
    queries: int | None
    """It is the sum of their ``user_queries``, so a query that reads two of them counts twice."""
    failing_tests: tuple[str, ...]
    """These dbt tests name what a source lost. ``dbt build`` then skips all below the source, protected or not."""


@dataclass(frozen=True, kw_only=True)
class SchemaChange:
    """It is one difference between two schema profiles."""

    table: str
    column: str | None
    """It is null for a change of the whole table."""
    change: str
    """It is the kind of change, such as ``column_missing``."""
    severity: str
    """It is ``breaking``, ``warning`` or ``info``."""
    before: str | None
    after: str | None
    renamed_to: str | None
    """It names the one added column that fits a missing one, if there is exactly one."""
    detail: str
    """It tells the change in a sentence without a full stop."""
    relation: TableName
    since: datetime | None = None
    """It is the time of the schema profile that first showed the change, if the history tells."""
    impact: Impact | None = None
    """It is null unless a manifest knows the table."""

    @property
    def identity(self) -> str:
        """Return what changed, whatever its severity, time or impact."""
        return json.dumps([*self.relation.as_relation(), self.column, self.change, self.before, self.after])

    @property
    def acceptable(self) -> bool:
        """Tell whether accepting can end the change."""
        return self.change != "default_served"

    def without_values(self) -> Self:
        detail = without_quoted_values(self.detail)
        return self if detail == self.detail else replace(self, before=None, after=None, detail=detail)

    def reaches(self, severity: str) -> bool:
        """Tell whether the change is at least that severe. Nothing reaches ``never``."""
        return severity in SEVERITIES and SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)


@dataclass(frozen=True, kw_only=True)
class ChangeEvent:
    """It is a change from one schema profile to the next."""

    at: datetime
    table: str
    column: str | None
    change: str
    before: str | None
    after: str | None
