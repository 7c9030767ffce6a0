"""On Snowflake, INFORMATION_SCHEMA and SHOW list what the role sees now, and ACCOUNT_USAGE lists the rest."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope, DependenciesSql, Fetch
from airflow_dbt_audit.warehouses.snowflake.dialect.usage import account_usage

# INFORMATION_SCHEMA shows a definition only to the view's owner. ACCOUNT_USAGE shows all, but up to 90 minutes late.
_ACCOUNT_VIEWS = "SELECT table_catalog, table_schema, table_name, view_definition FROM {view} WHERE deleted IS NULL"
_VIEWS = """
SELECT table_catalog, table_schema, table_name, view_definition FROM {database}.INFORMATION_SCHEMA.VIEWS WHERE {wanted}
"""
# Materialized views are in TABLES, but not in VIEWS. Only SHOW has their definitions.
# https://docs.snowflake.com/en/user-guide/views-materialized
# https://docs.snowflake.com/en/sql-reference/sql/show-materialized-views
_MATERIALIZED_VIEWS = """
SELECT table_catalog, table_schema, table_name, NULL AS view_definition FROM {database}.INFORMATION_SCHEMA.TABLES
WHERE table_type = 'MATERIALIZED VIEW' AND {wanted}
"""
# The pipe picks SHOW's columns by name: https://docs.snowflake.com/en/sql-reference/operators-flow
_SHOW = "SHOW {objects} IN ACCOUNT ->> {query}"
_SHOWN_VIEWS = """SELECT "database_name", "schema_name", "name", "text" FROM $1 WHERE "text" <> ''"""

# A procedure's statements have their own rows in the log; a function's have not.
_ACCOUNT_FUNCTIONS = """
SELECT function_catalog, function_schema, function_name, function_definition FROM {view}
WHERE UPPER(function_language) = 'SQL' AND deleted IS NULL
"""
_FUNCTIONS = """
SELECT function_catalog, function_schema, function_name, function_definition
FROM {database}.INFORMATION_SCHEMA.FUNCTIONS WHERE UPPER(function_language) = 'SQL' AND {wanted}
"""
_FUNCTION_COLUMNS = "function_catalog function_schema function_name function_definition function_language"

# A rebuilt table is a new object, so its age is that of the oldest dropped version.
_ACCOUNT_AGES = """
SELECT table_schema, table_name, DATE_PART(EPOCH_MICROSECOND, MIN(created)) AS created_at FROM {view}
WHERE table_catalog = {database} AND table_schema IN ({schemas}) GROUP BY table_schema, table_name
"""
_AGES = """
SELECT table_schema, table_name, DATE_PART(EPOCH_MICROSECOND, created) AS created_at
FROM {database}.INFORMATION_SCHEMA.TABLES WHERE {wanted}
"""
_SIZES = "SELECT table_schema, table_name, bytes FROM {database}.INFORMATION_SCHEMA.TABLES WHERE {wanted}"

# https://docs.snowflake.com/en/sql-reference/sql/show-dynamic-tables
_DYNAMIC_TABLES = """
SELECT 'query' AS kind, 'dynamic table ' || "database_name" || '.' || "schema_name" || '.' || "name" AS label,
  "database_name", "schema_name", "name", NULL AS d, NULL AS s, NULL AS t, NULL AS c, "text" FROM $1
"""
# A stream's table has its full name, and the stream returns every column:
# https://docs.snowflake.com/en/sql-reference/sql/show-streams
_STREAMS = """
SELECT 'code' AS kind, 'stream ' || "database_name" || '.' || "schema_name" || '.' || "name" AS label,
  NULL AS od, NULL AS os, NULL AS ot, NULL AS d, NULL AS s, NULL AS t, NULL AS c,
  'SELECT * FROM ' || "table_name" AS code FROM $1
"""
_CLUSTERING_KEYS = """
SELECT 'code' AS kind, 'the clustering key of ' || table_schema || '.' || table_name AS label,
  table_catalog, table_schema, table_name, NULL AS d, NULL AS s, NULL AS t, NULL AS c, clustering_key
FROM {database}.INFORMATION_SCHEMA.TABLES WHERE clustering_key IS NOT NULL AND {wanted}
"""
# https://docs.snowflake.com/en/sql-reference/account-usage/object_dependencies
_OBJECT_DEPENDENCIES = """
SELECT 'table' AS kind, LOWER(referencing_object_domain) || ' ' || referencing_database || '.' || referencing_schema
    || '.' || referencing_object_name AS label,
  referencing_database, referencing_schema, referencing_object_name,
  referenced_database, referenced_schema, referenced_object_name, NULL AS c, NULL AS code
FROM {view} WHERE referenced_database = {database} AND referenced_schema IN ({schemas})
  AND UPPER(referencing_object_domain) <> 'FUNCTION'
"""
# https://docs.snowflake.com/en/sql-reference/account-usage/streams
_ACCOUNT_STREAMS = """
SELECT 'code' AS kind, 'stream ' || stream_catalog || '.' || stream_schema || '.' || stream_name AS label,
  NULL AS od, NULL AS os, NULL AS ot, NULL AS d, NULL AS s, NULL AS t, NULL AS c, 'SELECT * FROM ' || table_name AS code
FROM {view} WHERE deleted IS NULL
"""
# https://docs.snowflake.com/en/sql-reference/account-usage/semantic_tables
_SEMANTIC_TABLES = """
SELECT 'table' AS kind,
  'semantic view ' || semantic_view_database_name || '.' || semantic_view_schema_name
    || '.' || semantic_view_name AS label,
  NULL AS od, NULL AS os, NULL AS ot, base_table_database_name, base_table_schema_name, base_table_name,
  NULL AS c, NULL AS code
FROM {view} WHERE deleted IS NULL AND base_table_database_name = {database}
"""
# A policy's arguments are columns of its table, and its body may read other tables:
# https://docs.snowflake.com/en/sql-reference/account-usage/policy_references
_POLICY_ARGUMENTS = """
SELECT 'code' AS kind, 'policy ' || policy_db || '.' || policy_schema || '.' || policy_name AS label,
  ref_database_name, ref_schema_name, ref_entity_name, NULL AS d, NULL AS s, NULL AS t, NULL AS c, ref_arg_column_names
FROM {view} WHERE ref_database_name = {database} AND ref_arg_column_names IS NOT NULL
"""
_POLICY_BODIES = """
SELECT 'code' AS kind, 'policy ' || policy_catalog || '.' || policy_schema || '.' || policy_name AS label,
  NULL AS od, NULL AS os, NULL AS ot, NULL AS d, NULL AS s, NULL AS t, NULL AS c, policy_body
FROM {view} WHERE deleted IS NULL
"""
#: Each view of ACCOUNT_USAGE that holds links comes with a column by which it is known, and with the query.
_ACCOUNT_LINKS = (
    ("OBJECT_DEPENDENCIES", "referencing_object_domain", _OBJECT_DEPENDENCIES),
    ("STREAMS", "stream_name", _ACCOUNT_STREAMS),
    ("SEMANTIC_TABLES", "base_table_name", _SEMANTIC_TABLES),
    ("POLICY_REFERENCES", "ref_arg_column_names", _POLICY_ARGUMENTS),
    ("ROW_ACCESS_POLICIES", "policy_body", _POLICY_BODIES),
    ("MASKING_POLICIES", "policy_body", _POLICY_BODIES),
)

# INFORMATION_SCHEMA refuses a filter that selects too much: https://docs.snowflake.com/en/sql-reference/info-schema
_SCHEMAS_A_QUERY = 10
_UNSEEN_VIEWS = (
    "Views, functions, streams, dynamic tables and semantic views that the role cannot see are not followed. "
    "Grant it the database role SNOWFLAKE.OBJECT_VIEWER."
)
_UNSEEN_POLICIES = (
    "The role cannot see which tables and columns policies read. "
    "Grant it the database role SNOWFLAKE.GOVERNANCE_VIEWER."
)


class SnowflakeDependenciesSql(DependenciesSql):
    """These queries find views, functions, streams, dynamic tables, semantic views, policies and clustering keys."""

    grant = "USAGE on the database and its schemas, and the database role SNOWFLAKE.OBJECT_VIEWER"

    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        account = self._account(scope, "VIEWS", "view_definition deleted", _ACCOUNT_VIEWS)
        return [
            *(account or [_shown("VIEWS", _SHOWN_VIEWS)]),
            *self._live(_VIEWS, scope, scope.schemas()),
            *self._live(_MATERIALIZED_VIEWS, scope, scope.schemas()),
            _shown("MATERIALIZED VIEWS", _SHOWN_VIEWS),
        ]

    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        queries = self._account(scope, "FUNCTIONS", _FUNCTION_COLUMNS, _ACCOUNT_FUNCTIONS)
        live = exp.table_("FUNCTIONS", db="INFORMATION_SCHEMA", catalog=self.builder.identifier(scope.database))
        if scope.columns_of(live).keys() >= set(_FUNCTION_COLUMNS.split()):
            queries += self._live(_FUNCTIONS, scope, scope.schemas(), "function")
        return queries

    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [
            _shown("DYNAMIC TABLES", _DYNAMIC_TABLES),
            _shown("STREAMS", _STREAMS),
            *self._live(_CLUSTERING_KEYS, scope, list(scope.tables)),
            *(query for source in _ACCOUNT_LINKS for query in self._account(scope, *source)),
        ]

    def blind_spots(self, scope: CatalogScope) -> list[str]:
        unseen = {"VIEWS": _UNSEEN_VIEWS, "POLICY_REFERENCES": _UNSEEN_POLICIES}
        return [sentence for view, sentence in unseen.items() if not scope.columns_of(account_usage(view))]

    def ages(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [
            *self._account(scope, "TABLES", "created", _ACCOUNT_AGES),
            *self._live(_AGES, scope, list(scope.tables)),
        ]

    def sizes(self, scope: CatalogScope) -> list[CatalogQuery]:
        return self._live(_SIZES, scope, list(scope.tables))

    def _account(self, scope: CatalogScope, view: str, columns: str, template: str) -> list[CatalogQuery]:
        """Query a view of ACCOUNT_USAGE, if the role and the edition have it."""
        if not scope.columns_of(table := account_usage(view)).keys() >= set(columns.split()):
            return []
        return [
            CatalogQuery(self.builder.sql(template, view=table, database=scope.database, schemas=list(scope.tables)))
        ]

    def _live(
        self, template: str, scope: CatalogScope, schemas: Sequence[str], kind: str = "table"
    ) -> list[CatalogQuery]:
        """Query INFORMATION_SCHEMA for some schemas at a time, then for one, and at last for one object."""
        schema, name = exp.column(f"{kind}_schema"), exp.column(f"{kind}_name")

        def select(wanted: exp.Expr) -> exp.Select:
            return self.builder.template(template, database=self.builder.identifier(scope.database), wanted=wanted)

        def query(some: Sequence[str]) -> CatalogQuery:
            wanted = schema.isin(*map(self.builder.literal, some))

            def narrower(fetch: Fetch) -> Iterable[CatalogQuery]:
                if len(some) > 1:
                    return [query([each]) for each in some]
                names = fetch(self.builder.render(select(wanted).select(name, append=False).distinct()))
                ones = (select(exp.and_(wanted, name.eq(self.builder.literal(each)))) for (each,) in names)
                return [CatalogQuery(self.builder.render(one)) for one in ones]

            return CatalogQuery(self.builder.render(select(wanted)), narrower)

        return [query(some) for some in batches(schemas, _SCHEMAS_A_QUERY)]


def _shown(objects: str, query: str) -> CatalogQuery:
    unseen = f"Snowflake refused SHOW {objects}, so they are followed only as far as ACCOUNT_USAGE lists them."
    return CatalogQuery(_SHOW.format(objects=objects, query=query.strip()), unseen=unseen)
