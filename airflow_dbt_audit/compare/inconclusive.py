"""Ask whether the rows that were read are the whole evidence."""

from collections.abc import Mapping, Sequence

from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.results.compare import Inconclusive, Waiver
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.warehouse.dialect.policies import Policies

_POLICIES_IN_A_DOUBT = 20
_CURES = {
    "policy": 'Compare as a role that sees everything, or pass allow=["policy"] to compare only what this role sees.',
    "no_rows": 'Check the filter, or pass allow=["no_rows"] if it may match nothing.',
}


def find_policies(plan: Plan) -> Policies:
    """Find the policies on exactly what was read, so that one on a column that is left out casts no doubt."""
    if plan.arguments.depth == "schema":
        return Policies()
    a_query = plan.a.select([field.a.value.copy() for field in plan.paired_fields])
    b_query = plan.b.select([field.b.value.copy() for field in plan.paired_fields])
    a = plan.a.warehouse.policies(plan.a.dialect.render(a_query))
    b = plan.b.warehouse.policies(plan.b.dialect.render(b_query))
    return Policies(list(dict.fromkeys([*a.found, *b.found])), list(dict.fromkeys([*a.unchecked, *b.unchecked])))


def find_gaps(plan: Plan, found: Findings, policies: Policies) -> dict[str, str]:
    """Return a sentence for each reason why the sides may differ in more than was found."""
    gaps = {}
    if policies.found:
        names = listing(list(map(str, policies.found)), _POLICIES_IN_A_DOUBT)
        gaps["policy"] = f"Differences may be hidden by {names}"
    if found.row_counts == PerSide(0, 0):
        if plan.arguments.where:
            gaps["no_rows"] = "No row of either side meets the condition in where"
        elif plan.a.side.has_filter or plan.b.side.has_filter:
            gaps["no_rows"] = "Neither side has a row, and a query filters its rows"
    return gaps


def doubts(gaps: Mapping[str, str], allow: Sequence[str]) -> tuple[Inconclusive, ...]:
    """Return the gaps that ``allow`` does not waive, each with its cure."""
    return tuple(
        Inconclusive(reason, f"{gap}. {_CURES[reason]}") for reason, gap in gaps.items() if reason not in allow
    )


def allowances(gaps: Mapping[str, str], allow: Sequence[str]) -> list[Waiver]:
    """Return what ``allow`` waives, with the gap that it hid this time."""
    hidden = {reason: f" ({gap})" for reason, gap in gaps.items()}
    return [Waiver("allowance", None, f"{reason} is allowed{hidden.get(reason, '')}") for reason in allow]
