"""Turn a comparison's findings into its result, with the verdict, the waivers and the warnings."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime
from fractions import Fraction
from typing import NamedTuple

from airflow_dbt_audit.compare.findings import Findings, Unexpected
from airflow_dbt_audit.compare.findings.counts import percent
from airflow_dbt_audit.compare.findings.queries import finding_queries
from airflow_dbt_audit.compare.inconclusive import allowances, doubts, find_gaps, find_policies
from airflow_dbt_audit.compare.planning.normalize import normalization_waivers
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.sides import are_one
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.results.compare import CompareResult, waivers_of
from airflow_dbt_audit.results.explanations import Expected

_NAMES_IN_A_WARNING = 10


class _Verdict(NamedTuple):
    equal: bool | None
    passed: bool
    difference_percent: float | None = None


def make_result(plan: Plan, found: Findings) -> CompareResult:
    """Return the result. A gap in the evidence turns "equal" into "unknown", but differences that were found stand."""
    arguments, verdict, policies = plan.arguments, _verdict(plan, found), find_policies(plan)
    gaps = find_gaps(plan, found, policies)
    lacking = [entry.column_name for entry in plan.schema if not (entry.in_b or entry.excluded)]
    expected = _expected(plan, found, lacking)
    lacks_columns = bool(set(lacking) & set(expected.unexpected_columns) if expected else lacking)
    inconclusive = doubts(gaps, arguments.allow)
    result = CompareResult(
        equal=False if lacking or verdict.equal is False else None if inconclusive else verdict.equal,
        # Differences that may pass do not help an inconclusive check, since what is hidden may hold any number more.
        passed=(verdict.passed and not lacks_columns and not inconclusive) or arguments.fail_on == "never",
        difference_percent=verdict.difference_percent,
        inconclusive=inconclusive,
        unchecked=tuple(policies.unchecked),
        same_source=are_one(plan.a.side, plan.b.side),
        a=plan.a.side.name,
        b=plan.b.side.name,
        depth=arguments.depth,
        fail_on=arguments.fail_on,
        emojis=arguments.emojis,
        primary_key=plan.key_names,
        primary_key_source=plan.key.source if plan.key else None,
        where=plan.masks.shown_filter(arguments.where),
        tolerance={column: each.as_argument() for column, each in arguments.tolerances.items()},
        max_difference_percent=arguments.max_difference_percent,
        schema=plan.schema,
        row_counts=found.row_counts,
        window=found.window,
        null_keys=found.null_keys,
        rows=found.rows,
        repeated_keys=found.repeated_keys,
        columns=found.columns,
        samples=found.samples,
        extra_samples=found.extra_samples,
        queries=finding_queries(plan, found),
        compared_on=datetime.now(UTC).date(),
        details=found.details,
        explanations=found.explanations,
        expected=expected,
        transfer=found.transfer,
    )
    return replace(
        result,
        waivers=(
            *waivers_of(result),
            *plan.path_waivers,
            *normalization_waivers(arguments),
            *allowances(gaps, arguments.allow),
        ),
        warnings=(
            *plan.warnings,
            *_about_sides(result),
            *_about_columns(result),
            *_about_keys(result, plan),
            *found.warnings,
            *_about_estimate(result, plan),
        ),
    )


def _verdict(plan: Plan, found: Findings) -> _Verdict:
    """Decide by the rows alone. Equal row counts prove nothing, so they leave ``equal`` open."""
    if not (rows := found.rows):
        differs = found.checksums_agree is False or (found.row_counts and found.row_counts.a != found.row_counts.b)
        return _Verdict(equal=False, passed=False) if differs else _Verdict(found.checksums_agree, passed=True)
    unexpected = found.unexpected or _differences(found)
    only_conflicts = plan.arguments.fail_on == "conflicting_values" and plan.key
    failing = unexpected.modified + unexpected.repeated + (0 if only_conflicts else unexpected.unmatched)
    keys = sum(astuple(rows))
    allowed = Fraction(str(plan.arguments.max_difference_percent)) * keys / 100
    return _Verdict(not _differences(found).total, failing <= allowed, percent(failing, keys))


def _differences(found: Findings) -> Unexpected:
    """Return all differing rows, which is what is unexpected where nothing is expected."""
    assert found.rows
    repeated = found.repeated_keys.conflicting_rows if found.repeated_keys else 0
    return Unexpected((), found.rows.modified, found.rows.added + found.rows.removed, repeated)


def _expected(plan: Plan, found: Findings, lacking: Sequence[str]) -> Expected | None:
    if not (plan.expectation and plan.arguments.expect and (unexpected := found.unexpected) is not None):
        return None
    # A column that is gone differs in every row, and not only in those that may differ.
    may_lack = () if plan.expectation.rows else plan.expectation.columns
    return Expected(
        columns=plan.expectation.columns,
        where=plan.masks.shown_filter(plan.arguments.expect.get("where")),
        rows=_differences(found).total - unexpected.total,
        unexpected_columns=(*unexpected.columns, *(name for name in lacking if name not in may_lack)),
        unexpected_modified=unexpected.modified,
        unexpected_rows=unexpected.unmatched + unexpected.repeated,
    )


def _about_sides(result: CompareResult) -> Iterator[str]:
    if result.same_source:
        yield f"Both sides are the same {'relation' if result.a.relation else 'query'}, so it was compared with itself."
    if result.window and any(astuple(left_out := result.window.left_out)):
        yield (
            f"event_time left out {plural(left_out.a, 'row')} of A and {plural(left_out.b, 'row')} of B, whose "
            f"{result.window.column} lies outside the range that both sides cover."
        )
    if result.row_counts and not any(astuple(result.row_counts)):
        yield "Neither side has any rows."


def about_types(result: CompareResult) -> Iterator[str]:
    if retyped := [
        each for each in result.schema if each.in_a and each.in_b and not (each.type_match or each.excluded)
    ]:
        types = [f"{entry.column_name} ({entry.a_type} in A, {entry.b_type} in B)" for entry in retyped]
        yield f"Types differ in {plural(len(types), 'column')}: {listing(types, _NAMES_IN_A_WARNING)}."


def _about_columns(result: CompareResult) -> Iterator[str]:
    yield from about_types(result)
    wanted = [entry for entry in result.schema if not entry.excluded]
    if lacking := [entry.column_name for entry in wanted if not entry.in_b]:
        yield f"B lacks {plural(len(lacking), 'column')} of A: {listing(lacking, _NAMES_IN_A_WARNING)}."
    if added := [entry.column_name for entry in wanted if not entry.in_a]:
        yield f"Only in B, and so not compared: {listing(added, _NAMES_IN_A_WARNING)}."


def _about_keys(result: CompareResult, plan: Plan) -> Iterator[str]:
    if (nulls := result.null_keys) and any(astuple(nulls)):
        yield f"The key holds a NULL in {plural(nulls.a, 'row')} of A and {plural(nulls.b, 'row')} of B."
    if result.rows and (repeated := result.repeated_keys) and repeated.keys:
        exactly = ", without tolerance" if any(field.tolerance for field in plan.fields) else ""
        outcome = f"differ for {plural(repeated.conflicting_keys, 'key')}" if repeated.conflicting_keys else "agree"
        yield (
            f"The primary key is not unique: {plural(repeated.keys, 'key repeats', 'keys repeat')}, in "
            f"{plural(result.rows.nonunique_pk, 'row')}. These rows are left out of the columns' counts and compared "
            f"as multisets{exactly}, which {outcome}."
        )


def _about_estimate(result: CompareResult, plan: Plan) -> Iterator[str]:
    if not (result.transfer and (estimate := result.transfer.estimate)):
        return
    columns = listing([f"{name} (about {count:,})" for name, count in estimate.columns.items()], _NAMES_IN_A_WARNING)
    yield (
        f"About {plural(estimate.differing_keys, 'key' if plan.key else 'row')} differ"
        f"{f', with conflicts in {columns}' if columns else ''}. That is an estimate, since the rows in doubt are more "
        "than max_transfer_rows. For exact counts, raise it or narrow the comparison with where."
    )
    if plan.arguments.details_table:
        yield "The details table was left as it was."
