"""Ask whether the rows that were read are the whole evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.results.compare import CompareResult, Doubt, Waiver
from airflow_dbt_audit.warehouse.dialect.policies import Policies

_POLICIES_IN_A_DOUBT = 20
_CURES = {
    "policy": 'Compare as a role that sees everything, or pass allow=["policy"] to compare only what this role sees.',
    "no_rows": 'Check the filter, or pass allow=["no_rows"] if it may match nothing.',
}


def find_policies(plan: Plan, options: CompareArguments) -> Policies:
    """The policies on exactly what was read, so that one on a column that is left out casts no doubt."""
    if options.depth == "schema":
        return Policies()
    fields = [*(plan.fields if options.depth != "counts" else ()), *filter(None, [plan.event_time])]
    a, b = (
        source.warehouse.policies(source.warehouse.dialect.render(source.select([each.value.copy() for each in read])))
        for source, read in ((plan.a, [field.a for field in fields]), (plan.b, [field.b for field in fields]))
    )
    return Policies(list(dict.fromkeys([*a.found, *b.found])), list(dict.fromkeys([*a.unchecked, *b.unchecked])))


def doubts(found: CompareResult, plan: Plan, policies: Policies) -> list[Doubt]:
    """Each reason why the sides may differ in more than was found."""
    return [Doubt(reason, f"{what}. {_CURES[reason]}") for reason, what in _gaps(found, plan, policies)]


def _gaps(found: CompareResult, plan: Plan, policies: Policies) -> Iterator[tuple[str, str]]:
    if policies.found:
        yield "policy", f"Differences may be hidden by {listing(list(map(str, policies.found)), _POLICIES_IN_A_DOUBT)}"
    if found.row_counts and not any(astuple(found.row_counts)):
        if found.where:
            yield "no_rows", "No row of either side meets the condition in where"
        elif plan.a.side.has_filter or plan.b.side.has_filter:
            yield "no_rows", "Neither side has a row, and a query filters its rows"


def allowances(doubts: Sequence[Doubt], allow: Sequence[str]) -> Iterator[Waiver]:
    """What ``allow`` waives, with what it hid this time."""
    for reason in allow:
        waived = [doubt.detail.removesuffix(f". {_CURES[reason]}") for doubt in doubts if doubt.reason == reason]
        yield Waiver("allowance", None, f"{reason} is allowed" + "".join(f" ({what})" for what in waived))
