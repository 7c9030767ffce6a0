"""Plan many checks, run each on its own, and sum them up.

This module runs the checks in threads. ``operators/fan_out.py`` runs the same ``FanOut`` through task mapping.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

from airflow_dbt_audit.errors import AuditError, Cause, WarehouseError
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.warehouse.client import Warehouse

log = logging.getLogger(__name__)

#: A plan is plain JSON, so that an XCom can carry it to the summary.
Plan = Mapping[str, Any]
#: An outcome is an item's result or its dictionary, or ``{"error": message}``, or None if the item never reported.
Outcome = Result | Mapping[str, Any] | None

_CANCEL_POLL_SECONDS = 0.2


class Item(NamedTuple):
    """An item is one check of a plan. Logs and Airflow's grid list it under its table."""

    table: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class FanOut:
    """A fan-out is the four steps of a job that checks many tables."""

    plan: Callable[..., Plan]
    items: Callable[[Plan], Sequence[Item]]
    #: This takes a hook, and an item's arguments laid over those that all items share.
    run_item: Callable[..., Result]
    #: This takes the plan, and the outcomes by their items' indexes.
    summarize: Callable[..., Any]
    #: This words an item's result for the progress log.
    progress: Callable[[Any], str] = lambda result: "passed" if result.passed else "failed"

    def run_in_threads(self, plan: Plan, *, threads: int, hook: Warehouse, **shared: Any) -> Any:
        """Run the plan's items, several at once, and return the summary. Ctrl-C or ``hook.cancel()`` ends all."""
        items, outcomes, cancelled = self.items(plan), {}, Event()
        # Cancelling a hook also cancels its clones. These are ours alone, so no other work of the caller is stopped.
        hooks = {name: each.clone() for name, each in {"hook": hook, **shared}.items() if isinstance(each, Warehouse)}

        def run(item: Item) -> Outcome:
            clones = {name: each.clone() for name, each in hooks.items()}
            try:
                return None if cancelled.is_set() else self.run_item(**{**shared, **item.arguments, **clones})
            except Exception as error:  # Whatever went wrong with one table, the others are still checked.
                return {"error": error_text(error)}

        indexes: dict[Future[Outcome], int] = {}
        with ThreadPoolExecutor(threads) as pool, hook.on_cancel(cancelled.set):
            try:
                indexes.update((pool.submit(run, item), index) for index, item in enumerate(items))
                for future in as_completed(indexes):
                    if cancelled.is_set():
                        raise WarehouseError("the run was cancelled.", connection=hook.label, cause=Cause.CANCELLED)
                    index, outcome = indexes[future], future.result()
                    outcomes[index] = outcome
                    ending = self.progress(outcome) if isinstance(outcome, Result) else "could not be checked"
                    log.info("%d of %d: %s %s.", len(outcomes), len(items), items[index].table, ending)
            finally:
                cancelled.set()
                _stop(indexes, hooks.values())
        return self.summarize(plan, outcomes)


def _stop(futures: Collection[Future[Outcome]], hooks: Collection[Warehouse]) -> None:
    """A cancel is lost on an item that has not connected yet, so it is repeated until all have ended."""
    while not all(future.done() for future in futures):
        for hook in hooks:
            hook.cancel()
        wait(futures, _CANCEL_POLL_SECONDS)


def error_text(error: BaseException) -> str:
    """Word an error for a report. Ours are written for people; any other needs its type to be understood."""
    return str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}"
