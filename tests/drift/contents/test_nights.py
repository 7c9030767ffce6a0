"""Drift inside the data, from the scan to the accept."""

import json
from itertools import chain

import pytest

from airflow_dbt_audit import jobs
from airflow_dbt_audit.drift.alerts import pending_alert, record_alert
from airflow_dbt_audit.drift.contents import scan
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.history import store_result
from tests.drift.nights import Nights, found
from tests.support.manifests import manifest_of, moved_to

one_warehouse = pytest.mark.warehouses("duckdb")
ALL = {"json_keys": True, "row_counts": True, "null_rates": True, "value_sets": {"orders": ["status"]}}
PAYLOAD = {"customer": {"id": 1, "tier": "gold"}, "items": [{"sku": "a"}]}


def rows(count, status="paid", note="x", payload=PAYLOAD):
    return [(status, note, json.dumps({**payload, "n": number})) for number in range(count)]


class Orders(Nights):
    def load(self, *batches, **options):
        self.warehouse.create_table("orders", "status text, note text, payload json", chain(*batches))
        return self.night(**(options or ALL))

    def stored(self):
        return str([self.warehouse.rows(f"SELECT * FROM {self.table}{suffix}") for suffix in ("", "__history")])

    def alert(self):
        hook = self.warehouse.hook
        if alert := pending_alert(hook, self.detect(), profile_table=self.table, alert_key="nightly"):
            record_alert(hook, alert)
        return alert and alert.status


@pytest.fixture
def orders(warehouse):
    return Orders(warehouse)


def test_changes_in_the_new_rows_are_found_and_accepted(orders):
    old = rows(20) + rows(1, "void")
    assert orders.load(old) == []
    new = rows(15, "it's held", None, {"customer": {"id": "c1"}, "items": [{"sku": "a"}], "coupon": {"code": "x"}})
    assert orders.load(old[:-1], new) == [
        "orders.note nulls_rose",
        "orders.payload.coupon key_added",
        "orders.payload.customer.id key_type_changed",
        "orders.payload.customer.tier key_missing",
        "orders.status value_added",
        "orders.status value_removed",
    ]
    drift = orders.detect()
    assert {(each.before, each.after) for each in drift.changes} >= {("number", "string"), (None, "it's held")}
    assert (drift.counts["warning"], drift.passed) == (4, True)
    assert orders.accept(fingerprint=drift.fingerprint).change_count == 6
    assert orders.load([]) == ["orders table_emptied"]


@one_warehouse
def test_a_change_is_announced_once_and_stands_until_it_is_undone(orders):
    orders.load(rows(30))
    loads = [rows(30), rows(30, note=None, payload={"items": []})]
    standing = orders.load(*loads)
    assert (standing, orders.alert()) == (["orders.note nulls_rose", "orders.payload.customer key_missing"], "new")
    for _ in range(2):
        loads.append(loads[-1])
        assert (orders.load(*loads), orders.alert()) == (standing, None)
    assert (orders.night(null_rates=False), orders.alert()) == (standing, None)
    assert (orders.load(*loads, rows(30)), orders.alert()) == ([], "recovered")


@one_warehouse
def test_one_key_can_be_accepted_alone_and_its_return_is_told(orders):
    orders.load(rows(30))
    orders.load(rows(30, "new", payload={"customer": {"id": 1}}))
    assert found(orders.accept(columns=["PAYLOAD.customer.tier"])) == ["orders.payload.customer.tier key_missing"]
    assert "orders.payload.items key_missing" in found(orders.detect())
    assert orders.load(rows(30)) == ["orders.payload.customer.tier key_added"]


@one_warehouse
def test_opting_in_raises_no_alert_and_a_table_that_was_away_is_held_to_its_base(orders):
    orders.load(rows(30), null_rates=False)
    assert orders.load(rows(30)) == []
    orders.warehouse.drop_table("orders")
    assert orders.night(**ALL) == ["orders table_missing"]
    assert orders.load(rows(11), rows(1, "new")) == ["orders table_shrank", "orders.status value_added"]


@one_warehouse
def test_a_night_is_one_query_whose_result_is_bounded(orders, monkeypatch):
    monkeypatch.setattr(scan, "MAX_DOCUMENTS", 200)
    orders.load(rows(1500))
    hook, fetched = orders.warehouse.hook, []
    fetch = type(hook).fetch

    def recording(self, sql):
        result = fetch(self, sql)
        fetched.extend([len(result)] if '"orders" AS t' in sql else [])
        return result

    monkeypatch.setattr(type(hook), "fetch", recording)
    many = [(f"s{number}", "x", json.dumps({"n": number, "items": []})) for number in range(3000)]
    assert orders.load(rows(1500), many) == ["orders.payload.customer key_missing", "orders.status value_added"]
    assert fetched == [1 + 500 + 200]
    assert "over 500 values" in orders.detect().changes[0].detail
    assert "not watched" in orders.profile(**ALL).warnings[0]


def test_a_masked_column_gives_away_no_value_even_of_earlier_nights(orders):
    orders.load(rows(3, "secret", payload={"secret": 1}))
    assert "secret" in orders.stored()
    new = rows(3, "secret") + rows(3, "secret too", payload={"secret too": 1})
    assert orders.load(new, **ALL, mask_columns=["STATUS", "payload"]) == ["orders.status value_added"]
    assert "secret" not in orders.stored() + str(orders.detect().to_dict())


@one_warehouse
def test_a_value_shows_in_the_result_but_is_stored_with_no_result_or_alert(orders):
    warehouse = orders.warehouse
    orders.load(rows(1, "secret"))
    orders.load(rows(1, 'it\'s \\ "secret"'), rows(1, "o'secret"), rows(1, "\\" * 150 + "secret"))
    drift, table = orders.detect(), warehouse.relation("results")
    assert "has lost the value 'secret'" in drift.summary
    orders.alert()
    for result in (drift, drift.to_dict(), orders.accept()):
        store_result(warehouse.hook, result, results_table=table)
    for name in (table, f"{orders.table}__alerts"):
        stored = str(warehouse.rows(f"SELECT * FROM {name}"))
        assert "has gained a value" in stored
        assert "secret" not in stored


@one_warehouse
def test_row_counts_alone_find_nulls_in_new_rows_unless_told_not_to(orders):
    old, new = rows(30), rows(30, note=None)
    orders.load(old, row_counts=True)
    assert orders.load(old, new, row_counts=True, null_rates=False) == []
    assert orders.night(row_counts=True) == ["orders.note nulls_rose"]


@one_warehouse
@pytest.mark.parametrize(
    ("value_sets", "message"),
    [({"ordrs": "status"}, "matches no table"), ({"orders": "staus"}, "status"), ({"orders": "payload"}, "json_keys")],
)
def test_a_wrong_name_in_value_sets_is_refused(orders, value_sets, message):
    with pytest.raises(InputError, match=message):
        orders.load(rows(1), value_sets=value_sets)


@one_warehouse
def test_a_named_column_that_has_gone_is_drift_and_no_error(orders):
    orders.load(rows(1))
    orders.warehouse.run(f"ALTER TABLE {orders.warehouse.relation('orders')} DROP status")
    assert orders.night(**ALL) == orders.night(**ALL) == ["orders.status column_missing"]


SOURCE = "{{ source('raw', 'orders') }}"
# The mask on note is misspelt, and holds all the same.
PROJECT = {
    "models/sources.yml": """
        sources:
          - name: raw
            tables:
              - name: orders
                meta:
                  audit:
                    drift: {json_keys: true, value_sets: [status, note, absent], fail_on: warning,
                            severities: {key_missing: breaking}}
                columns: [{name: ntoe, meta: {audit: {mask: true}}}]
              - {name: scratch, meta: {audit: {enabled: false}}}
    """,
    "models/tiers.sql": f"select payload->'customer'->>'tier' as tier from {SOURCE}",
    "models/ids.sql": f"select payload->>'$.customer.id' as id, status as tier from {SOURCE}",
    "models/customers.sql": f"select payload->'customer' as buyer from {SOURCE}",
    "models/gold.sql": "select buyer->>'tier' as tier from {{ ref('customers') }}",
    "models/plain.sql": f"select 'tier' as word from {SOURCE}",
}


@one_warehouse
def test_the_projects_settings_hold_and_a_key_has_a_blast_radius(orders, tmp_path):
    warehouse = orders.warehouse
    manifest = moved_to(warehouse, manifest_of(PROJECT, compiled=True), tmp_path / "manifest.json")
    warehouse.create_table("scratch", "a int")
    orders.load(rows(30), manifest=manifest)
    assert orders.columns("current", "scratch") == []
    assert orders.profile(manifest=manifest, schemas=warehouse.schema).table_count == 1
    orders.profile(manifest=manifest, tables="scratch")
    warehouse.create_table("scratch", "b int")
    orders.profile(manifest=manifest, tables="scratch")
    orders.load(rows(30), rows(30, note="secret", payload={**PAYLOAD, "customer": {"id": 1}}), manifest=manifest)

    drift = orders.detect(manifest=manifest)
    assert found(drift) == ["orders.note value_added", "orders.payload.customer.tier key_missing"]
    assert (drift.changes[0].severity, drift.passed) == ("breaking", False)
    assert [model.model for model in drift.changes[0].impact.models] == ["customers", "gold", "tiers"]
    assert "secret" not in orders.stored() + str(drift.to_dict())
    assert not orders.detect(manifest=manifest, severities={"key_missing": "info"}).passed
    assert orders.detect(manifest=manifest, fail_on="never").passed
    assert "scratch.a column_missing" in found(orders.detect(manifest=manifest, tables="scratch"))
    assert orders.accept(manifest=manifest, fingerprint=drift.fingerprint).change_count == 2


@one_warehouse
def test_an_operators_own_default_gives_way_to_a_sources_fail_on(orders, tmp_path):
    manifest = moved_to(orders.warehouse, manifest_of(PROJECT, compiled=True), tmp_path / "manifest.json")
    orders.load(rows(1), manifest=manifest)
    orders.load(rows(1, "new"), manifest=manifest)
    result = jobs.DRIFT_ALERT.run(orders.warehouse.hook, {"profile_table": orders.table, "manifest": manifest})
    assert (result.passed, result.fail_on) == (False, "warning")
