"""A default that a model gets is a finding, and alerts lead with what is new and worst."""

import json
import re

import pytest

from airflow_dbt_audit.drift.alerts import pending_alert, record_alert
from tests.drift.nights import Nights, found
from tests.support.manifests import manifest_of, moved_to

pytestmark = pytest.mark.warehouses("duckdb")

ORDERS = {"id": "int", "name": "text", "price": "decimal(8,2)", "qty": "int", "note": "text", "spare": "int"}
SOURCE = "source('raw', 'orders')"


def guarded(arguments):
    return f"select * from {{{{ airflow_dbt_audit.safe_source({SOURCE}, {arguments}) }}}} as o"


PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {default_numeric: 7}",
    "models/sources.yml": """
        sources:
          - {name: raw, tables: [{name: orders}]}
          - {name: profiles, schema: raw, tables: [{name: sfdc_schema_audit}]}
    """,
    "macros/notes.sql": f"{{% macro notes() %}}{guarded(['note'])}{{% endmacro %}}",
    "models/people.sql": guarded("['id', 'name']"),
    "models/revenue.sql": guarded("['price']"),
    "models/nulls.sql": guarded("['price'], defaults='null'"),
    "models/own.sql": guarded("['price'], column_defaults={'PRICE': -1.5}"),
    "models/strict.sql": guarded("['id', 'price'], required_columns=['price']"),
    "models/mapped.sql": "select {{ airflow_dbt_audit.missing_defaults_map('orders', ['price'], "
    "defaults={'default_numeric': 3}).get('price', 'price') }} as price from {{ " + SOURCE + " }}",
    "models/wrapped.sql": "{{ notes() }}",
    "tests/no_negative_price.sql": "select 'qty' from {{ " + SOURCE + " }} where price < 0 -- qty",
    "models/stock.sql": "select qty + 1 as more from {{ " + SOURCE + " }}",
}
ROWS = ", ".join(f"('current', 'orders', '{name}', '{spelling}', '')" for name, spelling in ORDERS.items())
SETUP = [
    "CREATE SCHEMA raw",
    f"CREATE TABLE raw.sfdc_schema_audit AS FROM (VALUES {ROWS}) "
    "AS t (profile_name, table_name, column_name, data_type, data_type_category)",
]


class Shop(Nights):
    """The project's source, with a manifest from before any drift."""

    def __init__(self, warehouse, path, *, compiled=True):
        super().__init__(warehouse)
        self.manifest = moved_to(warehouse, manifest_of(PROJECT, compiled=compiled, setup=SETUP), path)
        # The markers spell the source's name in JSON.
        path.write_text(path.read_text().replace(r"\\\"raw\\\"", rf"\\\"{warehouse.schema}\\\""))
        self.orders = dict(ORDERS)
        self.change()

    def change(self, **columns):
        self.orders = {name: spelling for name, spelling in (self.orders | columns).items() if spelling}
        self.warehouse.create_table("orders", ", ".join(map(" ".join, self.orders.items())))
        self.profile()
        return self.check()

    def check(self):
        return self.detect(manifest=self.manifest)

    def alert(self, result=None, **arguments):
        hook = self.warehouse.hook
        if alert := pending_alert(hook, result or self.check(), profile_table=self.table, alert_key="k", **arguments):
            record_alert(hook, alert)
            return alert.summary.replace(f"{self.warehouse.schema}.", "").splitlines()
        return None


@pytest.fixture
def shop(warehouse, tmp_path):
    return Shop(warehouse, tmp_path / "manifest.json")


def values(result):
    [served] = [change for change in result.changes if change.change == "default_served"]
    return {model.model: model.default for model in served.impact.models}


def test_a_plain_accept_leaves_the_default_standing_and_accepting_the_rename_ends_it(warehouse, shop):
    drift = shop.change(name=None, full_name="text")
    assert 'accept it with renames={"orders.name": "full_name"}' in shop.alert()[-2]
    shop.accept(fingerprint=drift.fingerprint)
    result = shop.check()
    assert (found(result), result.changes[0].severity) == (["orders.name default_served"], "warning")
    assert result.changes[0].since == drift.changes[0].since
    assert shop.alert()[0].startswith("Schema drift changed: orders.name is replaced by '__MISSING__' in people")
    assert shop.alert() is None
    shop.accept(renames={"source('raw', 'orders').name": "full_name"}, manifest=shop.manifest)
    assert found(shop.check()) == []
    assert shop.alert()[0].startswith("Schema drift recovered")

    result = shop.change(full_name=None)
    assert found(result) == ["orders.full_name column_missing", "orders.name default_served"]
    assert [(model.model, model.status) for model in result.changes[0].impact.models] == [("people", "protected")]


def test_the_alert_says_which_value_each_model_gets(shop):
    result = shop.change(price=None)
    assert values(result) == {"revenue": "7", "nulls": "NULL", "own": "-1.5", "mapped": "3"}
    told = "orders.price is replaced by -1.5 in own; 3 in mapped; 7 in revenue; NULL in nulls"
    assert shop.alert()[2].startswith(f"- warning: {told}")
    assert "revenue (protected, gets 7)" in result.to_text()
    assert told in result.to_html()


def test_a_singular_test_that_names_the_column_will_stop_even_protected_models(shop):
    changes = shop.change(price=None, qty=None).changes
    assert {change.column: change.impact.failing_tests for change in changes if change.acceptable} == {
        "price": ("no_negative_price",),
        "qty": (),
    }


def test_a_manifest_from_another_target_still_shows_the_default(shop):
    shop.manifest.write_text(shop.manifest.read_text().replace("warehouse", "development"))
    shop.change(name=None)
    shop.accept()
    assert values(shop.check()) == {"people": "'__MISSING__'"}


def test_a_column_that_no_safe_select_lists_is_done_with_once_accepted(shop):
    shop.change(spare=None, qty=None)
    shop.accept()
    assert found(shop.check()) == []


def test_without_compiled_sql_what_the_manifest_cannot_tell_is_said(warehouse, tmp_path):
    told = values(Shop(warehouse, tmp_path / "manifest.json", compiled=False).change(price=None))
    assert (told["revenue"], told["own"], told["nulls"]) == ("0 (or the var default_numeric)", "-1.5", "NULL")
    assert "if a compiled manifest shows it as used" in told["wrapped"]


def test_markers_of_the_first_release_take_their_defaults_from_the_models_code(shop):
    content = json.loads(shop.manifest.read_text())
    for node in content["nodes"].values():
        node["compiled_code"] = re.sub(r', "defaults": .*(?=, "version")', "", node["compiled_code"])
    shop.manifest.write_text(json.dumps(content))
    told = values(shop.change(price=None))
    assert (told["revenue"], told["own"]) == ("0 (or the var default_numeric)", "-1.5")


def test_a_loss_that_was_announced_without_its_default_is_not_announced_again(shop):
    shop.change(price=None)
    assert shop.alert(shop.detect())
    assert shop.alert() is None


def test_a_recovery_that_leaves_a_default_says_so(shop):
    shop.change(name=None)
    shop.alert(notify_on="breaking")
    shop.accept()
    lines = shop.alert(notify_on="breaking")
    assert lines[1:3] == ["Still there:", "- orders.name is replaced by '__MISSING__' in people"]


def test_a_default_stands_while_only_a_stale_profile_lacks_the_column(warehouse, shop):
    shop.change(name=None)
    shop.age(2)
    warehouse.run("ALTER TABLE orders ADD name text")
    assert found(shop.check()) == ["orders.name default_served"]


def test_the_headline_names_tonights_outage_and_not_last_nights_protected_rename(shop):
    shop.change(name=None, full_name="text")
    shop.alert()
    result = shop.change(qty="text")
    for headline in (shop.alert()[0], result.summary.splitlines()[0]):
        assert "orders.qty changed type from INTEGER to VARCHAR" in headline
        assert headline.endswith("In all, 4 changes (2 breaking, 1 warning, 1 info).")


def test_the_headline_names_what_is_new_although_something_older_is_worse(shop):
    shop.change(qty=None)
    shop.alert()
    shop.change(price="decimal(6,2)")
    assert shop.alert()[0].startswith("Schema drift changed: orders.price was narrowed")
    shop.change(extra="int")
    assert shop.alert(notify_on="info")[0].startswith("Schema drift changed: orders.qty is missing")


def test_the_headline_of_four_changes_at_once_names_the_worst_and_counts_all(shop):
    headline = shop.change(spare=None, id="text", name="int", qty=None).summary.splitlines()[0]
    assert "orders.qty is missing" in headline
    assert headline.endswith("In all, 4 changes (4 breaking).")


def test_a_model_is_not_protected_while_a_stale_profile_still_has_the_column(warehouse, shop):
    shop.age(2)
    warehouse.run("ALTER TABLE orders DROP name")
    [change] = shop.check().changes
    assert [(model.model, model.status) for model in change.impact.models] == [("people", "may_break")]


def test_without_a_manifest_an_accepted_loss_does_not_pass_for_mended(shop):
    shop.change(name=None, full_name="text")
    shop.alert(shop.detect())
    shop.accept()
    result = shop.detect()
    assert result.summary.endswith(f"a default in any safe select that lists it: {result.retired_columns[0]}.")
    lines = shop.alert(result)
    assert lines[0].startswith("Schema drift recovered in part.")
    assert 'accept again with renames={"orders.name": "<new name>"}' in lines[-2]
    shop.accept(renames={"orders.name": "full_name"})
    assert shop.detect().retired_columns == ()
