"""Run a dialect's catalog queries, and keep account of what the warehouse refused."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TypeVar

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, Place
from airflow_dbt_audit.warehouse.dialect.usage import Look
from airflow_dbt_audit.warehouse.protocol import Row

log = logging.getLogger(__name__)

T = TypeVar("T")
Queries = Callable[[Place], Iterable[CatalogQuery]]


class CatalogReader:
    """Reads the catalog of each database and region in which a model lies."""

    def __init__(self, catalog: Catalog, models: Iterable[Relation], look: Look, warnings: list[str]) -> None:
        self._catalog, self._warehouse, self._warnings = catalog, catalog.warehouse, warnings
        self._region = cache(catalog.warehouse.region)
        #: Why something that reads a model may have been missed, in whole sentences.
        self.gaps: list[str] = []
        self.blind_spots: list[str] = []
        tables: dict[tuple[str, str | None], dict[str, list[str]]] = {}
        for database, schema, name in sorted(models):
            tables.setdefault((database, self._region(database, schema)), {}).setdefault(schema, []).append(name)
        self.places = [Place(*key, own, cache(partial(self._schemas, *key)), look) for key, own in tables.items()]
        for place in self.places:
            with self._warehouse.in_region(place.region):
                self.blind_spots += self._warehouse.dialect.dependencies.blind_spots(place)

    def rows(self, what: str, queries: Queries) -> list[Row]:
        """Rows without which no model can be called unused."""
        return [row for _, row in self._rows(queries, partial(self._note_gap, what))]

    def figures(self, queries: Queries) -> list[tuple[Relation, int]]:
        """Ages or sizes, whose lack never makes a model unused."""
        rows = self._rows(queries, partial(self.note_refusal, "some ages or sizes"))
        return [(Relation(place.database, *row[:2]), int(row[2])) for place, row in rows if row[2] is not None]

    def note_refusal(self, what: str, error: WarehouseError) -> None:
        """Warn of an error that is not for want of a grant, such as a size limit."""
        if isinstance(error, AccessDeniedError):
            log.info("Going on without %s: absent, or not granted.", what)
        else:
            self._warnings.append(f"Went on without {what}. {error}")

    def _note_gap(self, what: str, error: WarehouseError) -> None:
        grant = self._warehouse.dialect.dependencies.grant
        cure = f"Grant the role {grant}." if isinstance(error, AccessDeniedError) else "The warnings have the error."
        self.gaps.append(f"The catalog refused to list some {what}, which might read it. {cure}")
        self._warnings.append(f"Went on without some {what}. {error}")

    def _rows(self, queries: Queries, refused: Callable[[WarehouseError], None]) -> Iterator[tuple[Place, Row]]:
        sent: set[str] = set()
        for place in self.places:
            with self._warehouse.in_region(place.region):
                new = [query for query in queries(place) if query.sql not in sent]
                sent.update(query.sql for query in new)
                rows = [row for query in new for row in self._run(query, place, refused)]
            yield from ((place, row) for row in rows)

    def _run(self, query: CatalogQuery, place: Place, refused: Callable[[WarehouseError], None]) -> list[Row]:
        rows = _attempt(lambda: self._fetch(query))
        if not isinstance(rows, WarehouseError):
            return rows
        if narrow := query.narrower:
            narrower = _attempt(lambda: list(narrow(self._warehouse.fetch)))
            if not isinstance(narrower, WarehouseError):
                return [row for each in narrower for row in self._run(each, place, refused)]
        if query.unseen:
            self.blind_spots.append(query.unseen)
        elif query.schema is None or self._exists(place.database, query.schema):
            refused(rows)
        return []

    def _fetch(self, query: CatalogQuery) -> list[Row]:
        if query.tuning is None:
            return self._warehouse.fetch(query.sql)
        with self._warehouse.tentatively():
            self._warehouse.execute(query.tuning)
            return self._warehouse.fetch(query.sql)

    def _schemas(self, database: str, region: str | None) -> list[str]:
        """A query cannot join tables of two regions, so schemas elsewhere do not matter."""
        schemas = self._catalog.schemas(database)
        return [schema for schema in schemas if region is None or self._may_lie_in(region, database, schema)]

    def _may_lie_in(self, region: str, database: str, schema: str) -> bool:
        found = _attempt(lambda: self._region(database, schema))
        return self._exists(database, schema) if isinstance(found, WarehouseError) else found == region

    def _exists(self, database: str, schema: str) -> bool:
        """CI drops its datasets at any time, and BigQuery then answers notFound.

        https://docs.cloud.google.com/bigquery/docs/error-messages
        """
        return schema in self._warehouse.schemas(database)


def _attempt(read: Callable[[], T]) -> T | WarehouseError:
    try:
        return read()
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        return error
