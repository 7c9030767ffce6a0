"""The BigQuery client works with Google's own client, since the DB-API side of the official hook pastes parameters."""

import logging
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud.bigquery import DatasetReference, QueryJobConfig
from requests import RequestException

from airflow_dbt_audit.core.arguments import whole_number
from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.errors import (
    AccessDeniedError,
    ConnectionLostError,
    NotFoundError,
    WarehouseError,
    WriteConflictError,
)
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouse.dialect.storage import NewRows
from airflow_dbt_audit.warehouse.sessions import Session
from airflow_dbt_audit.warehouses.bigquery.catalog_api import Datasets, list_datasets, spelling, table_rows
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.bigquery.policies import JobPolicies

log = logging.getLogger(__name__)

# A later try may work after these: https://cloud.google.com/bigquery/docs/error-messages
_BUSY_REASONS = {
    *("backendError", "internalError", "jobBackendError", "jobInternalError"),
    *("jobRateLimitExceeded", "rateLimitExceeded", "tableUnavailable"),
}
_CANCEL_SECONDS = 5
# By default the client waits for ever for the answer to a request. One that times out is tried again.
_REQUEST_SECONDS = 120


class _JobCursor:
    """This gives a job's result the two cursor methods that the base client needs."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self._rows: Iterator[Row] = (tuple(row) for row in rows)

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    def fetchmany(self, size: int) -> list[Row]:
        return list(islice(self._rows, size))


@dataclass
class _BigQuerySession(Session):
    job_config: Any = None
    last_job: Any = None
    region: str | None = None
    policies: JobPolicies = field(default_factory=JobPolicies)


class _ListedDatasets(threading.local):
    """Each thread keeps its own last list, since another's whole list must not vouch for one with a gap."""

    def __init__(self) -> None:
        self.by_project: dict[str, Datasets] = {}


@dataclass(eq=False, kw_only=True)
class BigQueryClient(Warehouse):
    """This client runs each statement as a job of its own."""

    #: Jobs run here, such as in ``EU``. By default it is the connection's location, or else that of the data.
    location: str | None = None
    #: A statement that would bill more than this fails, free of charge.
    maximum_bytes_billed: int | None = None

    dialect: ClassVar[BigQueryDialect] = BigQueryDialect()
    driver_errors = (exceptions.GoogleAPIError, GoogleAuthError, RequestException, TimeoutError)
    # Such a view serves the queries that it was made for, though not ours.
    session_specific_errors = ("without a filter over column", "(?i)legacy SQL view")
    session_class = _BigQuerySession
    if TYPE_CHECKING:

        @property
        def _session(self) -> _BigQuerySession: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.maximum_bytes_billed is not None:
            self.maximum_bytes_billed = whole_number("maximum_bytes_billed", self.maximum_bytes_billed, minimum=1)
        self._listed = _ListedDatasets()

    def _connect(self) -> Any:
        config = deepcopy(self.login.settings.get("default_query_job_config")) or QueryJobConfig()
        config.labels, config.use_legacy_sql = {**config.labels, "app": TAG}, False
        if self.maximum_bytes_billed is not None:
            config.maximum_bytes_billed = self.maximum_bytes_billed
        self._session.job_config = config
        return self.login.connect(location=self.location or self.login.settings.get("location"))

    def _start(self, sql: str, *, dry_run: bool = False) -> Any:
        session, config = self._session, deepcopy(self._session.job_config)
        config.dry_run = dry_run
        return session.connection.query(sql, job_config=config, location=session.region, timeout=_REQUEST_SECONDS)

    def _send(self, sql: str) -> Any:
        job = self._session.last_job = self._start(sql)
        rows = job.result(timeout=self.statement_timeout + _REQUEST_SECONDS)
        self._session.policies.note(job)
        return _JobCursor(rows)

    def _interrupt(self) -> None:
        if self._session.last_job is not None:
            # By default the client would keep trying for ten minutes, and a killed task has seconds.
            self._session.last_job.cancel(retry=None, timeout=_CANCEL_SECONDS)

    def _translate(self, error: Exception) -> WarehouseError:
        # The error's own text repeats the message, with the request's address.
        detail = next((item for item in getattr(error, "errors", ()) if isinstance(item, dict)), {})
        message = detail.get("message") or str(error) or "the request timed out."
        return self._error(_error_kind(error, detail.get("reason"), message), message)

    def write(self, steps: Iterable[str | NewRows]) -> None:
        # Jobs share no session, so a transaction has to be one script. An error in it rolls everything back:
        # https://docs.cloud.google.com/bigquery/docs/transactions
        storage, steps = self.dialect.storage, list(steps)
        statements = list(storage.statements(steps))
        with self.session(), ExitStack() as stack:
            if sum(len(sql.encode()) for sql in statements) > storage.max_statement_bytes:
                statements = [
                    step if isinstance(step, str) else stack.enter_context(self._staged(step)) for step in steps
                ]
            self.execute(";\n".join(["BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION"]))

    @contextmanager
    def _staged(self, new: NewRows) -> Iterator[str]:
        """Put rows in a staging table, and yield the short statement that moves them to where they belong."""
        dialect, storage = self.dialect, self.dialect.storage
        staging = new.relation._replace(name=f"{new.relation.name[:200]}__staging_{uuid.uuid4().hex[:12]}")
        self.execute(storage.create_staging_table(staging, new.columns))
        try:
            for sql in storage.statements([new._replace(relation=staging)]):
                self.execute(sql)
            columns = list(map(dialect.column, new.columns))
            query = dialect.template("SELECT {columns} FROM {staging}", columns=columns, staging=staging)
            yield storage.insert(new.relation, list(new.columns), query)
        finally:
            # It expires by itself, and a failure here must not hide the write's own outcome.
            with suppress(WarehouseError):
                self.execute(dialect.sql("DROP TABLE IF EXISTS {staging}", staging=staging))

    def describe(self, query: str) -> list[Column]:
        with self.session():
            fields = self._call(lambda: self._start(marked(query), dry_run=True).schema or ())
        return [Column(each.name, self.dialect.parse_type(spelling(each))) for each in fields]

    def policies(self, query: str) -> Policies:
        with self.session():
            session = self._session
            dry_run = self._call(lambda: self._start(marked(query), dry_run=True))
            return self._call(session.policies.find, session.connection, dry_run)

    def identity(self, database: str) -> tuple[str, ...]:
        return (database,)

    def namespace(self) -> Namespace:
        with self.session():
            return Namespace(self.login.database or self._session.connection.project, self._default_schemas(()))

    def _datasets(self, project: str) -> Datasets:
        return self._listed.by_project.get(project) or Datasets({}, [])

    def region(self, database: str, schema: str) -> str:
        if listed := self._datasets(database).regions.get(schema):
            return listed
        with self.session():
            client, dataset = self._session.connection, DatasetReference(database, schema)
            return self._call(lambda: client.get_dataset(dataset, timeout=_REQUEST_SECONDS)).location.lower()

    @contextmanager
    def in_region(self, region: str | None) -> Iterator[None]:
        with self.session():
            session = self._session
            # Only the multi-regions are spelt in capitals.
            before, session.region = session.region, region.upper() if region in ("us", "eu") else region
            try:
                yield
            finally:
                session.region = before

    def schemas(self, database: str) -> list[str]:
        # Unlike INFORMATION_SCHEMA.SCHEMATA, this is free and covers every region.
        with self.session():
            datasets = self._call(list_datasets, self._session.connection, database, _REQUEST_SECONDS)
        self._listed.by_project[database] = datasets
        return list(datasets.regions)

    def require_all_schemas(self, database: str) -> None:
        if regions := self._datasets(database).unreachable:
            raise self._error(
                ConnectionLostError,
                f"the list of datasets in {database} left out {', '.join(regions)}, which did not answer. Try again.",
            )

    def _catalog_rows(self, database: str, schemas: Sequence[str], names: Sequence[str] | None) -> list[CatalogRow]:
        if len(schemas) > 1 and database not in self._listed.by_project:
            self.schemas(database)
        regions = self._datasets(database).regions
        by_region: dict[str | None, list[str]] = defaultdict(list)
        for dataset in schemas:
            by_region[regions.get(dataset)].append(dataset)
        rows = [row for region, own in by_region.items() for row in self._region_rows(database, region, own, names)]
        # An external dataset has no rows in INFORMATION_SCHEMA, and gives no error either.
        # https://docs.cloud.google.com/bigquery/docs/spanner-external-datasets#limitations
        for dataset in sorted(set(schemas) - {row.schema for row in rows}):
            rows += self._call(table_rows, self._session.connection, database, dataset, names, _REQUEST_SECONDS)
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
                    log.info("Reading each dataset's catalog, since that of the region %s was refused.", region)
            return [
                catalog.row(row)
                for query in catalog.columns(project, datasets, names)
                for row in self._unless_dropped(query)
            ]

    def _unless_dropped(self, query: str) -> list[Row]:
        try:
            return self.fetch(query)
        except NotFoundError as error:
            if "Not found: Dataset" not in error.reason:
                raise
            return []


def _error_kind(error: Exception, reason: str | None, message: str) -> type[WarehouseError]:
    """The error's class is a poor guide, since the client takes every reason that it does not know for a fault."""
    is_login_refused = isinstance(error, GoogleAuthError) and not (isinstance(error, TransportError) or error.retryable)
    if is_login_refused or reason == "accessDenied" or isinstance(error, exceptions.Unauthorized):
        return AccessDeniedError
    # Contention for a table has no reason of its own.
    if "concurrent update" in message:
        return WriteConflictError
    is_busy = reason in _BUSY_REASONS if reason else not isinstance(error, exceptions.ClientError)
    if is_busy or "Too many DML statements outstanding" in message:
        return ConnectionLostError
    return NotFoundError if isinstance(error, exceptions.NotFound) or "Not found: " in message else WarehouseError
