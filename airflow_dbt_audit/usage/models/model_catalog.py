"""Read from the catalog the views and functions over the models, and the tables beside them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.resolver import Resolver
from airflow_dbt_audit.sql_analysis.statements import computes_sql
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.usage.models.scope_reader import CatalogQueries, ScopeReader, attempt
from airflow_dbt_audit.usage.models.selection import CheckedModel
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogLink
from airflow_dbt_audit.warehouse.view_columns import with_current_columns

#: Where reading every schema's columns takes more queries than this, only the schemas that matter most are read.
_MAX_CATALOG_QUERIES = 20


class ModelCatalog:
    """This holds the tables and views that it takes to tell whether a query reads one of the models."""

    def __init__(self, catalog: Catalog, models: Sequence[CheckedModel]) -> None:
        self._catalog, self._warehouse = catalog, catalog.warehouse
        self.models, self.dialect, self.label = models, catalog.warehouse.dialect, catalog.label
        own, queries = (
            {relation: model.table for model in models for relation in model.stored},
            self.dialect.dependencies,
        )
        self.reader = ScopeReader(catalog, {relation: table.kind for relation, table in own.items()})
        #: If this is true, a table that ``tables`` lacks does not exist.
        self.lists_every_table = not self.dialect.catalog.hides_tables

        views = self._definitions("views", queries.views)
        definitions = views | self._definitions("partitions", queries.relatives) | (bodies := self._function_bodies())
        #: Anything may lie under these views and functions, whose definition is hidden or computes its SQL.
        self.opaque_views = frozenset(
            relation
            for relation, text in definitions.items()
            if not text or (relation in bodies and computes_sql(text, self.dialect))
        )
        reached = self._leading_to({*own, *self.opaque_views}, definitions)
        tables = self._neighbours({*own, *(reached.keys() - self.opaque_views)}, own) | own
        self.tables = [
            KnownTable(
                relation,
                tuple(column.name for column in tables[relation].columns) if relation in tables else (),
                reached.get(relation) or None,
                catalog.namespace if queries.views_follow_search_path else None,
            )
            for relation in dict.fromkeys([*tables, *reached])
        ]
        self.resolver = Resolver(self.dialect, self.tables)
        #: All functions are kept, since one that a trigger calls may use its table's columns without naming the table.
        self.functions = [KnownTable(name, definition=body) for name, body in bodies.items()]
        #: These are the real views among the tables, as far as their definition could be read.
        self.views = [table for table in self.tables if table.definition and views.get(table.relation)]

    def links(self) -> list[CatalogLink]:
        """Fetch what the server makes depend on the models, other than views."""
        return [
            CatalogLink(*row) for row in self.reader.rows("keys, triggers or policies", self.dialect.dependencies.links)
        ]

    def stored_tables(self) -> set[Relation]:
        """List the tables that a backup of the models' database would copy."""
        database = self.models[0].relation.database
        tables = self._warehouse.tables(database, self._catalog.schemas(database))
        return {table.relation for table in tables if table.kind == "table"}

    def _definitions(self, what: str, queries: CatalogQueries) -> dict[Relation, str | None]:
        definitions: dict[Relation, str | None] = {}
        for *names, definition in self.reader.rows(what, queries):
            definitions[Relation(*names)] = definition or definitions.get(Relation(*names))
        return definitions

    def _function_bodies(self) -> dict[Relation, str]:
        """A function is followed as a view is, and its overloads count as one."""
        bodies: dict[Relation, str] = defaultdict(str)
        for database, schema, name, body in self.reader.rows("functions", self.dialect.dependencies.functions):
            bodies[Relation(database, schema, f"{name}()")] += "" if body is None else f"{body}\n;"
        return dict(bodies)

    def _leading_to(self, tables: set[Relation], views: Mapping[Relation, str | None]) -> dict[Relation, str | None]:
        """Return the views that may lead to one of the tables, or are one."""
        words, readers = TableWords({*tables, *views}, self.dialect.names), defaultdict(list)
        for view, definition in views.items():
            for relation in words.mentioned_in(definition or ""):
                readers[relation].append(view)
        reached = reachable(tables, lambda relation: readers[relation])
        return {view: definition for view, definition in views.items() if view in reached}

    def _neighbours(self, near: set[Relation], models: Collection[Relation]) -> dict[Relation, Table]:
        """Other tables' columns settle which table a bare column name in a join belongs to."""
        found: list[Table] = []
        for database in sorted({relation.database for relation in near}):
            schemas = sorted({relation.schema for relation in near if relation.database == database})
            others = [each for scope in self.reader.scopes if scope.database == database for each in scope.schemas()]
            is_cheap = len(self.dialect.catalog.columns(database, others, None)) <= _MAX_CATALOG_QUERIES
            tables = attempt(partial(self._warehouse.tables, database, others if others and is_cheap else schemas))
            if isinstance(tables, WarehouseError):
                self.reader.note_refusal(f"the columns of other tables in {database}", tables)
                tables, is_cheap = [], False
            found += tables
            self.lists_every_table &= is_cheap
        over_models = [table for table in found if table.relation in near and table.relation not in models]
        return {table.relation: table for table in (*found, *with_current_columns(self._warehouse, over_models))}
