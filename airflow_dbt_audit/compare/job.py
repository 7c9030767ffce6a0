"""Compare two relations or queries. This file shows the stages, in their order.

1. ``planning`` finds both sides, settles the arguments, and makes a plan without reading a row.
2. ``methods`` brings both sides' rows into one warehouse, and pairs them.
3. ``findings`` has the consumers of those paired rows: counts, samples and the details table.
4. ``unexpected`` counts what ``expect`` does not cover, and ``explain`` says how and where the rows differ.
5. ``verdict`` turns the findings into a result.

Whatever may show a value, at any stage, goes through ``masking``.
"""

import logging
from contextlib import nullcontext
from dataclasses import replace

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.explain.job import with_explanations
from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.findings.counts import Counts
from airflow_dbt_audit.compare.findings.details_table import DetailsTable
from airflow_dbt_audit.compare.findings.estimate import estimate_differences
from airflow_dbt_audit.compare.findings.examples import with_examples_and_sums
from airflow_dbt_audit.compare.findings.groups import fetch_groups
from airflow_dbt_audit.compare.findings.samples import later_conflicts, samples
from airflow_dbt_audit.compare.masking.errors import with_errors_masked
from airflow_dbt_audit.compare.methods.aligned import AlignedSides
from airflow_dbt_audit.compare.methods.bring_together import bring_together
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows, pair_rows
from airflow_dbt_audit.compare.methods.side_stats import compare_checksums, count_aligned, count_rows
from airflow_dbt_audit.compare.methods.window import limit_to_overlap
from airflow_dbt_audit.compare.planning.dbt_settings import absent_column_waivers
from airflow_dbt_audit.compare.planning.files import file_finders, with_csv_types
from airflow_dbt_audit.compare.planning.final_arguments import final_arguments, with_manifests
from airflow_dbt_audit.compare.planning.plan import Plan, make_plan
from airflow_dbt_audit.compare.planning.sides import Side, find_sides
from airflow_dbt_audit.compare.unexpected import with_unexpected
from airflow_dbt_audit.compare.verdict import make_result
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.warehouse.client import Warehouse

log = logging.getLogger(__name__)


@takes(CompareArguments)
def compare(hook: Warehouse, given: CompareArguments) -> CompareResult:
    """Compare two relations or queries, row by row and column by column. A is the old side and B the new."""
    given = with_manifests(given)
    b_hook = given.b_hook or hook
    with hook.session(), b_hook.session(), file_finders(hook, given) as files:
        a, b = with_errors_masked(lambda: find_sides(hook, b_hook, given, files), given)
        arguments = final_arguments(given, a, b)
        result = with_errors_masked(lambda: _compare_sides(a, b, arguments), arguments)
        return replace(result, waivers=(*result.waivers, *absent_column_waivers(given, a, b)))


def _compare_sides(a: Side, b: Side, arguments: CompareArguments) -> CompareResult:
    plan = make_plan(*with_csv_types(a, b, arguments), arguments)
    log.info("Comparing %r (A) with %r (B) at the depth of %s.", a.label, b.label, arguments.depth)
    return make_result(plan, _read_rows(plan))


def _read_rows(plan: Plan) -> Findings:
    if plan.arguments.depth == "schema":
        return Findings()
    if not plan.paired_fields:
        return Findings(row_counts=count_rows(plan))
    details = DetailsTable(plan, name) if (name := plan.arguments.details_table) else None
    with details.write_lock() if details else nullcontext(), bring_together(plan) as sides:
        if sides.sample:
            return estimate_differences(sides, sides.sample)
        return replace(_compare_in_window(sides, details), transfer=sides.transfer)


def _compare_in_window(sides: AlignedSides, details: DetailsTable | None) -> Findings:
    if not sides.plan.event_time:
        return _compare_aligned(sides, details)
    overlap = limit_to_overlap(sides, sides.plan.event_time)
    found = _compare_aligned(overlap.sides, details)
    return replace(found, window=overlap.window(found.row_counts) if found.row_counts else None)


def _compare_aligned(sides: AlignedSides, details: DetailsTable | None) -> Findings:
    if sides.plan.arguments.depth == "counts":
        return Findings(row_counts=count_aligned(sides))
    if sides.plan.arguments.depth == "checksum":
        row_counts, checksums_agree = compare_checksums(sides)
        return Findings(row_counts=row_counts, checksums_agree=checksums_agree)
    paired = pair_rows(sides)
    return with_explanations(paired, with_unexpected(paired, _consume(paired, details)))


def _consume(paired: PairedRows, details: DetailsTable | None) -> Findings:
    """Run each consumer of the paired rows. Counts and samples share one statement, which sums the rows up."""
    plan, groups = paired.sides.plan, fetch_groups(paired)
    counts = Counts(plan, paired.stats, groups)
    found = Findings(
        row_counts=paired.stats.rows,
        null_keys=paired.stats.null_keys,
        rows=counts.rows,
        repeated_keys=counts.repeated_keys() if plan.key else None,
        columns=counts.columns() if plan.key else None,
        samples=samples(plan, groups),
        extra_samples=later_conflicts(plan, groups),
        details=details.write(paired) if details else None,
    )
    return with_examples_and_sums(paired, found)
