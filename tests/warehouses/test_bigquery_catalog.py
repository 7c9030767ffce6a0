"""BigQuery's catalog, as Google documents it: billed by the statement, sharded, and sometimes incomplete."""

from collections import Counter

import pytest
from google.cloud.bigquery import Client, Dataset, SchemaField, Table

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import ConnectionLostError
from airflow_dbt_audit.warehouse.catalog import Catalog
from tests.drift.nights import Nights, bare, found
from tests.support.sandboxes.base import unique_name
from tests.warehouses.test_bigquery import job_error


@pytest.fixture
def bigquery(bigquery_warehouse):
    return bigquery_warehouse


def datasets_with_a_table(bigquery, count):
    datasets = [bigquery.new_schema() for _ in range(count)]
    for dataset in datasets:
        bigquery.create_table("t", "id int", schema=dataset)
    return datasets


def refuse(bigquery, monkeypatch, words, error):
    send = bigquery.hook._send

    def refusing(sql):
        if words in sql:
            raise error
        return send(sql)

    monkeypatch.setattr(bigquery.hook, "_send", refusing)


def test_billed_statements_do_not_grow_with_the_datasets(bigquery):
    datasets, nights, billed = datasets_with_a_table(bigquery, 3), Nights(bigquery), Counter()
    nights.profile(schemas=datasets)
    for count in (2, 3):
        bigquery.server.jobs.clear()
        assert nights.profile(schemas=datasets[:count]).table_count == count
        assert nights.detect(live=True, tables=[f"{dataset}.*" for dataset in datasets[:count]]).tables_checked == count
        billed[count] = sum(not job.dry_run for job in bigquery.server.jobs)
    assert billed[2] == billed[3] > 0


def test_a_role_without_the_projects_rights_reads_each_dataset_even_if_one_is_dropped(bigquery, monkeypatch):
    dropped, *kept = datasets_with_a_table(bigquery, 3)
    bigquery.hook.schemas(bigquery.database)
    bigquery.run(f"DROP SCHEMA {dropped} CASCADE")
    refuse(bigquery, monkeypatch, "region-us", job_error("accessDenied"))
    refuse(bigquery, monkeypatch, f"`{dropped}`.INFO", job_error("notFound", f"Not found: Dataset p:{dropped}"))
    tables = bigquery.hook.tables(bigquery.database, [dropped, *kept])
    assert {table.relation.schema for table in tables} == set(kept)


def test_an_external_dataset_is_watched_although_it_has_no_information_schema(bigquery):
    name, nights = unique_name(), Nights(bigquery)
    dataset = Dataset(f"{bigquery.database}.{name}")
    dataset._properties["externalDatasetReference"] = {"externalSource": "google-cloudspanner:/projects/p/databases/d"}
    bigquery.client.create_dataset(dataset)
    bigquery.cleanup.callback(bigquery.client.delete_dataset, dataset, delete_contents=True)
    bigquery.create_table("t", "id int not null, amount decimal(8,2)", schema=name)
    assert bigquery.rows(f"SELECT column_name FROM {name}.INFORMATION_SCHEMA.COLUMNS") == []
    assert nights.profile(schemas=name).column_count == 2
    bigquery.create_table("t", "amount decimal(8,1)", schema=name)
    assert found(nights.detect(live=True)) == ["t.amount type_narrowed", "t.id column_missing"]


def test_a_region_that_does_not_answer_is_an_error_only_for_what_may_lie_there(bigquery, monkeypatch):
    near, far = datasets_with_a_table(bigquery, 2)
    nights, call = Nights(bigquery), Client._call_api
    nights.profile(schemas=[near, far])

    def skipping(client, *args, **kwargs):
        answer = call(client, *args, **kwargs)
        if kwargs["path"].endswith("/datasets"):
            listed = [each for each in answer["datasets"] if each["datasetReference"]["datasetId"] != far]
            return {**answer, "datasets": listed, "unreachable": ["europe-west5"]}
        return answer

    monkeypatch.setattr(Client, "_call_api", skipping)
    for schemas in ([near, far], "audit_*"):
        with pytest.raises(ConnectionLostError, match="left out europe-west5"):
            nights.profile(schemas=schemas)
    assert nights.detect(live=True, tables=f"{near}.*").tables_checked == 1


def test_a_column_that_turns_case_blind_is_reported(bigquery):
    nights, name = Nights(bigquery), f"{bigquery.database}.{bigquery.schema}.t"
    bigquery.create_table("t", "name text")
    nights.profile()
    bigquery.drop_table("t")
    bigquery.client.create_table(
        Table(name, [SchemaField.from_api_repr({"name": "name", "type": "STRING", "collation": "und:ci"})])
    )
    assert found(nights.detect(live=True)) == ["t.name collation_changed"]


def test_shards_are_one_source_with_the_newest_shards_columns(bigquery):
    nights = Nights(bigquery)
    for name in ("events_20260101", "events_intraday_20260102", "events_summary"):
        bigquery.create_table(name, "id int, note text")
    assert list(map(bare, nights.profile().tables)) == ["events_*", "events_intraday_*", "events_summary"]
    bigquery.create_table("events_20260102", "id int")
    bigquery.create_table("events_intraday_20260103", "id int, note text")
    bigquery.run(*(f"DROP TABLE {name}" for name in ("events_20260101", "events_intraday_20260102")))
    quoted = f"`{bigquery.database}`.`{bigquery.schema}`.`events_*`"
    assert nights.profile(tables=quoted, null_rates=True).table_count == 1
    assert found(nights.detect(live=True)) == nights.night() == ["events_*.note column_missing"]
    bigquery.drop_table("events_20260102")
    assert found(nights.detect(live=True)) == ["events_* table_missing"]


def test_shards_that_the_first_release_stored_become_one_source_without_losing_a_change(bigquery):
    nights = Nights(bigquery)
    shards = [bigquery.create_table(f"events_2026010{day}", "id int, note text") for day in (1, 2, 3)]
    nights.profile(tables=shards)
    bigquery.run(f"UPDATE {nights.table} SET column_details = NULL WHERE TRUE", f"DROP TABLE {shards[0]}")
    assert found(nights.detect(live=True)) == []
    bigquery.create_table("events_20260104", "id int")
    assert nights.night() == ["events_*.note column_missing"]
    assert bigquery.rows(f"SELECT DISTINCT table_name FROM {nights.table}") == [("events_*",)]


def test_a_sharded_table_is_read_without_the_other_tables_of_its_prefix(bigquery):
    for number, name in enumerate(["events_20251231", "events_20260101", "events_20260101_copy"]):
        bigquery.create_table(name, "id int", [(number,)])
    bigquery.create_table("events_intraday_20260102", "other int", [(9,)])
    bigquery.create_view("events_today", "SELECT 9 AS id")
    hook = bigquery.hook

    def rows(name):
        table = Catalog(hook).table(f"{bigquery.schema}.{name}")
        source = hook.dialect.source(table.relation, table.shards)
        return hook.fetch(hook.dialect.sql("SELECT id, _TABLE_SUFFIX AS suffix FROM {t} AS t ORDER BY id", t=source))

    assert rows("events_*") == [(0, "20251231"), (1, "20260101")]
    assert rows("events_2026*") == [(1, "0101")]
    kept = bigquery.create_table("kept", "id int", [(1,)])
    sides = {"a_relation": f"{bigquery.schema}.events_*", "b_relation": kept, "primary_key": "id"}
    assert compare(hook, **sides).to_dict()["rows"]["removed"] == 1
