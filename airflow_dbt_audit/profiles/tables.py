"""Define the columns of a profile table and of its history, and what other jobs may ask of them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition

FORMAT_VERSION = 1

_IDENTITY = dict.fromkeys(("database_name", "schema_name", "exact_table_name"), Kind.TEXT)
# A table that is to be adopted needs only these.
_SHARED = dict.fromkeys(("profile_name", "table_name", "column_name", "data_type", "data_type_category"), Kind.TEXT)
_FURTHER = {
    "profile_timestamp": Kind.TIMESTAMPTZ,
    **_IDENTITY,
    "table_kind": Kind.TEXT,
    "ordinal_position": Kind.INTEGER,
    "is_nullable": Kind.BOOLEAN,
    "parent_column": Kind.TEXT,
    "is_retired": Kind.BOOLEAN,
    "row_count": Kind.INTEGER,
    "null_count": Kind.INTEGER,
    "values_seen_at": Kind.TIMESTAMPTZ,
    "format_version": Kind.INTEGER,
    "column_details": Kind.TEXT,
    "renamed_to": Kind.TEXT,
    "table_contents": Kind.TEXT,
}
PROFILES = TableDefinition("profile table", _SHARED | _FURTHER, optional=tuple(_FURTHER))
HISTORY = TableDefinition(
    "profile history",
    {
        "recorded_at": Kind.TIMESTAMPTZ,
        "profile_name": Kind.TEXT,
        "event": Kind.TEXT,
        **_IDENTITY,
        "revision": Kind.INTEGER,
        "table_kind": Kind.TEXT,
        "column_list": Kind.TEXT,
        "digest": Kind.TEXT,
        "table_count": Kind.INTEGER,
        "format_version": Kind.INTEGER,
    },
)

_FIRST_SIGHTINGS = """
SELECT {database_name}, {schema_name}, {exact_table_name}, MIN({recorded_at}) AS first_seen
FROM {table} WHERE {column_list} IS NOT NULL GROUP BY 1, 2, 3
"""


def first_sightings(catalog: Catalog, profile_table: str) -> dict[Relation, datetime]:
    """Return when each table first appeared in a profile."""
    profiles = StoredTable.open(catalog, profile_table, PROFILES)
    require_profiles(profiles)
    rows = profiles.companion("history", HISTORY).fetch(_FIRST_SIGHTINGS)
    return {Relation(*names): as_utc(first_seen) for *names, first_seen in rows}


def rows_about(table: StoredTable, relations: Iterable[Relation]) -> exp.Expr:
    """Build the condition that a row's three name columns hold one of the relations."""
    by_schema = defaultdict(list)
    for database, schema, name in sorted(relations):
        by_schema[database, schema].append(name)
    template = "{database_name} = {database} AND {schema_name} = {schema} AND {exact_table_name} IN ({names})"
    conditions = [
        table.template(template, database=database, schema=schema, names=names)
        for (database, schema), names in by_schema.items()
    ]
    return exp.or_(*conditions, copy=False) if conditions else exp.false()


def require_profiles(profiles: StoredTable) -> None:
    """Refuse to read a profile table that does not exist."""
    if not profiles.exists:
        unseen = " that the role can see" if profiles.dialect.catalog.hides_tables else ""
        raise InputError(
            f"There is no profile table {profiles.label}{unseen}, and so no current profile. Check profile_table, "
            "or take a schema profile first (take_profile, SchemaProfileOperator)."
        )
