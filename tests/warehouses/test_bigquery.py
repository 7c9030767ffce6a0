"""What is particular to BigQuery. Errors that the emulator never gives are built by the client's own code."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.auth.exceptions import DefaultCredentialsError, TransportError
from google.cloud.bigquery import QueryJob
from google.cloud.bigquery.job.base import _error_result_to_exception

from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import (
    AccessDeniedError,
    ConnectionLostError,
    InputError,
    NotFoundError,
    WarehouseError,
    WriteConflictError,
)
from airflow_dbt_audit.hooks import get_audit_hook

CONFLICT = "It failed. Transaction is aborted due to concurrent update against table p:d.t"


@pytest.fixture
def bigquery(bigquery_warehouse):
    return bigquery_warehouse


def job_error(reason, message="It failed."):
    return _error_result_to_exception({"reason": reason, "message": message})


def last_job(bigquery, conn_id, **hook_params):
    get_audit_hook(conn_id, **hook_params).fetch("SELECT 1 AS one")
    return bigquery.server.jobs[-1]


@pytest.mark.parametrize("labels", [{"team": "data"}, '{"team": "data"}'], ids=["object", "text from the form"])
def test_jobs_carry_our_label_beside_the_connections_own(bigquery, labels):
    assert last_job(bigquery, bigquery.add_connection(labels=labels)).labels == {"team": "data", "app": TAG}


def test_jobs_keep_the_connections_priority_but_never_use_legacy_sql(bigquery):
    job = last_job(bigquery, bigquery.add_connection(priority="BATCH", use_legacy_sql=True))
    assert (job.priority, job.use_legacy_sql) == ("BATCH", False)


def test_the_connections_job_settings_apply_unless_a_parameter_replaces_them(bigquery):
    conn_id = bigquery.add_connection(api_resource_configs='{"query": {"maximumBytesBilled": "30000000"}}')
    assert last_job(bigquery, conn_id).maximum_bytes_billed == 30_000_000
    assert last_job(bigquery, conn_id, maximum_bytes_billed=40_000_000).maximum_bytes_billed == 40_000_000


def test_location_replaces_the_connections_own(bigquery):
    conn_id = bigquery.add_connection(location="EU")
    # The emulator answers that every job ran in the US, so this looks at the client that asked.
    assert last_job(bigquery, conn_id)._client.location == "EU"
    assert last_job(bigquery, conn_id, location="europe-west2")._client.location == "europe-west2"


def test_describe_is_a_marked_dry_run(bigquery):
    bigquery.hook.describe("SELECT 1 AS one")
    job = bigquery.server.jobs[-1]
    assert (job.dry_run, job.labels["app"], job.query) == (True, TAG, marked("SELECT 1 AS one"))


def test_maximum_bytes_billed_is_sent_even_if_a_template_made_it_text(bigquery):
    assert last_job(bigquery, bigquery.conn_id, maximum_bytes_billed="20000000").maximum_bytes_billed == 20_000_000
    with pytest.raises(InputError, match="maximum_bytes_billed"):
        get_audit_hook(bigquery.conn_id, maximum_bytes_billed="plenty")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (job_error("accessDenied"), AccessDeniedError),
        (DefaultCredentialsError("It failed."), AccessDeniedError),
        (job_error("bytesBilledLimitExceeded"), WarehouseError),
        (job_error("quotaExceeded"), WarehouseError),
        (job_error("stopped"), WarehouseError),
        (job_error("rateLimitExceeded"), ConnectionLostError),
        (job_error("jobBackendError"), ConnectionLostError),
        (job_error("tableUnavailable"), ConnectionLostError),
        (job_error("invalidQuery", CONFLICT), WriteConflictError),
        (job_error("notFound"), NotFoundError),
        (TimeoutError("It failed."), ConnectionLostError),
        (TransportError("It failed."), ConnectionLostError),
    ],
)
def test_only_passing_faults_may_be_retried(bigquery, monkeypatch, error, expected):
    def fail(_):
        raise error

    monkeypatch.setattr(bigquery.hook, "_send", fail)
    with pytest.raises(WarehouseError, match="It failed") as raised:
        bigquery.hook.fetch("SELECT 1")
    assert type(raised.value) is expected


def test_cancel_reaches_the_running_job(bigquery, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def run_until_stopped(_, timeout):
        started.set()
        assert stopped.wait(30)
        raise job_error("stopped")

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(QueryJob, "result", run_until_stopped)
        patch.setattr(QueryJob, "exception", lambda *_: None)
        patch.setattr(QueryJob, "cancel", lambda *_, **__: stopped.set())
        running = pool.submit(bigquery.hook.fetch, "SELECT 1")
        assert started.wait(30)
        bigquery.hook.cancel()
        assert type(running.exception()) is WarehouseError


def test_a_table_in_a_dataset_that_the_catalog_hides_is_refused(bigquery):
    with pytest.raises(InputError, match="starts with an underscore"):
        bigquery.hook.dialect.table(Relation(bigquery.database, "_audit", "profiles"))


def test_describe_and_the_catalog_agree_on_nested_types(bigquery):
    table = bigquery.create_table("t", 'n int, tags text[], addr struct(zip int, "order" double)[]')
    [stored] = bigquery.hook.tables(bigquery.database, [bigquery.schema])
    described = [column.type for column in bigquery.hook.describe(f"SELECT * FROM {table}")]
    assert described == [column.type for column in stored.columns]
    assert [column_type.kind for column_type in described] == [Kind.INTEGER, Kind.ARRAY, Kind.ARRAY]


@pytest.mark.parametrize(
    "query",
    ["SELECT tags = tags AS same FROM {0}", "SELECT 1 AS n FROM {0} a FULL JOIN {0} b ON a.n IS NOT DISTINCT FROM b.n"],
)
def test_sql_that_only_the_emulator_accepts_fails_a_test(bigquery, monkeypatch, query):
    monkeypatch.delenv("ZETASQL", raising=False)
    table = bigquery.create_table("t", "n int, tags text[]")
    with pytest.raises(pytest.fail.Exception, match="BigQuery would refuse"):
        bigquery.hook.fetch(query.format(table))
