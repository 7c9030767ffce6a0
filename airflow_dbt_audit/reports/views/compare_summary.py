"""A comparison's verdict is worded here, with whatever a reader would otherwise take it to cover."""

from collections.abc import Iterator

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.results.compare import COLUMN_WAIVERS, CompareResult
from airflow_dbt_audit.results.compare_findings import ColumnResult, PerSide
from airflow_dbt_audit.results.explanations import Explanation

_EXPLANATIONS_IN_A_SUMMARY = 3
_REASONS = {"policy": "a policy may hide differences", "no_rows": "no rows were left to compare"}


def summary_lines(result: CompareResult) -> Iterator[str]:
    emoji = "❌ " if not result.passed else "🟡 " if is_qualified(result) else "✅ "
    verdict = "; ".join([_verdict(result), *_reservations(result)])
    yield f"{emoji if result.emojis else ''}{'Passed' if result.passed else 'Failed'}: {verdict}."
    telling = [each for each in in_reading_order(result) if _tells_why(each)]
    for each in telling[:_EXPLANATIONS_IN_A_SUMMARY]:
        yield f"Expected: {each.headline}" if is_expected(result, each) else each.headline
    yield from (f"Inconclusive ({each.reason}): {each.detail}" for each in result.inconclusive)
    if surprises := unexpected(result):
        yield f"Not expected: {surprises}."
    yield from what_is_allowed(result)
    if conflicts := [f"{each.column_name} ({each.conflicting_values:,})" for each in conflicting_columns(result)]:
        yield f"Columns with conflicts: {listing(conflicts)}."
    if waived := waiver_phrases(result, most_columns=10):
        yield f"Waived: {'; '.join(waived)}."
    yield from result.warnings


def in_reading_order(result: CompareResult) -> list[Explanation]:
    """Put surprises first, and then those that name a cause or a place before those that only count rows."""
    return sorted(result.explanations or (), key=lambda each: (is_expected(result, each), not _tells_why(each)))


def _tells_why(explanation: Explanation) -> bool:
    return bool(explanation.segment) or explanation.pattern not in (None, "unexplained")


def is_expected(result: CompareResult, explanation: Explanation) -> bool:
    """Tell whether all of an explanation's rows are known to differ as ``expect`` says."""
    if explanation.column_name is not None:
        return expects_column(result, explanation.column_name)
    return result.expected is not None and not result.expected.unexpected_rows


def expects_column(result: CompareResult, name: str) -> bool:
    return result.expected is not None and name not in result.expected.unexpected_columns


def unexpected(result: CompareResult) -> str:
    """Name the differences that ``expect`` does not cover, if it is in force."""
    if not (expected := result.expected):
        return ""
    rows = expected.unexpected_rows and f"{plural(expected.unexpected_rows, 'row')} added, removed or repeated"
    columns = expected.unexpected_columns and f"changes in {listing(expected.unexpected_columns)}"
    return "; ".join(str(part) for part in (columns, rows) if part)


def is_qualified(result: CompareResult) -> bool:
    """Tell whether a pass would be less than plain good news."""
    return bool(result.equal is False or result.inconclusive or _left_out(result))


def labels(result: CompareResult) -> tuple[str, str]:
    a, b = result.a, result.b
    return (a.label, b.label) if a.conn_id == b.conn_id else (f"{a.label} on {a.conn_id}", f"{b.label} on {b.conn_id}")


def conflicting_columns(result: CompareResult) -> list[ColumnResult]:
    """Return the columns with conflicts, the worst first."""
    columns = [column for column in result.columns or () if column.has_difference]
    return sorted(columns, key=lambda column: -column.conflicting_values)


def what_is_allowed(result: CompareResult) -> Iterator[str]:
    """Say which of the differences that were found do not fail the check."""
    if result.equal is not False:
        return
    if result.fail_on == "never":
        yield 'With fail_on="never", differences do not fail the check.'
    elif result.fail_on == "conflicting_values" and result.primary_key:
        yield 'With fail_on="conflicting_values", added and removed rows do not fail the check.'
    if result.max_difference_percent and result.difference_percent:
        yield f"{result.difference_percent:g}% of the keys differ, and {result.max_difference_percent:g}% may."


def waiver_phrases(result: CompareResult, most_columns: int = 1_000) -> list[str]:
    """Return a phrase for each waiver. Those on columns share one phrase for each kind."""
    tolerances = [each.detail for each in result.waivers if each.kind == "tolerance"]
    excluded = [each.detail.removesuffix(" left out") for each in result.waivers if each.kind == "excluded_column"]
    return [
        *([listing(tolerances, most_columns)] if tolerances else []),
        *([f"{listing(excluded, most_columns)} left out"] if excluded else []),
        *(each.detail for each in result.waivers if each.kind not in COLUMN_WAIVERS),
    ]


def _verdict(result: CompareResult) -> str:
    (a, b), counts = labels(result), result.row_counts
    if result.equal is False:
        as_expected = " as expected" if result.expected and result.expected.covers_all else ""
        return f"{b} differs from {a}{as_expected}: {', '.join(_differences(result))}"
    if reasons := dict.fromkeys(_REASONS[each.reason] for each in result.inconclusive):
        return f"comparing {b} with {a} is inconclusive: {' and '.join(reasons)}"
    if not counts:
        return f"{b} has the columns of {a}; rows were not compared"
    if not counts.a:
        emptiness = "both are empty under the filter" if result.where else "both are empty"
        return f"{b} {'equals' if result.equal else 'has as many rows as'} {a} ({emptiness})"
    if result.equal:
        return f"{b} equals {a} ({plural(counts.a, 'row')})"
    return f"{b} has as many rows as {a} ({counts.a:,}); values were not compared"


def _differences(result: CompareResult) -> Iterator[str]:
    rows, counts = result.rows, result.row_counts
    lacking = sum(not (entry.in_b or entry.excluded) for entry in result.schema)
    if rows:
        sizes = {"modified": rows.modified, "added": rows.added, "removed": rows.removed}
        for index, status in enumerate(filter(sizes.get, sizes)):
            yield f"{sizes[status]:,} {status}" if index else f"{plural(sizes[status], 'row')} {status}"
        if result.repeated_keys and (conflicting := result.repeated_keys.conflicting_keys):
            yield f"{plural(conflicting, 'repeated key')} with different rows"
    elif result.transfer and (estimate := result.transfer.estimate):
        yield f"about {plural(estimate.differing_keys, 'row')}"
    elif counts and counts.a != counts.b:
        yield f"{plural(counts.b, 'row')} instead of {counts.a:,}"
    elif not lacking:
        yield "the checksums are not the same"
    if lacking:
        yield f"{plural(lacking, 'column')} missing"


def _reservations(result: CompareResult) -> Iterator[str]:
    if result.same_source:
        yield f"both sides are one and the same {'table' if result.a.relation else 'query'}"
    if left_out := _left_out(result):
        yield f"event_time left out {plural(left_out.a, 'row')} of A and {plural(left_out.b, 'row')} of B"
    if result.equal is not False and (added := sum(not (entry.in_a or entry.excluded) for entry in result.schema)):
        yield f"B has {plural(added, 'more column')}"


def _left_out(result: CompareResult) -> PerSide | None:
    return result.window.left_out if result.window and result.window.left_out != PerSide(0, 0) else None
