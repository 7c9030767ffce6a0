"""Every release must open the snapshot tables of format version 1. Mend a failure here in the code, not the fixture."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from airflow_dbt_audit.usage import snapshot_query_log
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouses.postgres.logs.snapshot_tables import SnapshotTables
from tests.usage.query_logs import by_name, check, create_models, fill, pick

pytestmark = pytest.mark.warehouses("postgres")

LAST_SNAPSHOT = datetime(2026, 6, 30, 7, 7, 9, 100494, tzinfo=UTC)


@pytest.fixture
def log_table(warehouse):
    warehouse.run(fill(warehouse, Path(__file__).with_name("format_1.sql").read_text()))
    return warehouse.relation("query_log")


def test_the_calls_and_gaps_are_read_and_snapshots_go_on_where_they_left_off(warehouse, log_table):
    models = create_models(warehouse, "orders", "users", "items")

    def verdicts(**arguments):
        found = by_name(check(warehouse, models=models, log_table=log_table, as_of=LAST_SNAPSHOT, **arguments))
        return pick(found, "verdict", "user_queries")

    stored = {"orders": ("used", 2), "users": ("unused", 0), "items": ("unused", 0)}
    assert verdicts(exclude_users="dbt") == stored
    assert verdicts()["users"] == ("unknown", 0)
    assert snapshot_query_log(warehouse.hook, log_table=log_table).previous_at == LAST_SNAPSHOT
    assert verdicts(exclude_users="dbt") == stored


def test_the_counters_are_read(warehouse, log_table):
    assert SnapshotTables(Catalog(warehouse.hook), log_table).read_counters() == {
        ("ana", warehouse.database, "-3763602337577410939"): 2,
        ("ana", warehouse.database, "5244141801870714068"): 1,
    }
