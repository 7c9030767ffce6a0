"""The consumers of paired rows turn them into counts, samples and details."""

from collections.abc import Mapping
from dataclasses import dataclass

from airflow_dbt_audit.results.compare import DetailsLocation, EventTimeWindow
from airflow_dbt_audit.results.compare_findings import (
    ColumnResult,
    ModifiedSample,
    PerSide,
    RepeatedKeys,
    RowStatuses,
    Sample,
)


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
