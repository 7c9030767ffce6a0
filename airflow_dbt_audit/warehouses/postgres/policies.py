"""Ask Postgres whether row-level security or a mask applies to a query."""

import re
from itertools import groupby

from airflow_dbt_audit.errors import AccessDeniedError
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.policies import Policies, Policy
from airflow_dbt_audit.warehouses.postgres.dialect.policies import (
    ANY_POLICIES,
    MASKED_AND_READ,
    REFUSE_POLICIES,
    PostgresPoliciesSql,
)

_FOREIGN = "A foreign table was read, and its server does not tell whether a policy hid rows there."


def find_policies(warehouse: Warehouse, query: str) -> Policies:
    """Where no table has a policy and the role is not masked, this takes one look at the catalog."""
    [(any_secured, is_masked)] = warehouse.fetch(ANY_POLICIES)
    if is_masked and (masks := _masks(warehouse, query)):
        return Policies(masks)
    return _row_policies(warehouse, query) if any_secured else Policies()


def _masks(warehouse: Warehouse, query: str) -> list[Policy]:
    """Describing a query locks the tables behind it, and reads no row."""
    with warehouse.savepoint():
        warehouse.describe(query)
        masked = warehouse.fetch(MASKED_AND_READ)
    return [Policy("masking", warehouse.dialect.names.spell(*table), column=column) for *table, column in masked]


def _row_policies(warehouse: Warehouse, query: str) -> Policies:
    """The catalog names the candidates, and the server itself says whether it applies any of their policies."""
    sql = PostgresPoliciesSql(warehouse.dialect)
    with warehouse.savepoint():
        plan = "\n".join(line for (line,) in warehouse.fetch(sql.explain(query)))
        if run := bool(warehouse.fetch(sql.calls_functions(plan))):
            warehouse.fetch(sql.explain(query, run=True))
        candidates = warehouse.fetch(sql.secured_and_read(calls_functions=run))
        refusal = _refusal(warehouse, sql.explain(query, run=run)) if candidates else None
    unchecked = [_FOREIGN] if "Foreign Scan" in plan else []
    if refusal is None:
        return Policies(unchecked=unchecked)
    # The message is in the server's language, but in each it has the table's name.
    named = [row for row in candidates if re.search(rf"[\"«»„“] ?{re.escape(row[1])} ?[\"«»“”]", refusal)]
    return Policies(
        [
            Policy("row", warehouse.dialect.names.spell(*table), tuple(name for *_, name in rows if name))
            for table, rows in groupby(named or candidates, lambda row: row[:2])
        ],
        unchecked,
    )


def _refusal(warehouse: Warehouse, statement: str) -> str | None:
    """The statement has just succeeded, so only a policy can be why it is now denied."""
    warehouse.execute(REFUSE_POLICIES)
    try:
        warehouse.fetch(statement)
    except AccessDeniedError as error:
        return str(error)
    return None
