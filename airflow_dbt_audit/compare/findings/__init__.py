"""The consumers of paired rows turn them into counts, samples and details."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.results.compare import DetailsLocation, EventTimeWindow
from airflow_dbt_audit.results.compare_findings import (
    ColumnResult,
    ModifiedSample,
    PerSide,
    RepeatedKeys,
    RowStatuses,
    Sample,
)
from airflow_dbt_audit.results.explanations import Explanation
from airflow_dbt_audit.results.transfer import Transfer


class Unexpected(NamedTuple):
    """These are the differences that ``expect`` does not cover."""

    #: These columns have such a conflict, in so many keys.
    columns: tuple[str, ...] = ()
    modified: int = 0
    #: So many rows are added or removed, and so many differ under a key that repeats.
    unmatched: int = 0
    repeated: int = 0

    @property
    def total(self) -> int:
        return self.modified + self.unmatched + self.repeated


@dataclass(frozen=True, kw_only=True)
class Findings:
    """This is all that the rows showed. Whatever the comparison's depth did not reach is None."""

    row_counts: PerSide | None = None
    window: EventTimeWindow | None = None
    checksums_agree: bool | None = None
    null_keys: PerSide | None = None
    rows: RowStatuses | None = None
    repeated_keys: RepeatedKeys | None = None
    columns: tuple[ColumnResult, ...] | None = None
    samples: Mapping[str, tuple[Sample, ...]] | None = None
    extra_samples: tuple[ModifiedSample, ...] = ()
    details: DetailsLocation | None = None
    unexpected: Unexpected | None = None
    explanations: tuple[Explanation, ...] | None = None
    warnings: tuple[str, ...] = ()
    transfer: Transfer | None = None
