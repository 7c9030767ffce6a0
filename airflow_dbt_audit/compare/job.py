"""Compare two relations or queries."""

import logging
import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.findings.collect import findings
from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.compare.inconclusive import doubts, find_policies
from airflow_dbt_audit.compare.masking.columns import refuse_quoting_names
from airflow_dbt_audit.compare.masking.errors import with_errors_masked
from airflow_dbt_audit.compare.planning.optional_columns import without_absent
from airflow_dbt_audit.compare.planning.plan import make_plan
from airflow_dbt_audit.compare.planning.sides import are_one, find_sides
from airflow_dbt_audit.compare.verdict import judged
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)


@takes(CompareArguments)
def compare(hook: Warehouse, options: CompareArguments) -> CompareResult:
    """Compare two relations or queries, row by row and column by column. A is the old side and B the new."""
    given, b_hook = dict(options), options.b_hook or hook
    with hook.session(), b_hook.session():
        run = partial(_compare, hook, b_hook, given, options)
        return with_errors_masked(run, (hook, b_hook), options) if options.mask_columns else run()


def _compare(hook: Warehouse, b_hook: Warehouse, given: Mapping[str, Any], options: CompareArguments) -> CompareResult:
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
        tolerance={column: each.as_argument() for column, each in options.tolerances.items()},
        max_difference_percent=options.max_difference_percent,
        schema=plan.schema,
        **found,
    )
    return judged(unjudged, plan, doubts(unjudged, plan, policies), options.allow)


def _shown_filter(options: CompareArguments) -> str | None:
    """It may quote a masked value, or list more keys than an XCom holds."""
    if options.where is None:
        return None
    return MASK if options.mask_columns else textwrap.shorten(options.where, 1000, placeholder=" …")
