"""Ask BigQuery which row access and masking policies apply to a query."""

from typing import Any, Literal

from google.api_core import exceptions

from airflow_dbt_audit.warehouse.dialect.policies import Policies, Policy

# Any role's job tells whether it met a policy: https://cloud.google.com/bigquery/docs/reference/rest/v2/Job#JobStatistics
_FLAGS: dict[Literal["row", "masking"], tuple[str, str]] = {
    "row": ("rowLevelSecurityStatistics", "rowLevelSecurityApplied"),
    "masking": ("dataMaskingStatistics", "dataMaskingApplied"),
}
_REQUEST_SECONDS = 60


class JobPolicies:
    """This keeps what a session's jobs have reported of policies."""

    def __init__(self) -> None:
        self._met: dict[tuple[Literal["row", "masking"], frozenset[str]], None] = {}

    def note(self, job: Any) -> None:
        """Remember what a finished job reports."""
        # The client has no property for either flag.
        statistics = job._properties.get("statistics", {})
        for kind, (section, flag) in _FLAGS.items():
            if statistics.get(section, {}).get(flag):
                self._met[kind, frozenset(map(str, job.referenced_tables))] = None

    def find(self, client: Any, dry_run: Any) -> Policies:
        """Find the policies behind a query: by name where the role may list them, and else as jobs met them."""
        self.note(dry_run)
        listed = {str(table): _row_policies(client, table) for table in dry_run.referenced_tables}
        found = [Policy("row", table, names) for table, names in listed.items() if names]
        for kind, tables in self._met:
            shared = tables & listed.keys() if tables and listed else tables or listed.keys() or {"a table"}
            # A job does not say which of its tables has the policy, but a list that the role may read does.
            if candidates := sorted(table for table in shared if kind == "masking" or listed.get(table) is None):
                found.append(Policy(kind, " or ".join(candidates)))
        return Policies(list(dict.fromkeys(found)))


def _row_policies(client: Any, table: Any) -> tuple[str, ...] | None:
    """Return the names on the first page, or None if the role may not list them. The client has no method for this.

    https://cloud.google.com/bigquery/docs/reference/rest/v2/rowAccessPolicies/list
    """
    try:
        page = client._connection.api_request("GET", f"{table.path}/rowAccessPolicies", timeout=_REQUEST_SECONDS)
    except (exceptions.Forbidden, exceptions.NotFound, exceptions.BadRequest):
        return None
    return tuple(policy["rowAccessPolicyReference"]["policyId"] for policy in page.get("rowAccessPolicies", ()))
