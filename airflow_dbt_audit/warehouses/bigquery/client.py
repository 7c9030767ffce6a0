"""BigQuery, through the official hook's client: its DB-API side defaults to legacy SQL and pastes parameters."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import islice
from typing import Any

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud.bigquery import DatasetReference, QueryJobConfig
from requests import RequestException

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks.base import STATEMENT_TIMEOUT, AuditHook
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouse.protocol import Row
from airflow_dbt_audit.warehouses.bigquery.catalog_api import Datasets, list_datasets, spelling, table_rows
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.bigquery.policies import PolicyRecord

# https://cloud.google.com/bigquery/docs/error-messages
_BUSY_REASONS = frozenset(
    {
        "backendError",
        "internalError",
        "jobBackendError",
        "jobInternalError",
        "jobRateLimitExceeded",
        "rateLimitExceeded",
        "tableUnavailable",
    }
)
# Contention for a table has no reason of its own.
_BUSY_MESSAGES = ("concurrent update", "Too many DML statements outstanding")
_CANCEL_SECONDS = 5
# By default the client waits for ever for the answer to a request. One that times out is tried again.
_REQUEST_SECONDS = 120


class _Rows:
    """A job's result with the two cursor methods that the base hook needs."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self._rows: Iterator[Row] = (tuple(row) for row in rows)

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    def fetchmany(self, size: int) -> list[Row]:
        return list(islice(self._rows, size))


class BigQueryAuditHook(AuditHook):
    """BigQuery, over ``BigQueryHook``.

    :param location: where jobs run, such as ``EU``; by default the connection's, else that of the data.
    :param maximum_bytes_billed: a statement that would bill more than this fails, free of charge.
    """

    dialect: BigQueryDialect = BigQueryDialect()
    client_errors = (exceptions.GoogleAPIError, GoogleAuthError, RequestException, TimeoutError)

    def __init__(
        self,
        conn_id: str,
        *,
        location: str | None = None,
        maximum_bytes_billed: int | None = None,
        statement_timeout: float = STATEMENT_TIMEOUT,
    ) -> None:
        super().__init__(conn_id, statement_timeout=statement_timeout)
        self.location = location
        self.maximum_bytes_billed = (
            None
            if maximum_bytes_billed is None
            else arguments.whole_number("maximum_bytes_billed", maximum_bytes_billed, minimum=1)
        )
        self._config: Any = None
        self._job: Any = None
        self._region: str | None = None
        self._datasets: dict[str, Datasets] = {}

    def _connect(self) -> Any:
        self._policies = PolicyRecord()
        official = BigQueryHook(gcp_conn_id=self.conn_id, use_legacy_sql=False)
        self.location = self.location or official.location
        self._config = QueryJobConfig.from_api_repr({"query": {}, **_object(official.api_resource_configs)})
        self._config.labels = {**self._config.labels, **_object(official.labels), "app": TAG}
        self._config.priority, self._config.use_legacy_sql = official.priority, False
        if self.maximum_bytes_billed is not None:
            self._config.maximum_bytes_billed = self.maximum_bytes_billed
        return official.get_client(project_id=official.project_id, location=self.location)

    def _start(self, sql: str, *, dry_run: bool = False) -> Any:
        config = deepcopy(self._config)
        config.dry_run = dry_run
        return self._client.query(sql, job_config=config, location=self._region, timeout=_REQUEST_SECONDS)

    def _send(self, sql: str) -> Any:
        self._job = self._start(sql)
        rows = self._job.result(timeout=self.statement_timeout + _REQUEST_SECONDS)
        self._policies.note(self._job)
        return _Rows(rows)

    def _interrupt(self) -> None:
        if self._job is not None:
            # By default the client would keep trying for ten minutes, and a killed task has seconds.
            self._job.cancel(retry=None, timeout=_CANCEL_SECONDS)

    def _translate(self, error: Exception) -> WarehouseError:
        # The error's own text repeats the message, with the request's address. Its class is no guide either:
        # the client takes every reason that it does not know for a fault of the server.
        detail = next((item for item in getattr(error, "errors", ()) if isinstance(item, dict)), {})
        reason, message = detail.get("reason"), detail.get("message") or str(error) or "the request timed out."
        login_refused = isinstance(error, GoogleAuthError) and not (
            isinstance(error, TransportError) or error.retryable
        )
        if login_refused or reason == "accessDenied" or isinstance(error, exceptions.Unauthorized):
            return self._error(AccessDeniedError, message)
        busy = reason in _BUSY_REASONS if reason else not isinstance(error, exceptions.ClientError)
        contended = any(words in message for words in _BUSY_MESSAGES)
        return self._error(ConnectionLostError if busy or contended else WarehouseError, message)

    def write(self, statements: Iterable[str]) -> None:
        # Jobs share no session, so a transaction has to be one script. An error in it rolls everything back.
        if body := list(statements):
            self.execute(";\n".join(["BEGIN TRANSACTION", *body, "COMMIT TRANSACTION"]))

    def lineage_namespace(self) -> str:
        return "bigquery"

    def describe(self, query: str) -> list[Column]:
        with self.session():
            fields = self._call(lambda: self._start(marked(query), dry_run=True).schema or ())
        return [Column(field.name, self.dialect.parse_type(spelling(field))) for field in fields]

    def policies(self, query: str) -> Policies:
        with self.session():
            return self._call(lambda: self._policies.find(self._client, self._start(marked(query), dry_run=True)))

    def namespace(self) -> Namespace:
        with self.session():
            return Namespace(self._client.project)

    def region(self, database: str, schema: str) -> str:
        if database in self._datasets and (listed := self._datasets[database].regions.get(schema)):
            return listed
        with self.session():
            dataset = DatasetReference(database, schema)
            return self._call(lambda: self._client.get_dataset(dataset, timeout=_REQUEST_SECONDS)).location.lower()

    @contextmanager
    def in_region(self, region: str | None) -> Iterator[None]:
        # Only the multi-regions are spelt in capitals.
        before, self._region = self._region, region.upper() if region in ("us", "eu") else region
        try:
            yield
        finally:
            self._region = before

    def schemas(self, database: str) -> list[str]:
        # Unlike INFORMATION_SCHEMA.SCHEMATA, this is free and covers every region.
        with self.session():
            self._datasets[database] = self._call(list_datasets, self._client, database, _REQUEST_SECONDS)
        return list(self._datasets[database].regions)

    def require_all_schemas(self, database: str) -> None:
        if database in self._datasets and (regions := self._datasets[database].unreachable):
            raise self._error(
                ConnectionLostError,
                f"the list of datasets in {database} left out {', '.join(regions)}, which did not answer. Try again.",
            )

    def _catalog_rows(self, database: str, schemas: Sequence[str], names: Sequence[str] | None) -> list[CatalogRow]:
        if len(schemas) > 1 and database not in self._datasets:
            self.schemas(database)
        regions = self._datasets[database].regions if database in self._datasets else {}
        by_region: dict[str | None, list[str]] = defaultdict(list)
        for dataset in schemas:
            by_region[regions.get(dataset)].append(dataset)
        rows = [row for region, own in by_region.items() for row in self._region_rows(database, region, own, names)]
        # An external dataset has no rows in INFORMATION_SCHEMA, and gives no error either.
        # https://docs.cloud.google.com/bigquery/docs/spanner-external-datasets#limitations
        for dataset in sorted(set(schemas) - {row.schema for row in rows}):
            rows += self._call(table_rows, self._client, database, dataset, names, _REQUEST_SECONDS)
        return rows

    def _region_rows(
        self, project: str, region: str | None, datasets: list[str], names: Sequence[str] | None
    ) -> list[CatalogRow]:
        """Each query is billed, so several datasets are read at once where the role may."""
        catalog = self.dialect.catalog
        with self.in_region(region):
            if region and len(datasets) > 1:
                try:
                    rows = self.fetch(catalog.columns_in_region(project, region, datasets, names))
                    return list(map(catalog.row, rows))
                except ConnectionLostError:
                    raise
                except WarehouseError:
                    self.log.info("Reading each dataset's catalog, since that of the region %s was refused.", region)
            return [
                catalog.row(row)
                for query in catalog.columns(project, datasets, names)
                for row in self._unless_dropped(query)
            ]

    def _unless_dropped(self, query: str) -> list[Row]:
        try:
            return self.fetch(query)
        except WarehouseError as error:
            if type(error) is WarehouseError and "Not found: Dataset" in str(error):
                return []
            raise


def _object(field: str | dict[str, Any]) -> dict[str, Any]:
    """Airflow's connection form stores these fields as JSON text."""
    return json.loads(field) if isinstance(field, str) else field
