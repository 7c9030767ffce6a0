"""Run a dialect's catalog queries, and remember what the warehouse refused."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import TypeVar

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column, Relation
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope
from airflow_dbt_audit.warehouse.dialect.usage import Columns

log = logging.getLogger(__name__)

T = TypeVar("T")
CatalogQueries = Callable[[CatalogScope], Iterable[CatalogQuery]]


def describe(warehouse: Warehouse, table: exp.Table | exp.Subquery) -> Columns:
    """Return the columns of a table or view that the catalog may not list."""
    return by_lower_name(warehouse.describe(warehouse.dialect.sql("SELECT * FROM {table} AS l", table=table)))


def by_lower_name(columns: Iterable[Column]) -> Columns:
    return {column.name.strip().lower(): column for column in columns}


def attempt(read: Callable[[], T]) -> T | WarehouseError:
    """Return the warehouse's refusal in place of raising it. A lost connection still ends the check."""
    try:
        return read()
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        return error


class ScopeReader:
    """This reader goes through the catalog of each database and region in which a model lies."""

    def __init__(self, catalog: Catalog, models: Mapping[Relation, str]) -> None:
        """:param models: the kind of each model, such as ``table`` or ``view``."""
        self._catalog, self._warehouse = catalog, catalog.warehouse
        self._region, columns_of = cache(catalog.warehouse.region), cache(self._optional_columns)
        #: These sentences say why something that reads a model may have been missed.
        self.gaps: list[str] = []
        #: These say what no query could show to this role.
        self.blind_spots: list[str] = []
        self.warnings: list[str] = []
        tables: dict[tuple[str, str | None], dict[str, list[str]]] = {}
        for database, schema, name in sorted(models):
            tables.setdefault((database, self._region(database, schema)), {}).setdefault(schema, []).append(name)
        self.scopes = [
            CatalogScope(*key, own, cache(partial(self._schemas, *key)), columns_of, models)
            for key, own in tables.items()
        ]
        for scope in self.scopes:
            with self._warehouse.in_region(scope.region):
                self.blind_spots += self._warehouse.dialect.dependencies.blind_spots(scope)

    def rows(self, what: str, queries: CatalogQueries) -> list[Row]:
        """Fetch rows without which no model can be called unused."""
        return [row for _, row in self._rows(queries, partial(self._note_gap, what))]

    def figures(self, queries: CatalogQueries) -> list[tuple[Relation, int]]:
        """Fetch ages or sizes, whose lack never makes a model unused."""
        return [
            (Relation(scope.database, schema, name), int(figure))
            for scope, (schema, name, figure) in self._rows(queries, partial(self.note_refusal, "some ages or sizes"))
            if figure is not None
        ]

    def note_refusal(self, what: str, error: WarehouseError) -> None:
        """Warn of an error that is not for want of a grant, such as a size limit."""
        if isinstance(error, AccessDeniedError):
            log.info("Going on without %s: absent, or not granted.", what)
        else:
            self.warnings.append(f"Went on without {what}. {error}")

    def _note_gap(self, what: str, error: WarehouseError) -> None:
        grant = self._warehouse.dialect.dependencies.grant
        cure = f"Grant the role {grant}." if isinstance(error, AccessDeniedError) else "The warnings have the error."
        self.gaps.append(f"The catalog refused to list some {what}, which might read it. {cure}")
        self.warnings.append(f"Went on without some {what}. {error}")

    def _optional_columns(self, table: exp.Table | exp.Subquery) -> Columns:
        if isinstance(columns := attempt(lambda: describe(self._warehouse, table)), WarehouseError):
            log.info("Going on without %s: absent, or not granted.", self._warehouse.dialect.render(table))
            return {}
        return columns

    def _rows(
        self, queries: CatalogQueries, refused: Callable[[WarehouseError], None]
    ) -> list[tuple[CatalogScope, Row]]:
        sent: set[str] = set()
        rows = []
        for scope in self.scopes:
            with self._warehouse.in_region(scope.region):
                new = [query for query in queries(scope) if query.sql not in sent]
                sent.update(query.sql for query in new)
                rows += [(scope, row) for query in new for row in self._run(query, scope, refused)]
        return rows

    def _run(self, query: CatalogQuery, scope: CatalogScope, refused: Callable[[WarehouseError], None]) -> list[Row]:
        rows = attempt(lambda: self._fetch(query))
        if not isinstance(rows, WarehouseError):
            return rows
        if narrow := query.narrower:
            narrower = attempt(lambda: list(narrow(self._warehouse.fetch)))
            if not isinstance(narrower, WarehouseError):
                return [row for each in narrower for row in self._run(each, scope, refused)]
        if query.unseen:
            self.blind_spots.append(query.unseen)
        elif query.schema is None or self._exists(scope.database, query.schema):
            refused(rows)
        return []

    def _fetch(self, query: CatalogQuery) -> list[Row]:
        if query.tuning is None:
            return self._warehouse.fetch(query.sql)
        with self._warehouse.savepoint():
            self._warehouse.execute(query.tuning)
            return self._warehouse.fetch(query.sql)

    def _schemas(self, database: str, region: str | None) -> list[str]:
        """A query cannot join tables of two regions, so schemas elsewhere do not matter."""
        schemas = self._catalog.schemas(database)
        return [schema for schema in schemas if region is None or self._may_lie_in(region, database, schema)]

    def _may_lie_in(self, region: str, database: str, schema: str) -> bool:
        found = attempt(lambda: self._region(database, schema))
        return self._exists(database, schema) if isinstance(found, WarehouseError) else found == region

    def _exists(self, database: str, schema: str) -> bool:
        """CI drops its schemas at any time, and a query on one is then refused."""
        return schema in self._warehouse.schemas(database)
