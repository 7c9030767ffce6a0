"""A safe select returns SQL, and what became of each column in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.results.base import Cut, Result


@dataclass(frozen=True)
class SelectedColumn:
    """It says what became of one of ``used_columns``."""

    column_name: str
    status: str
    """It is ``present``, ``renamed``, ``missing`` or ``retired``."""
    read_from: str | None
    """It is the table's column that is read, or null where a default is given."""


@dataclass(frozen=True, kw_only=True)
class SafeSelectResult(Result):
    """``safe_select`` returns SQL that reads the columns that are there, and gives defaults for the others."""

    kind = "safe_select"
    cuts = (Cut("each column's status", lambda result: replace(result, columns=())),)

    table: str
    relation: Mapping[str, str] | None
    """It has ``database``, ``schema`` and ``name``, and is null where dbt_schema_drift's rows do not tell them."""
    table_missing: bool
    profiled_at: datetime | None
    select_list: str
    """It goes between your SELECT and FROM."""
    missing_defaults: Mapping[str, str]
    """It has the SQL of the default for each column that is missing."""
    query: str
    """It is the whole query. If the table is missing, it gives no rows."""
    columns: tuple[SelectedColumn, ...]

    @property
    def has_findings(self) -> bool:
        return bool(self.missing_defaults)

    @property
    def datasets(self) -> tuple[list[Relation], list[Relation]]:
        return [Relation(**self.relation)] if self.relation else [], []
