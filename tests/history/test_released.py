"""Release 0.3.0 wrote this results table on DuckDB, and these records of the same results. Never change them."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from airflow_dbt_audit.history import overview, store_result
from airflow_dbt_audit.history.checks import Entry, check_histories
from airflow_dbt_audit.history.records import Record
from airflow_dbt_audit.results.kinds import as_result
from tests.results.test_base import only_keys_of

STORED = json.loads(Path(__file__).with_name("stored_by_0.3.0.json").read_text())
RESULTS = {row[1]: json.loads(row[-1]) for row in STORED["rows"]}
LATER = datetime.fromisoformat(STORED["rows"][0][0]) + timedelta(hours=1)


@pytest.fixture
def released(duckdb_warehouse):
    def literal(value):
        return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

    columns = ", ".join(f"{name} {kind}" for name, kind in STORED["columns"].items())
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in STORED["rows"])
    duckdb_warehouse.run(f"CREATE TABLE results ({columns})", f"INSERT INTO results VALUES {rows}")
    return duckdb_warehouse


def needing_someone(checks):
    return sorted(check.kind for check in checks if check.needs_attention)


@pytest.mark.parametrize("stored", RESULTS.values(), ids=RESULTS)
def test_a_result_opens_with_every_key_and_value(stored):
    assert only_keys_of(stored, as_result(stored).to_dict()) == stored


def test_the_overview_shows_the_table_and_the_records_alike(released):
    records = TypeAdapter(list[Record]).validate_python(STORED["records"])
    of_records = check_histories([Entry(LATER, None, None, None, -1, each) for each in records], {}, LATER)

    of_table = overview(released.hook, results_table="results", as_of=LATER).checks

    assert needing_someone(of_table) == needing_someone(of_records) == sorted(RESULTS)
    assert [(x.headline, x.news) for x in of_table] == [(x.headline, x.news) for x in of_records]


@pytest.mark.parametrize(("keep", "runs"), [(None, 2), (1, 1)])
def test_a_new_result_continues_its_check_and_prunes_it(released, keep, runs):
    for stored in RESULTS.values():
        store_result(released.hook, stored, results_table="results", keep_results=keep, checked_at=LATER)

    checks = overview(released.hook, results_table="results", as_of=LATER).checks

    assert {check.kind: len(check.runs) for check in checks} == dict.fromkeys(RESULTS, runs)
