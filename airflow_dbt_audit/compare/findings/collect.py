"""Read the two sides as deeply as was asked."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.findings.counts import Tally
from airflow_dbt_audit.compare.findings.details_table import DetailsTable
from airflow_dbt_audit.compare.findings.samples import samples
from airflow_dbt_audit.compare.findings.summary_query import Group, fetch_groups, rows_changed
from airflow_dbt_audit.compare.methods.aligned import Aligned, aligned
from airflow_dbt_audit.compare.methods.key_stats import Census, checksums_agree, count_aligned, count_rows, take_census
from airflow_dbt_audit.compare.methods.pairing import JoinPairing, MultisetPairing, Pairing
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.planning.window import limit_to_overlap

log = logging.getLogger(__name__)


def findings(plan: Plan, options: CompareArguments) -> dict[str, Any]:
    """The result's fields that come from the rows. ``equal`` is among them only where a checksum settles it."""
    if options.depth == "schema":
        return {}
    if options.depth == "counts":
        if not plan.event_time:
            with plan.a.warehouse.snapshot(), plan.b.warehouse.snapshot():
                return {"row_counts": count_rows(plan)}
        plan = replace(plan, fields=(), key_places=())
    details = DetailsTable(plan, options, options.details_table) if options.details_table else None
    with ExitStack() as stack:
        if details:
            stack.enter_context(details.exclusive())
        data = stack.enter_context(aligned(plan, max_transfer_rows=options.max_transfer_rows, writable=bool(details)))
        overlap = limit_to_overlap(data, plan.event_time) if plan.event_time else None
        found = _read(data, options, details)
    return found | {"window": overlap and overlap.window(found["row_counts"])}


def _read(data: Aligned, options: CompareArguments, details: DetailsTable | None) -> dict[str, Any]:
    if options.depth == "counts":
        return {"row_counts": count_aligned(data)}
    if options.depth == "checksum":
        return dict(zip(("row_counts", "equal"), checksums_agree(data), strict=True))
    return _compare_rows(data, options, details)


def _compare_rows(data: Aligned, options: CompareArguments, details: DetailsTable | None) -> dict[str, Any]:
    plan, census = data.plan, take_census(data)
    log.info("A has %s rows and B has %s. Pairing them.", f"{census.rows.a:,}", f"{census.rows.b:,}")
    way = MultisetPairing if not plan.key else JoinPairing if census.has_sound_key else Pairing
    groups = fetch_groups(way(data), sample_limit=options.sample_limit, row_count=census.rows.a)
    tally = Tally(plan, census, groups)
    _check_rows_were_paired(tally, census, groups, options)
    if details:
        log.info("Writing the details to %s.", details.reference.table)
        details.replace(way(data, details.attributes(data)))
    return {
        "row_counts": census.rows,
        "null_keys": census.null_keys,
        "rows": tally.rows,
        "repeated_keys": tally.repeated_keys() if plan.key else None,
        "columns": tally.columns() if plan.key else None,
        "samples": samples(plan, groups, options.sample_limit),
        "details": details and details.reference,
    }


def _check_rows_were_paired(tally: Tally, census: Census, groups: Sequence[Group], options: CompareArguments) -> None:
    """Without a snapshot, tables that were emptied after they were counted would seem to agree in every row.

    Of distinct keys that all agree, some are always kept as samples, so there must be a group.
    """
    if options.sample_limit and census.has_sound_key and tally.rows.identical and not groups:
        raise rows_changed()
