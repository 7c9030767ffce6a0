"""The sensor in each of its modes, and its trigger."""

import asyncio
import json
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_dbt_audit.operators import AcceptSchemaOperator
from airflow_dbt_audit.sensors import SchemaDriftSensor
from airflow_dbt_audit.triggers import SchemaDriftTrigger
from tests.operators.conftest import Inbox
from tests.support.airflow_names import task

modes = pytest.mark.parametrize(
    "mode", [{"mode": "poke"}, {"mode": "reschedule"}, {"deferrable": True}], ids=["poke", "reschedule", "deferred"]
)
BRIEFLY = {"poke_interval": 0.05, "timeout": 0.2}


def after_first_poke(monkeypatch, action):
    """Let something happen while the sensor waits."""
    poke, actions = SchemaDriftSensor.poke, [action]

    def poke_then_act(sensor, context):
        found = poke(sensor, context)
        if actions:
            actions.pop()()
        return found

    monkeypatch.setattr(SchemaDriftSensor, "poke", poke_then_act)


@modes
def test_fires_on_drift_that_comes_while_it_waits(dag, source, run_dag, monkeypatch, mode):
    inbox = Inbox()
    SchemaDriftSensor(task_id="watch", notifiers=[inbox], poke_interval=0.05, max_profile_age=timedelta(1), **mode)
    after_first_poke(monkeypatch, lambda: source("id int"))
    run = run_dag(dag)
    assert run.states == {"watch": "success"}
    assert [change["column"] for change in run.xcom("watch")["changes"]] == ["region"]
    assert len(inbox.messages) == 1
    assert "account.region" in inbox.messages[0]


@modes
def test_announced_drift_does_not_fire_again_and_recovery_only_notifies(dag, source, run_dag, mode):
    inbox = Inbox("{{ audit.status }}")
    SchemaDriftSensor(task_id="watch", notifiers=[inbox], **BRIEFLY, **mode)
    source("id int")
    states = [run_dag(dag).states["watch"] for _ in range(2)]
    source("id int, region text")
    assert [*states, run_dag(dag).states["watch"]] == ["success", "skipped", "skipped"]
    assert inbox.messages == ["new", "recovered"]


@modes
def test_an_error_while_waiting_is_never_a_skip(dag, box, source, run_dag, monkeypatch, mode):
    SchemaDriftSensor(task_id="watch", poke_interval=0.05, **mode)
    after_first_poke(monkeypatch, lambda: box.run("DROP TABLE audit.profiles"))
    run = run_dag(dag)
    assert (run.states["watch"], run.tries["watch"]) == ("failed", 1)


def test_severity_live_and_soft_fail_decide_the_outcome(dag, source, run_dag):
    source("id int, region text, extra int", profile=False)
    SchemaDriftSensor(task_id="stored", min_severity="info", **BRIEFLY)
    SchemaDriftSensor(task_id="live", min_severity="info", live=True, **BRIEFLY)
    SchemaDriftSensor(task_id="minor", live=True, soft_fail=False, **BRIEFLY)
    SchemaDriftSensor(task_id="strict", min_severity="info", live=True, fail_on="info", **BRIEFLY)
    assert run_dag(dag).states == {"stored": "skipped", "live": "success", "minor": "failed", "strict": "failed"}


def test_a_trigger_that_crashed_is_an_error_and_no_skip(dag):
    with pytest.raises(Exception, match="Trigger failure") as raised:
        SchemaDriftSensor(task_id="watch").resume_execution("__fail__", {"error": "Trigger failure"}, {})
    assert type(raised.value).__name__ == "TaskDeferralError"


def trigger_on(box, **detect_arguments):
    return SchemaDriftTrigger(
        conn_id=box.conn_id,
        hook_params={},
        detect_arguments={"profile_table": "audit.profiles", **detect_arguments},
        alert_arguments={"profile_table": "audit.profiles", "alert_key": "key"},
        poke_interval=0.01,
        deadline=time.time() + 60,
    )


def test_the_trigger_is_stored_as_plain_json(box):
    trigger = trigger_on(box, max_profile_age=timedelta(hours=1), manifest=Path("m.json"), tables={"a"})
    path, arguments = trigger.serialize()
    assert path == "airflow_dbt_audit.triggers.SchemaDriftTrigger"
    assert SchemaDriftTrigger(**json.loads(json.dumps(arguments))).detect_arguments == {
        "profile_table": "audit.profiles",
        "max_profile_age": 3600,
        "manifest": "m.json",
        "tables": ["a"],
    }


def test_the_trigger_leaves_the_event_loop_free_while_the_warehouse_is_slow(box, source, monkeypatch):
    source("id int")
    asked, released = threading.Event(), threading.Event()
    send = type(box.hook)._send

    def slow_send(hook, sql):
        asked.set()
        assert released.wait(10), "The loop was blocked, so it could not release the query."
        return send(hook, sql)

    async def release():
        while not asked.is_set():
            await asyncio.sleep(0.01)
        released.set()

    async def both():
        return await asyncio.gather(anext(trigger_on(box).run()), release())

    monkeypatch.setattr(type(box.hook), "_send", slow_send)
    event, _ = asyncio.run(both())
    assert event.payload["reason"] == "there is something to announce."


@modes
def test_before_an_accept_it_fires_until_the_drift_is_accepted_and_announces_once(dag, source, run_dag, mode):
    inbox, answers = Inbox("{{ audit.status }}"), ["approve", "reject"]
    review = task.short_circuit(task_id="review")(lambda: answers.pop() == "approve")()
    SchemaDriftSensor(task_id="watch", notifiers=[inbox], **BRIEFLY, **mode) >> review
    review >> AcceptSchemaOperator(task_id="accept")
    source("id int")
    states = [(run.states["watch"], run.states["accept"]) for run in (run_dag(dag) for _ in range(3))]
    assert states == [("success", "skipped"), ("success", "success"), ("skipped", "skipped")]
    assert inbox.messages == ["new", "recovered"]


def test_until_accepted_overrules_what_is_downstream(dag, source, run_dag):
    SchemaDriftSensor(task_id="always", until_accepted=True, **BRIEFLY)
    once = SchemaDriftSensor(task_id="once", until_accepted=False, **BRIEFLY)
    once >> AcceptSchemaOperator(task_id="accept", fingerprint="not this drift")
    source("id int")
    run_dag(dag)
    assert run_dag(dag).states == {"always": "success", "once": "skipped", "accept": "skipped"}
