"""Say how much differs, and in which columns, when only a sample of the differing rows could be copied."""

from dataclasses import replace

from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.findings.counts import Counts
from airflow_dbt_audit.compare.findings.groups import fetch_groups
from airflow_dbt_audit.compare.methods.aligned import AlignedSides, KeySample
from airflow_dbt_audit.compare.methods.paired_rows import pair_rows
from airflow_dbt_audit.compare.methods.window import limit_to_overlap
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.transfer import DifferenceEstimate


def estimate_differences(sides: AlignedSides, sample: KeySample) -> Findings:
    """Return "not equal" with an estimate. Checksums that differ do not prove that, but a differing row does."""
    assert sides.transfer
    plan, paired = sides.plan, pair_rows(sides)
    counts = Counts(plan, paired.stats, fetch_groups(paired))
    rows, totals = counts.rows, sample.totals
    found = rows.modified + rows.added + rows.removed + (counts.repeated_keys().conflicting_keys if plan.key else 0)
    if not found and totals.a == totals.b:
        raise InputError(
            f"{sides.transfer.detail} It shows no difference, so there is no verdict. Raise max_transfer_rows, or "
            "narrow the comparison with where. Rows also travel if their key repeats: then leave primary_key out."
        )
    worst = sorted(counts.columns() if plan.key else (), key=lambda column: -column.conflicting_values)

    def scaled(count: int) -> int:
        """Scale a count up, to two digits, which is all that a sample can tell."""
        return round(float(f"{count / sample.share:.2g}"))

    estimate = DifferenceEstimate(
        differing_keys=max(scaled(found), abs(totals.a - totals.b)),
        columns={each.column_name: scaled(each.conflicting_values) for each in worst if each.has_difference},
    )
    return Findings(
        row_counts=totals,
        window=limit_to_overlap(sides, plan.event_time).window(totals) if plan.event_time else None,
        checksums_agree=False,
        transfer=replace(sides.transfer, estimate=estimate),
    )
