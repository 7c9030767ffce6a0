"""What the catalog tells about the models: the views over them, their neighbours, their ages and their sizes."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.dialects.usage import Look
from airflow_dbt_audit.dialects.usage_log import Columns, from_micros
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.reads import KnownTable, computes_sql
from airflow_dbt_audit.usage.keywords import Keywords
from airflow_dbt_audit.usage.scope import Model
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Row, Warehouse

log = logging.getLogger(__name__)

#: Where reading every schema's columns takes more queries than this, only the schemas that matter most are read.
_MAX_CATALOG_QUERIES = 20


def describe(warehouse: Warehouse, table: exp.Table | exp.Subquery) -> Columns:
    """The columns of a table or view that the catalog may not list."""
    columns = warehouse.describe(warehouse.dialect.sql("SELECT * FROM {table} AS l", table=table))
    return {column.name.strip().lower(): column for column in columns}


@contextmanager
def _optional(what: str, warnings: list[str] | None = None) -> Iterator[None]:
    """Go on after an error. One that is not for want of a grant, such as a size limit, goes into ``warnings``."""
    try:
        yield
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        if warnings is None or isinstance(error, AccessDeniedError):
            log.info("Going on without %s: absent, or not granted.", what)
        else:
            warnings.append(f"Went on without {what}. {error}")


def looker(warehouse: Warehouse) -> Look:
    """Describes optional evidence, which has no columns where it is absent or not granted."""

    @cache
    def look(table: exp.Table | exp.Subquery) -> Columns:
        with _optional(warehouse.dialect.render(table)):
            return describe(warehouse, table)
        return {}

    return look


class Surroundings:
    """The tables and views that it takes to tell whether a query reads one of the models."""

    def __init__(self, catalog: Catalog, models: Sequence[Model], warnings: list[str]) -> None:
        self._catalog, self._warehouse, self._warnings = catalog, catalog.warehouse, warnings
        self._usage = catalog.warehouse.dialect.usage
        self._look = looker(catalog.warehouse)
        self._homes = _by_place(model.relation for model in models)
        self._region = cache(catalog.warehouse.region)
        #: Where the models lie, on a warehouse that has regions.
        self.regions = sorted({self._region(*model.relation[:2]) or "" for model in models} - {""})

        definitions = self._definitions()
        bodies = self._functions() | self._policies(definitions)
        definitions |= bodies
        #: Views and functions whose definition is hidden or computes its SQL, so that anything may lie under them.
        self.opaque_views = frozenset(
            relation
            for relation, text in definitions.items()
            if not text or (relation in bodies and computes_sql(text, catalog.warehouse.dialect))
        )
        views = _views_over({*(model.relation for model in models), *self.opaque_views}, definitions)
        self.blind_spots = tuple(self._usage.blind_spots(self._look))
        neighbours = self._neighbours({*(model.relation for model in models), *(views.keys() - self.opaque_views)})
        tables = {table.relation: table for table in (*neighbours, *(model.table for model in models))}
        namespace = catalog.namespace if self._usage.views_follow_search_path else None
        self.tables = [
            KnownTable(
                relation,
                _column_names(tables.get(relation)),
                views.get(relation) or None,
                namespace,
                is_function=relation in bodies,
            )
            for relation in dict.fromkeys([*tables, *views])
        ]

    def ages(self) -> list[tuple[Relation, datetime]]:
        """Times at which the catalog knows a name to have existed."""
        return [
            (relation, from_micros(micros))
            for database, tables in self._homes.items()
            for relation, micros in self._figures(database, self._usage.ages(database, list(tables), self._look))
        ]

    def sizes(self) -> dict[Relation, int]:
        """Bytes, where the catalog has them."""
        return {
            relation: size
            for database, tables in self._homes.items()
            for relation, size in self._figures(database, self._usage.sizes(database, tables, self._look))
        }

    def _figures(self, database: str, queries: Iterable[str]) -> Iterator[tuple[Relation, int]]:
        for query in queries:
            with _optional("some ages or sizes", self._warnings):
                for schema, name, figure in self._warehouse.fetch(query):
                    if figure is not None:
                        yield Relation(database, schema, name), int(figure)

    def _definitions(self) -> dict[Relation, str | None]:
        definitions: dict[Relation, str | None] = {}
        for database, tables in self._homes.items():
            views = self._usage.views(database, self._schemas(database), self._look)
            for *names, definition in self._view_rows([*views, *self._usage.relatives(tables)]):
                definitions[Relation(*names)] = definition or definitions.get(Relation(*names))
        return definitions

    def _functions(self) -> dict[Relation, str]:
        """Each is followed as a view is. Overloads count as one."""
        bodies: dict[Relation, str] = defaultdict(str)
        queries = (
            each for home in self._homes for each in self._usage.functions(home, self._schemas(home), self._look)
        )
        for database, schema, name, body in self._view_rows(dict.fromkeys(queries)):
            bodies[Relation(database, schema, f"{name}()")] += "" if body is None else f"{body}\n;"
        return dict(bodies)

    def _policies(self, definitions: Mapping[Relation, str | None]) -> dict[Relation, str]:
        """A read of a table runs its row policies, as a call runs a function's body."""
        bodies: dict[Relation, str] = {}
        for *names, condition in self._view_rows(self._usage.policies()):
            table = Relation(*names)
            bodies[table] = f"{bodies.get(table) or definitions.get(table) or ''};{condition}"
        return bodies

    def _schemas(self, database: str) -> list[str]:
        """A query cannot join tables of two regions, so schemas elsewhere do not matter."""
        schemas = self._catalog.schemas(database)
        return [schema for schema in schemas if not self.regions or self._region(database, schema) in self.regions]

    def _neighbours(self, near: Iterable[Relation]) -> Iterator[Table]:
        """Their columns settle which table a bare column name in a join belongs to."""
        for database, tables in _by_place(near).items():
            schemas = list(tables)
            everywhere = self._schemas(database) if database in self._homes else schemas
            is_cheap = len(self._warehouse.dialect.catalog.columns(database, everywhere, None)) <= _MAX_CATALOG_QUERIES
            with _optional(f"the columns of other tables in {database}", self._warnings):
                yield from self._warehouse.tables(database, everywhere if is_cheap else schemas)

    def _view_rows(self, queries: Iterable[str]) -> Iterator[Row]:
        for query in queries:
            try:
                yield from self._warehouse.fetch(query)
            except AccessDeniedError as error:
                self._warnings.append(f"Reads through some views or functions may be missed. {error}")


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


def _by_place(relations: Iterable[Relation]) -> dict[str, dict[str, list[str]]]:
    """Names by database and schema."""
    places: dict[str, dict[str, list[str]]] = {}
    for database, schema, name in sorted(relations):
        places.setdefault(database, {}).setdefault(schema, []).append(name)
    return places


def _column_names(table: Table | None) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns) if table else ()
