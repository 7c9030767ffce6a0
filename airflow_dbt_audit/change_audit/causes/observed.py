"""Narrow what may differ in a model to what its comparison found."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from airflow_dbt_audit.change_audit.causes.differences import (
    NO_STARTS,
    ROWS,
    ModelDifferences,
    Start,
    StartKind,
    Starts,
    as_expected,
    without_hints,
)
from airflow_dbt_audit.compare.outcomes import differing_columns, missing_columns
from airflow_dbt_audit.results.compare import CompareResult

_NOT_ABOUT_VALUES = ("allowance", "filter", "window")


class Observed(NamedTuple):
    #: These are the starts of the differences that the comparison found, by column and under ``ROWS``.
    found: Mapping[str, Starts]
    #: Readers may inherit these, which include what the comparison did not look at.
    passed_on: ModelDifferences


def is_wholly_equal(outcome: CompareResult) -> bool:
    """Tell whether a comparison shows that a reader can inherit nothing from its table."""
    return bool(outcome.equal) and not _overlooks_rows(outcome) and not any(_overlooked_columns(outcome))


def observe(
    unique_id: str,
    outcome: CompareResult,
    possible: ModelDifferences,
    *,
    expected_columns: Collection[str],
    inherited_columns: Collection[str],
) -> Observed:
    """Give each difference that was found its starts.

    :param expected_columns: The model's own ``expect`` lets these differ in every row.
    :param inherited_columns: The plan added these to the comparison's ``expect``, and so they are not the model's own.
    """
    names = [entry.column_name for entry in sorted(outcome.schema, key=lambda each: each.b_position or 10**9)]
    values = possible.of_values(names)
    coverage = _Coverage(outcome, {name.lower() for name in inherited_columns})
    key_words = set(re.findall(r"\w+", " ".join(outcome.primary_key or ()).lower()))
    in_key = (starts for name, starts in values.items() if key_words.issuperset(re.findall(r"\w+", name.lower())))
    rows = possible.rows.union(*in_key)

    def settled(name: str, starts: Starts, *, may_be_covered: bool = True) -> Starts:
        """The model's own starts get the column's name. What no change accounts for starts in the data."""
        own = frozenset(each._replace(column=name) if each.unique_id == unique_id else each for each in starts)
        own = own if without_hints(own) else own | {Start(StartKind.DATA, unique_id, name)}
        return as_expected(own) if may_be_covered and coverage.covers(name) else own

    found = {name: settled(name, values.get(name, NO_STARTS) | rows) for name in differing_columns(outcome)}
    # That other rows were expected is no reason for a column to be gone.
    unexpected = frozenset(start for start in rows if not start.is_expected)
    found |= {name: settled(name, values[name] | unexpected) for name in missing_columns(outcome)}
    counts = outcome.row_counts
    keys_differ = outcome.primary_key and outcome.rows and (outcome.rows.added or outcome.rows.removed)
    if keys_differ or (counts and counts.a != counts.b):
        found[ROWS] = settled(ROWS, rows)
    if _has_unpaired_differences(outcome):
        compared = [entry.column_name for entry in outcome.schema if entry.in_a and entry.in_b and not entry.excluded]
        for name, starts in _unpaired(unique_id, {name: values[name] for name in compared}, rows, coverage).items():
            found[name] = found.get(name, NO_STARTS) | settled(name, starts, may_be_covered=coverage.holds)
    if outcome.truncated and any(column.values is None for column in outcome.columns or ()):
        found[ROWS] = found.get(ROWS, NO_STARTS) | {Start(StartKind.UNTRACED, unique_id)}
    if outcome.equal is False and not found:
        found[ROWS] = settled(ROWS, rows)
    unseen = expecting(ModelDifferences(values, possible.rows), unique_id, expected_columns)
    return Observed(found, _passed_on(outcome, found, unseen))


def expecting(possible: ModelDifferences, unique_id: str, columns: Collection[str]) -> ModelDifferences:
    """Return the differences of a model that was not compared, with those in the columns marked as expected."""
    wanted = {name.strip().strip('"`').lower() for name in columns}

    def starts(name: str, values: Starts) -> Starts:
        named = frozenset(each._replace(column=name) if each.unique_id == unique_id else each for each in values)
        return as_expected(named) if name.lower() in wanted else named

    marked = {name: starts(name, values) for name, values in possible.columns.items()}
    return replace(possible, columns=marked)


class _Coverage:
    """This tells which of a comparison's differences the model's own ``expect`` covers."""

    def __init__(self, outcome: CompareResult, inherited: Collection[str]) -> None:
        self._expected, self._inherited = outcome.expected, inherited
        #: If only some columns were let differ, these are they.
        self.columns = [name.lower() for name in self._expected.columns] if self._expected else []
        #: This is true if the rows that could not be paired differ in nothing that was not expected.
        self.holds = bool(self._expected and not self._expected.unexpected_rows)

    def covers(self, name: str) -> bool:
        if not self._expected or name.lower() in self._inherited:
            return False
        if name == ROWS:
            return self.holds and not self._inherited
        is_named = not self.columns or name.lower() in self.columns
        return is_named and name not in self._expected.unexpected_columns


def _has_unpaired_differences(outcome: CompareResult) -> bool:
    """Tell whether rows differ of which nobody knows in which columns, as without a key or where it repeats."""
    if not outcome.rows:
        return outcome.equal is False and not missing_columns(outcome)
    if not outcome.primary_key:
        return bool(outcome.rows.added or outcome.rows.removed)
    return bool(outcome.repeated_keys and outcome.repeated_keys.conflicting_rows)


def _unpaired(unique_id: str, values: Mapping[str, Starts], rows: Starts, coverage: _Coverage) -> dict[str, Starts]:
    """Return the starts of rows that differ in unknown columns."""
    if coverage.holds and coverage.columns:
        # The rows were shown to agree in all other columns.
        shown = {name: starts | rows for name, starts in values.items() if name.lower() in coverage.columns}
        return {name: starts for name, starts in shown.items() if without_hints(starts)} or shown
    reached = {name: starts for name, starts in values.items() if without_hints(starts)}
    if without_hints(rows) or not reached:
        return {**reached, ROWS: rows.union(*values.values()) if not reached else rows}
    if coverage.holds or not all(each.is_expected for starts in reached.values() for each in without_hints(starts)):
        return reached
    # Other columns differ too, or nothing shows that they do not.
    return {**reached, ROWS: NO_STARTS if coverage.columns else frozenset([Start(StartKind.UNTRACED, unique_id)])}


def _passed_on(outcome: CompareResult, found: Mapping[str, Starts], unseen: ModelDifferences) -> ModelDifferences:
    is_partial = _overlooks_rows(outcome)
    overlooked = set(_overlooked_columns(outcome))

    def starts(name: str, values: Starts) -> Starts:
        is_unseen = is_partial or (name in overlooked and name not in found)
        return found.get(name, NO_STARTS) | (values | unseen.rows if is_unseen else NO_STARTS)

    return ModelDifferences(
        {name: starts(name, values) for name, values in unseen.columns.items()},
        found.get(ROWS, NO_STARTS) | (unseen.rows if is_partial else NO_STARTS),
        is_complete=not outcome.truncated,
        has_moved_columns=any(entry.in_a and not entry.position_match for entry in outcome.schema),
    )


def _overlooks_rows(outcome: CompareResult) -> bool:
    window = outcome.window
    is_cut = outcome.where or (window and (window.left_out.a or window.left_out.b))
    return bool(is_cut or outcome.inconclusive or outcome.equal is None)


def _overlooked_columns(outcome: CompareResult) -> Iterator[str]:
    """Yield the columns that may change a reader although no difference was found in them."""
    # A waiver that names no column is about all of them.
    waived = {(each.column_name or "").lower() for each in outcome.waivers if each.kind not in _NOT_ABOUT_VALUES}
    for entry in outcome.schema:
        if entry.excluded or not entry.type_match or waived & {"", entry.column_name.lower()}:
            yield entry.column_name
