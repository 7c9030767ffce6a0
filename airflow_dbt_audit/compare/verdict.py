"""Judge what was found, and say what deserves a warning."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from fractions import Fraction

from airflow_dbt_audit.compare.findings.counts import percent
from airflow_dbt_audit.compare.inconclusive import allowances
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.reports.compare_waivers import WAIVING_KEYS, waivers_of_options
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.results.base import as_plain
from airflow_dbt_audit.results.compare import CompareResult, Doubt, RepeatedKeys, RowStatuses, Waiver

_NAMES_IN_A_WARNING = 10


def judged(found: CompareResult, plan: Plan, doubts: Sequence[Doubt], allow: Sequence[str]) -> CompareResult:
    """The result with its verdict, waivers and warnings."""
    counts = found.row_counts
    if found.rows:
        found = _by_rows(found, found.rows)
    elif found.equal is False or (counts and counts.a != counts.b):
        found = replace(found, equal=False, passed=False)
    if plan.lacking:
        found = replace(found, equal=False, passed=False)
    if standing := tuple(doubt for doubt in doubts if doubt.reason not in allow):
        # Differences that may pass do not help: what is hidden may hold any number more.
        found = replace(found, equal=False if found.equal is False else None, passed=False, inconclusive=standing)
    return replace(
        found,
        passed=found.passed or found.fail_on == "never",
        waivers=(*_waivers(found), *allowances(doubts, allow)),
        warnings=(*found.warnings, *_about_sides(found), *_about_columns(found), *_about_keys(found, plan)),
    )


def _waivers(found: CompareResult) -> Iterator[Waiver]:
    plain = {name: as_plain(getattr(found, name)) for name in WAIVING_KEYS}
    return (Waiver(**waiver) for waiver in waivers_of_options(plain))


def _by_rows(found: CompareResult, rows: RowStatuses) -> CompareResult:
    conflicts = rows.modified + (found.repeated_keys or RepeatedKeys()).conflicting_rows
    differences = conflicts + rows.added + rows.removed
    failing = conflicts if found.fail_on == "conflicting_values" and found.primary_key else differences
    keys = sum(astuple(rows))
    allowed = Fraction(str(found.max_difference_percent)) * keys / 100
    return replace(found, equal=not differences, passed=failing <= allowed, difference_percent=percent(failing, keys))


def _about_sides(found: CompareResult) -> Iterator[str]:
    if found.same_source:
        yield f"Both sides are the same {'relation' if found.a.relation else 'query'}, so it was compared with itself."
    if found.window and any(astuple(left_out := found.window.left_out)):
        yield (
            f"event_time left out {plural(left_out.a, 'row')} of A and {plural(left_out.b, 'row')} of B, whose "
            f"{found.window.column} lies outside the range that both sides cover."
        )
    if found.row_counts and not any(astuple(found.row_counts)):
        yield "Neither side has any rows."


def _about_columns(found: CompareResult) -> Iterator[str]:
    wanted = [entry for entry in found.schema if not entry.excluded]
    if retyped := [entry for entry in wanted if entry.in_a and entry.in_b and not entry.type_match]:
        types = [f"{entry.column_name} ({entry.a_type} in A, {entry.b_type} in B)" for entry in retyped]
        yield f"Types differ in {plural(len(types), 'column')}: {listing(types, _NAMES_IN_A_WARNING)}."
    if lacking := [entry.column_name for entry in wanted if not entry.in_b]:
        yield f"B lacks {plural(len(lacking), 'column')} of A: {listing(lacking, _NAMES_IN_A_WARNING)}."
    if added := [entry.column_name for entry in wanted if not entry.in_a]:
        yield f"Only in B, and so not compared: {listing(added, _NAMES_IN_A_WARNING)}."


def _about_keys(found: CompareResult, plan: Plan) -> Iterator[str]:
    if (nulls := found.null_keys) and any(astuple(nulls)):
        yield f"The key holds a NULL in {plural(nulls.a, 'row')} of A and {plural(nulls.b, 'row')} of B."
    if found.rows and (repeated := found.repeated_keys) and repeated.keys:
        exactly = ", without tolerance" if any(field.tolerance for field in plan.fields) else ""
        outcome = f"differ for {plural(repeated.conflicting_keys, 'key')}" if repeated.conflicting_keys else "agree"
        yield (
            f"The primary key is not unique: {plural(repeated.keys, 'key repeats', 'keys repeat')}, in "
            f"{plural(found.rows.nonunique_pk, 'row')}. These rows are left out of the columns' counts and compared "
            f"as multisets{exactly}, which {outcome}."
        )
