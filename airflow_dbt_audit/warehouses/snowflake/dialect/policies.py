"""Find Snowflake's row access and masking policies."""

import json
import re
from collections.abc import Iterator, Sequence

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.warehouse.dialect.builder import DialectPart

# It names policies, also those that a tag sets, but only to a role that owns the table or may apply the policy:
# https://docs.snowflake.com/en/sql-reference/functions/policy_references
_REFERENCES = """
SELECT policy_kind, policy_name, ref_column_name
FROM TABLE({database}.INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => {name}, REF_ENTITY_DOMAIN => {domain}))
"""
_VIEW = """
SELECT view_definition FROM {database}.INFORMATION_SCHEMA.VIEWS WHERE table_schema = {schema} AND table_name = {name}
"""
# DESCRIBE does not show a masking policy that a tag sets: https://docs.snowflake.com/en/sql-reference/sql/desc-table
_TAGGED = """
SELECT DISTINCT column_name FROM TABLE({database}.INFORMATION_SCHEMA.TAG_REFERENCES_ALL_COLUMNS({name}, 'table'))
"""
# Any role's plan shows a row access policy, without its name:
# https://docs.snowflake.com/en/user-guide/security-row-intro#query-profile
_ROW_POLICY = re.compile(r'"?(.+) \(\+ RowAccessPolicy\)"?', re.DOTALL)


class SnowflakePoliciesSql(DialectPart):
    """No one source tells every role of every policy, so several are asked."""

    def explain(self, query: str) -> str:
        """Plan a query, which needs no running warehouse."""
        return f"EXPLAIN USING JSON {query}"

    def secured_in(self, plan: str) -> list[str]:
        """List the tables and views to which a plan applies a row access policy."""
        return [found[1] for _, name in _objects(plan) if (found := _ROW_POLICY.fullmatch(name))]

    def scanned_in(self, plan: str) -> list[str]:
        """List the full names of the tables that a plan scans."""
        return [name for operation, name in _objects(plan) if operation == "TableScan"]

    def references(self, relation: Relation, *, is_view: bool) -> str:
        """Select the kind, name and column of each policy on a table or view."""
        return self.builder.sql(
            _REFERENCES,
            database=self.builder.identifier(relation.database),
            name=self.builder.render(self.builder.table(relation)),
            domain="VIEW" if is_view else "TABLE",
        )

    def describe(self, relation: Relation) -> str:
        """Select a row for each column of a table or view."""
        return f"DESCRIBE TABLE {self.builder.render(self.builder.table(relation))}"

    def masks_in(self, described: Sequence[Sequence[str]]) -> dict[str, str]:
        """Return each masked column's policy. An Iceberg table's description has one more field before ``null?``."""
        policies = ((row[0], row[10:11] if row[3] in ("Y", "N") else row[11:12]) for row in described)
        return {column: policy[0] for column, policy in policies if any(policy)}

    def tagged(self, relation: Relation) -> str:
        """Select the columns that have or inherit a tag."""
        name = self.builder.render(self.builder.table(relation))
        return self.builder.sql(_TAGGED, database=self.builder.identifier(relation.database), name=name)

    def shown_view(self, relation: Relation) -> str:
        """Select the definition of another role's view: https://docs.snowflake.com/en/sql-reference/sql/show-views"""
        schema = ".".join(self.builder.render(self.builder.identifier(part)) for part in relation[:2])
        name = self.builder.render(self.builder.literal(relation.name))
        return f'SHOW VIEWS IN SCHEMA {schema} STARTS WITH {name} ->> SELECT "text" FROM $1 WHERE "name" = {name}'

    def view(self, relation: Relation) -> str:
        """Select a view's definition, which is NULL or empty if the role may not see it. A table gives no row."""
        database, schema, name = relation
        return self.builder.sql(_VIEW, database=self.builder.identifier(database), schema=schema, name=name)


def _objects(plan: str) -> Iterator[tuple[str, str]]:
    for step in json.loads(plan)["Operations"]:
        yield from ((each["operation"], name) for each in step for name in each.get("objects", ()))
