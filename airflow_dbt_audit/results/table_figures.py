"""A job that compares many tables keeps these figures of each comparison."""

from dataclasses import dataclass, replace
from typing import Self

from airflow_dbt_audit.results.compare import Inconclusive, Waiver
from airflow_dbt_audit.results.compare_findings import PerSide, RepeatedKeys, RowStatuses
from airflow_dbt_audit.results.explanations import Explanation


@dataclass(frozen=True, kw_only=True)
class TableFigures:
    """It says what became of one table. The keys from ``equal`` to ``waivers`` come from its comparison."""

    map_index: int | None
    """It is the index of the comparison in the plan, and so of its mapped task."""
    status: str
    """It is one of the keys of ``counts``."""
    detail: str | None = None
    """It is the comparison's headline, or says why there is none."""
    equal: bool | None = None
    row_counts: PerSide | None = None
    rows: RowStatuses | None = None
    differing_columns: tuple[str, ...] = ()
    missing_columns: tuple[str, ...] = ()
    """A has these columns, and B lacks them."""
    explanations: tuple[Explanation, ...] = ()
    """These are the comparison's first three. They quote no cell, and no condition that fewer than five rows meet."""
    warnings: tuple[str, ...] = ()
    a_conn_id: str | None = None
    b_conn_id: str | None = None
    repeated_keys: RepeatedKeys | None = None
    inconclusive: tuple[Inconclusive, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    def without_columns(self) -> Self:
        return replace(self, warnings=(), differing_columns=(), missing_columns=(), explanations=())

    def with_kinds_of_waivers_only(self) -> Self:
        kinds = dict.fromkeys(waiver.kind for waiver in self.waivers)
        return replace(
            self,
            waivers=tuple(Waiver(kind, None, kind.replace("_", " ")) for kind in kinds),
            inconclusive=tuple(replace(each, detail=each.reason) for each in self.inconclusive[:1]),
        )
