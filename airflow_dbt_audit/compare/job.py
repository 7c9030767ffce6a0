"""Compare two relations or queries."""

import logging
import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from airflow_dbt_audit.arguments.compare import Options, read_options
from airflow_dbt_audit.compare.findings.collect import findings
from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.compare.inconclusive import doubts, find_policies
from airflow_dbt_audit.compare.masking.columns import refuse_quoting_names
from airflow_dbt_audit.compare.masking.errors import with_errors_masked
from airflow_dbt_audit.compare.methods.copy.transfer import DEFAULT_MAX_TRANSFER_ROWS
from airflow_dbt_audit.compare.planning.optional_columns import without_absent
from airflow_dbt_audit.compare.planning.plan import make_plan
from airflow_dbt_audit.compare.planning.sides import are_one, find_sides
from airflow_dbt_audit.compare.verdict import judged
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)


def compare(
    hook: Warehouse,
    *,
    a_relation: str | None = None,
    a_query: str | None = None,
    b_relation: str | None = None,
    b_query: str | None = None,
    primary_key: str | Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    exclude_columns: Sequence[str] | None = None,
    optional_columns: Sequence[str] | None = None,
    column_map: Mapping[str, str] | None = None,
    where: str | None = None,
    event_time: str | None = None,
    tolerance: Mapping[str, float | Mapping[str, float]] | None = None,
    depth: str = "rows",
    fail_on: str = "not_perfect_match",
    max_difference_percent: float = 0,
    allow: Sequence[str] | None = None,
    sample_limit: int = 20,
    mask_columns: Sequence[str] | None = None,
    a_relation_name: str | None = None,
    b_relation_name: str | None = None,
    emojis: bool = True,
    details_table: str | None = None,
    details: str = "differences",
    include_columns: Sequence[str] | None = None,
    comparison_id: str | None = None,
    manifest: Any = None,
    a_manifest: Any = None,
    b_manifest: Any = None,
    b_hook: Warehouse | None = None,
    max_transfer_rows: int = DEFAULT_MAX_TRANSFER_ROWS,
) -> CompareResult:
    """Compare two relations or queries, row by row and column by column. A is the old side and B the new.

    :param a_relation: the old side: a table or view, or with a manifest ``ref(...)`` or ``source(...)``.
    :param a_query: the old side as a query, instead of ``a_relation``.
    :param b_relation: the new side, like ``a_relation``.
    :param b_query: the new side as a query, instead of ``b_relation``.
    :param primary_key: a column, a list of columns or one SQL expression. By default the key that the manifest
        declares; with none, rows are compared as multisets.
    :param columns: the columns to compare; by default all. Key columns are always compared.
    :param exclude_columns: columns to leave out.
    :param optional_columns: columns that the other arguments may name although neither side has them.
    :param column_map: ``{name in A: name in B}`` for columns that were renamed.
    :param where: an SQL condition that filters both sides.
    :param event_time: a column; only the range of it that both sides cover is compared.
    :param tolerance: ``{column: number}``, in seconds for times, or ``{column: {"relative": number}}``.
    :param depth: ``schema``, ``counts``, ``checksum`` or ``rows``.
    :param fail_on: ``not_perfect_match``, ``conflicting_values`` or ``never``.
    :param max_difference_percent: the share of keys that may differ in a check that passes.
    :param allow: the reasons for an inconclusive result to waive: ``policy`` and ``no_rows``.
    :param sample_limit: how many keys of each status to show.
    :param mask_columns: columns whose values are never shown.
    :param a_relation_name: what reports call the old side.
    :param b_relation_name: what reports call the new side.
    :param emojis: whether reports mark results with emojis.
    :param details_table: a table to which a row is written for each key and column.
    :param details: which rows go there: ``differences`` or ``all``.
    :param include_columns: columns of B to add to those rows.
    :param comparison_id: names the rows that a run replaces there; by default made from what is compared, and how.
    :param manifest: the path of dbt's manifest.json, for both sides.
    :param a_manifest: the old side's manifest, where the sides have different ones.
    :param b_manifest: the new side's manifest.
    :param b_hook: the new side's connection, where it is another.
    :param max_transfer_rows: the most rows of a side that a comparison across connections may copy.
    """
    given = dict(locals())
    options = read_options(given)
    b_hook = b_hook or hook
    with hook.session(), b_hook.session():
        run = partial(_compare, hook, b_hook, given, options)
        return with_errors_masked(run, (hook, b_hook), options) if options.mask_columns else run()


def _compare(hook: Warehouse, b_hook: Warehouse, given: Mapping[str, Any], options: Options) -> CompareResult:
    warnings: list[str] = []
    a, b = find_sides(hook, b_hook, given)
    refuse_quoting_names([*a.columns, *b.columns], options.mask_columns)
    options = without_absent(options, options.optional_columns, a.columns, b.columns)
    plan = make_plan(a, b, options, warnings)
    log.info("Comparing %r (A) with %r (B) at the depth of %s.", a.label, b.label, options.depth)
    found = {"equal": None} | findings(plan, options)
    policies = find_policies(plan, options)
    unjudged = CompareResult(
        passed=True,
        warnings=tuple(warnings),
        unchecked=tuple(policies.unchecked),
        same_source=are_one(a, b),
        a=a.name,
        b=b.name,
        depth=options.depth,
        fail_on=options.fail_on,
        emojis=options.emojis,
        primary_key=plan.key_names,
        primary_key_source=plan.key.source if plan.key else None,
        where=_shown_filter(options),
        tolerance={column: each.as_argument() for column, each in (options.tolerance or {}).items()},
        max_difference_percent=options.max_difference_percent,
        schema=plan.schema,
        **found,
    )
    return judged(unjudged, plan, doubts(unjudged, plan, policies), options.allow)


def _shown_filter(options: Options) -> str | None:
    """It may quote a masked value, or list more keys than an XCom holds."""
    if options.where is None:
        return None
    return MASK if options.mask_columns else textwrap.shorten(options.where, 1000, placeholder=" …")
