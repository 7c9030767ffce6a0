"""What the catalog tells about the models: the views over them, their neighbours, their ages and their sizes."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cache

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.errors import ConnectionLostError, WarehouseError
from airflow_dbt_audit.sql_analysis import KnownTable, computes_sql
from airflow_dbt_audit.usage.catalog_queries import CatalogReader, Queries
from airflow_dbt_audit.usage.logs.table_words import Keywords
from airflow_dbt_audit.usage.model_selection import Model
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.dependencies import Link
from airflow_dbt_audit.warehouse.dialect.usage import Look
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, from_micros
from airflow_dbt_audit.warehouse.protocol import Warehouse
from airflow_dbt_audit.warehouse.view_columns import described

log = logging.getLogger(__name__)

#: Where reading every schema's columns takes more queries than this, only the schemas that matter most are read.
_MAX_CATALOG_QUERIES = 20


def describe(warehouse: Warehouse, table: exp.Table | exp.Subquery) -> Columns:
    """The columns of a table or view that the catalog may not list."""
    columns = warehouse.describe(warehouse.dialect.sql("SELECT * FROM {table} AS l", table=table))
    return {column.name.strip().lower(): column for column in columns}


def looker(warehouse: Warehouse) -> Look:
    """Describes optional evidence, which has no columns where it is absent or not granted."""

    @cache
    def look(table: exp.Table | exp.Subquery) -> Columns:
        try:
            return describe(warehouse, table)
        except ConnectionLostError:
            raise
        except WarehouseError:
            log.info("Going on without %s: absent, or not granted.", warehouse.dialect.render(table))
            return {}

    return look


class Surroundings:
    """The tables and views that it takes to tell whether a query reads one of the models."""

    def __init__(self, catalog: Catalog, models: Sequence[Model], warnings: list[str]) -> None:
        self._catalog, self._warehouse = catalog, catalog.warehouse
        self._sql, self.label = catalog.warehouse.dialect.dependencies, catalog.label
        own = {relation: model.table for model in models for relation in model.stored}
        self._reader = CatalogReader(catalog, own, looker(catalog.warehouse), warnings)
        #: Why something that reads a model may have been missed, and what no query could show this role.
        self.gaps, self.blind_spots = self._reader.gaps, self._reader.blind_spots
        #: Where the models lie, on a warehouse that has regions.
        self.regions = sorted({place.region for place in self._reader.places if place.region})
        #: Whether a table that ``tables`` lacks does not exist.
        self.lists_every_table = not catalog.warehouse.dialect.catalog.hides_tables

        views = self._definitions("views", self._sql.views)
        definitions = views | self._definitions("partitions", self._sql.relatives)
        bodies = self._functions()
        definitions |= bodies
        #: Views and functions whose definition is hidden or computes its SQL, so that anything may lie under them.
        self.opaque_views = frozenset(
            relation
            for relation, text in definitions.items()
            if not text or (relation in bodies and computes_sql(text, catalog.warehouse.dialect))
        )
        reached = _views_over({*own, *self.opaque_views}, definitions)
        tables = self._neighbours({*own, *(reached.keys() - self.opaque_views)}, own) | own
        namespace = catalog.namespace if self._sql.views_follow_search_path else None
        self.tables = [
            KnownTable(
                relation,
                _column_names(tables.get(relation)),
                reached.get(relation) or None,
                namespace,
                is_function=relation in bodies,
            )
            for relation in dict.fromkeys([*tables, *reached])
        ]
        #: All functions, since one that a trigger calls may use its table's columns without naming the table.
        self.functions = [KnownTable(name, definition=body, is_function=True) for name, body in bodies.items()]
        #: The tables that are real views, with a definition that could be read.
        self.views = [table for table in self.tables if table.definition and views.get(table.relation)]

    def ages(self) -> list[tuple[Relation, datetime]]:
        """Times at which the catalog knows a name to have existed."""
        return [(relation, from_micros(micros)) for relation, micros in self._reader.figures(self._sql.ages)]

    def sizes(self) -> dict[Relation, int]:
        """Bytes, where the catalog has them."""
        return dict(self._reader.figures(self._sql.sizes))

    def links(self) -> list[Link]:
        """What the server makes depend on the models, other than views."""
        return [Link(*row) for row in self._reader.rows("keys, triggers or policies", self._sql.links)]

    def _definitions(self, what: str, queries: Queries) -> dict[Relation, str | None]:
        definitions: dict[Relation, str | None] = {}
        for *names, definition in self._reader.rows(what, queries):
            definitions[Relation(*names)] = definition or definitions.get(Relation(*names))
        return definitions

    def _functions(self) -> dict[Relation, str]:
        """Each is followed as a view is. Overloads count as one."""
        bodies: dict[Relation, str] = defaultdict(str)
        for database, schema, name, body in self._reader.rows("functions", self._sql.functions):
            bodies[Relation(database, schema, f"{name}()")] += "" if body is None else f"{body}\n;"
        return dict(bodies)

    def _neighbours(self, near: set[Relation], models: Collection[Relation]) -> dict[Relation, Table]:
        """Their columns settle which table a bare column name in a join belongs to."""
        found: list[Table] = []
        for database in sorted({relation.database for relation in near}):
            schemas = sorted({relation.schema for relation in near if relation.database == database})
            others = [each for place in self._reader.places if place.database == database for each in place.schemas()]
            is_cheap = len(self._warehouse.dialect.catalog.columns(database, others, None)) <= _MAX_CATALOG_QUERIES
            try:
                found += self._warehouse.tables(database, others if others and is_cheap else schemas)
            except ConnectionLostError:
                raise
            except WarehouseError as error:
                self._reader.note_refusal(f"the columns of other tables in {database}", error)
                is_cheap = False
            self.lists_every_table &= is_cheap
        over_models = [table for table in found if table.relation in near and table.relation not in models]
        return {table.relation: table for table in (*found, *described(self._warehouse, over_models))}


def _views_over(tables: set[Relation], views: Mapping[Relation, str | None]) -> dict[Relation, str | None]:
    """The views that may lead to one of the tables, or are one."""
    keywords = Keywords({*tables, *views})
    readers = defaultdict(list)
    for view, definition in views.items():
        for relation in keywords.mentioned_in(definition or ""):
            readers[relation].append(view)
    reached, waiting = set(tables), list(tables)
    while waiting:
        new = set(readers[waiting.pop()]) - reached
        reached |= new
        waiting += new
    return {view: definition for view, definition in views.items() if view in reached}


def _column_names(table: Table | None) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns) if table else ()
