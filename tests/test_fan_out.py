"""A fan-out in threads runs its items at once, keeps their errors apart, and stops when it is interrupted."""

import logging
import signal
import threading
from functools import partial

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.fan_out import FanOut, Item

ENDLESS = "SELECT max(hash(range)) AS id FROM range(10000000000000)"


def run(hook, queries, run_item=compare, threads=2):
    """Compare `SELECT 1 AS id` with each query, and return the outcomes."""
    fan_out = FanOut(
        plan=lambda: {"queries": queries},
        items=lambda plan: [Item(f"t{index}", {"b_query": sql}) for index, sql in enumerate(plan["queries"])],
        run_item=run_item,
        summarize=lambda plan, outcomes: [outcomes[index] for index in sorted(outcomes)],
    )
    return fan_out.run_in_threads(fan_out.plan(), threads=threads, hook=hook, a_query="SELECT 1 AS id")


def test_one_error_hides_no_other_and_each_item_is_logged(duckdb_warehouse, caplog):
    def run_item(hook, **arguments):
        return compare(hook, **arguments) if arguments["b_query"] else 1 / 0

    with caplog.at_level(logging.INFO, "airflow_dbt_audit.fan_out"):
        queries = ["SELECT * FROM absent", "", "SELECT 2 AS id", "SELECT 1 AS id"]
        absent, crashed, differing, equal = run(duckdb_warehouse.hook, queries, run_item, threads=1)
    assert "absent" in absent["error"]
    assert crashed == {"error": "ZeroDivisionError: division by zero"}
    assert (differing.equal, equal.equal) == (False, True)
    progress = [record.getMessage() for record in caplog.records if record.name.endswith("fan_out")]
    assert [line[:6] for line in progress] == [f"{number} of 4" for number in (1, 2, 3, 4)]
    assert {line[8:] for line in progress} >= {"t0 could not be checked.", "t2 failed.", "t3 passed."}


def test_items_hold_their_sessions_at_the_same_time(warehouse):
    together = threading.Barrier(3, timeout=60)

    def run_item(hook, **arguments):
        with hook.session():
            together.wait()
            return compare(hook, **arguments, depth="counts")

    assert [each.passed for each in run(warehouse.hook, ["SELECT 1 AS id"] * 3, run_item, 3)] == [True] * 3


def test_cancelling_the_hook_ends_the_whole_run(duckdb_warehouse):
    started = []

    def run_item(hook, **arguments):
        started.append(arguments["b_query"])
        with hook.session():
            duckdb_warehouse.hook.cancel()
            return compare(hook, **arguments)

    with pytest.raises(WarehouseError, match="cancelled"):
        run(duckdb_warehouse.hook, [ENDLESS] * 3, run_item, threads=1)
    assert started == [ENDLESS]


def test_an_interrupt_cancels_what_runs_and_starts_nothing_more(duckdb_warehouse, request):
    # A process that a shell started in the background ignores SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, before))
    started = []
    both = threading.Barrier(2, lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT), timeout=60)

    def run_item(hook, **arguments):
        started.append(arguments["b_query"])
        both.wait()
        return compare(hook, **arguments)

    with pytest.raises(KeyboardInterrupt):
        run(duckdb_warehouse.hook, [ENDLESS, ENDLESS, "SELECT 1 AS id"], run_item)
    assert started == [ENDLESS, ENDLESS]
    assert duckdb_warehouse.hook.fetch("SELECT 1") == [(1,)]
