"""Each statement on BigQuery's catalog is billed, so one reads a whole region where the role may.

A region's views need rights on the project, and a dataset's only on that dataset:
https://docs.cloud.google.com/bigquery/docs/information-schema-intro
"""

from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope, DependenciesSql, Fetch
from airflow_dbt_audit.warehouse.dialect.usage import union_all
from airflow_dbt_audit.warehouses.bigquery.dialect.catalog import information_schema

_VIEWS = "SELECT table_catalog, table_schema, table_name, view_definition FROM {view}"
_MATERIALIZED_VIEWS = """
SELECT table_catalog, table_schema, table_name, {text} AS definition FROM {view} WHERE table_type = 'MATERIALIZED VIEW'
"""
# A procedure's statements are jobs of their own. A function's reads are listed nowhere when the cache answers.
_FUNCTIONS = """
SELECT routine_catalog, routine_schema, routine_name, {text} AS definition FROM {view}
WHERE routine_body = 'SQL' AND routine_type <> 'PROCEDURE'
"""
_AGES = """
SELECT table_schema, table_name, UNIX_MICROS(creation_time) AS created_at FROM {view} WHERE table_schema IN ({schemas})
"""
# https://docs.cloud.google.com/bigquery/docs/information-schema-table-storage
_SIZES = """
SELECT table_schema, table_name, total_logical_bytes FROM {view} WHERE NOT deleted AND table_schema IN ({schemas})
"""
_PARTITION_SIZES = """
SELECT table_schema, table_name, SUM(total_logical_bytes) AS size_bytes FROM {view} WHERE table_name IN ({names})
GROUP BY table_schema, table_name
"""
# PARTITIONS refuses to read more tables at once.
_TABLES_A_QUERY = 1000
_DATASETS_A_QUERY = 200

# DROP COLUMN refuses partitioning, clustering and key columns:
# https://docs.cloud.google.com/bigquery/docs/reference/standard-sql/data-definition-language#alter_table_drop_column_statement
_LAYOUT_COLUMNS = """
SELECT 'listed' AS kind,
  CONCAT(IF(is_partitioning_column = 'YES', 'the partition key', 'the clustering key'),
    ' of ', table_schema, '.', table_name) AS label,
  table_catalog AS od, table_schema AS os, table_name AS ot, table_catalog, table_schema, table_name, column_name,
  NULL AS code
FROM {view} WHERE (is_partitioning_column = 'YES' OR clustering_ordinal_position IS NOT NULL)
  AND table_schema IN ({schemas})
"""
# The views of constraints exist only for single datasets, so the keys are taken from each table's DDL.
_KEYS = """
SELECT 'code' AS kind, CONCAT('a primary or foreign key of ', table_schema, '.', table_name) AS label,
  table_catalog, table_schema, table_name, NULL AS d, NULL AS s, NULL AS t, NULL AS c,
  ARRAY_TO_STRING(REGEXP_EXTRACT_ALL({text}, '(?:PRIMARY|FOREIGN) KEY (.*) NOT ENFORCED'), ';') AS code
FROM {view} WHERE {text} LIKE '% NOT ENFORCED%'
"""
# https://docs.cloud.google.com/bigquery/docs/information-schema-row-access-policies
_ROW_POLICIES = """
SELECT 'code' AS kind,
  CONCAT('row access policy ', row_access_policy_name, ' on ', table_schema, '.', table_name) AS label,
  table_catalog, table_schema, table_name, NULL AS d, NULL AS s, NULL AS t, NULL AS c, filter_predicate
FROM {view}
"""
_UNSEEN_POLICIES = (
    "The role cannot see which tables and columns row access policies read. "
    "Grant it bigquery.rowAccessPolicies.get and bigquery.rowAccessPolicies.list on the project."
)


class BigQueryDependenciesSql(DependenciesSql):
    """These queries find views, functions, keys and row access policies."""

    grant = "the role roles/bigquery.metadataViewer on the project"

    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [
            self._query(_VIEWS, "VIEWS", scope, scope.schemas),
            self._query(_MATERIALIZED_VIEWS, "TABLES", scope, scope.schemas, "ddl"),
        ]

    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [self._query(_FUNCTIONS, "ROUTINES", scope, scope.schemas, "routine_definition")]

    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        queries = [
            self._query(_LAYOUT_COLUMNS, "COLUMNS", scope, lambda: list(scope.tables)),
            self._query(_KEYS, "TABLES", scope, scope.schemas, "ddl"),
        ]
        if not self.blind_spots(scope):
            queries.append(self._query(_ROW_POLICIES, "ROW_ACCESS_POLICIES", scope, scope.schemas))
        return queries

    def blind_spots(self, scope: CatalogScope) -> list[str]:
        return [] if scope.columns_of(self._view(scope, "ROW_ACCESS_POLICIES")) else [_UNSEEN_POLICIES]

    def ages(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [self._query(_AGES, "TABLES", scope, lambda: list(scope.tables))]

    def sizes(self, scope: CatalogScope) -> list[CatalogQuery]:
        def from_partitions(_: Fetch) -> Iterable[CatalogQuery]:
            tables = [(dataset, name) for dataset, names in scope.tables.items() for name in names]
            for some in batches(tables, _TABLES_A_QUERY):
                parts = (
                    self.builder.template(
                        _PARTITION_SIZES,
                        view=self._view(scope, "PARTITIONS", dataset),
                        names=[name for own, name in some if own == dataset],
                    )
                    for dataset in dict(some)
                )
                union = union_all(parts)
                # Sizes take the right to read the tables' data, which a dry run tests free of charge.
                if scope.columns_of(union.subquery()):
                    yield CatalogQuery(self.builder.render(union))

        storage = self.builder.sql(_SIZES, view=self._view(scope, "TABLE_STORAGE"), schemas=list(scope.tables))
        return [CatalogQuery(storage, from_partitions)]

    def _query(
        self,
        template: str,
        view: str,
        scope: CatalogScope,
        datasets: Callable[[], Sequence[str]],
        text: str | None = None,
    ) -> CatalogQuery:
        """Query the whole region. Without the right to that, query many datasets, halved until the query runs."""
        slots = {"schemas": list(scope.tables), "text": self._text(scope, view, text)}

        def of(some: Sequence[str]) -> CatalogQuery:
            parts = (self.builder.template(template, view=self._view(scope, view, each), **slots) for each in some)
            sql = self.builder.render(union_all(parts))
            if len(some) == 1:
                return CatalogQuery(sql, schema=some[0])
            return CatalogQuery(sql, lambda _: map(of, batches(some, (len(some) + 1) // 2)))

        sql = self.builder.sql(template, view=self._view(scope, view), **slots)
        return CatalogQuery(sql, lambda _: map(of, batches(datasets(), _DATASETS_A_QUERY)))

    def _text(self, scope: CatalogScope, view: str, column: str | None) -> exp.Expr:
        """Return a column of definitions, or NULL, which hides them, where a view lacks it. A dry run is free."""
        if column and column in (scope.columns_of(self._view(scope, view, next(iter(scope.tables)))) or {column}):
            return exp.column(column)
        return self.builder.template("CAST(NULL AS STRING)")

    def _view(self, scope: CatalogScope, view: str, dataset: str | None = None) -> exp.Table:
        return information_schema(self.builder, scope.database, dataset or f"region-{scope.region}", view)
