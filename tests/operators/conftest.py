import uuid
from datetime import datetime, timedelta

import pytest

from airflow_dbt_audit.versions import BaseNotifier
from tests.support.airflow_names import DAG


class Inbox(BaseNotifier):
    """Keeps each rendered message, after refusing the first few."""

    template_fields = ("text",)

    def __init__(self, text="{{ audit.summary }}", failures=0):
        super().__init__()
        self.text, self.messages, self.failures = text, [], [OSError("unreachable")] * failures

    def __deepcopy__(self, memo):
        return self

    def notify(self, context):
        if self.failures:
            raise self.failures.pop()
        self.messages.append(self.text)


@pytest.fixture
def box(duckdb_warehouse):
    """A warehouse with an old and a new table, which differ in one row."""
    duckdb_warehouse.create_table("old", "id int, v text", [(1, "a"), (2, "b")])
    duckdb_warehouse.create_table("new", "id int, v text", [(1, "a"), (2, "c")])
    return duckdb_warehouse


@pytest.fixture
def dag(box):
    """An open DAG whose tasks use that warehouse and are retried once, at once."""
    defaults = {"conn_id": box.conn_id, "profile_table": "audit.profiles", "retries": 1, "retry_delay": timedelta()}
    with DAG(f"test_{uuid.uuid4().hex}", schedule=None, start_date=datetime(2026, 1, 1), default_args=defaults) as dag:
        yield dag


@pytest.fixture
def source(box):
    """`source("id int")` gives the table `account` those columns and profiles it. Its base has id and region."""
    from airflow_dbt_audit.drift import take_profile

    def reshape(columns, profile=True):
        box.create_table("account", columns)
        if profile:
            take_profile(box.hook, profile_table="audit.profiles", tables="account")

    reshape("id int, region text")
    return reshape
