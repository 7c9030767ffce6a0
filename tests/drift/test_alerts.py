"""Drift is announced once, and its end too."""

import pytest

from airflow_dbt_audit.drift.alerts import pending_alert, record_alert

one_warehouse = pytest.mark.warehouses("duckdb")


def pending(nights, result=None, alert_key="dag.task", **arguments):
    hook = nights.warehouse.hook
    return pending_alert(hook, result or nights.detect(), profile_table=nights.table, alert_key=alert_key, **arguments)


def announce(nights, columns):
    nights.warehouse.create_table("t", columns)
    nights.profile()
    if alert := pending(nights):
        record_alert(nights.warehouse.hook, alert)
    return alert


def test_an_alert_stays_pending_until_it_is_recorded_under_its_own_key(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int")
    result = nights.detect(live=True)
    alert = pending(nights, result)
    assert pending(nights, result) == alert
    record_alert(warehouse.hook, alert)
    assert pending(nights, result) is None
    assert pending(nights, result, alert_key="it's another").status == "new"


@one_warehouse
def test_undoing_a_change_says_recovered_once_and_the_same_drift_is_news_again(nights):
    shapes = ["a int, b int", "a int, c int", "a int, c int", "a int, b int", "a int, b int", "a int, c int"]
    alerts = [announce(nights, columns) for columns in shapes]
    assert [alert and alert.status for alert in alerts] == [None, "new", None, "recovered", None, "new"]
    assert "t.b is missing (was INTEGER), perhaps renamed to c" in alerts[1].summary


@one_warehouse
def test_a_changed_drift_tells_what_is_new_and_minor_changes_stay_quiet(nights):
    announce(nights, "a int, b int, c int")
    announce(nights, "a int, early time")
    assert announce(nights, "a int, early time, added date") is None
    assert pending(nights, notify_on="info").status == "changed"
    lines = announce(nights, "b int, early time").summary.replace(f"{nights.warehouse.schema}.", "").splitlines()
    assert lines[:-1] == [
        "Schema drift changed: 3 changes in t (2 breaking, 1 info).",
        "Not reported before:",
        "- breaking: t.a is missing (was INTEGER)",
        "Still there:",
        "- breaking: t.c is missing (was INTEGER)",
        "- info: t.early is new (TIME)",
        "No longer reported:",
        "- t.b is missing (was INTEGER)",
    ]
    assert f"(connection {nights.warehouse.conn_id}) with the fingerprint {nights.detect().fingerprint}" in lines[-1]
    nights.accept()
    assert pending(nights).status == "recovered"


@one_warehouse
def test_a_reminder_is_due_after_the_interval_since_the_last_message(warehouse, nights):
    announce(nights, "a int, b int")
    announce(nights, "a int")
    assert pending(nights, remind_after=3600) is None
    warehouse.run(f"UPDATE {nights.table}__alerts SET announced_at = announced_at - INTERVAL 2 HOUR")
    assert pending(nights) is None
    reminder = pending(nights, remind_after=3600)
    assert reminder.status == "reminder"
    record_alert(warehouse.hook, reminder)
    assert pending(nights, remind_after=3600) is None
