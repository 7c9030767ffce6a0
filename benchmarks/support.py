"""What the benchmarks share: throw-away warehouses, timing, peak memory and tables."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from airflow_dbt_audit.reports.blocks import Grid, GridColumn, Section
from airflow_dbt_audit.reports.text import TextWriter
from tests.support.postgres_server import PostgresServer
from tests.support.sandboxes import sandbox_class
from tests.support.sandboxes.base import Sandbox


class Timing(NamedTuple):
    """The median time of some calls, and what the last one returned."""

    seconds: float
    value: Any
    #: The most memory that the process held, where it was a fresh one.
    peak_megabytes: int | None = None


@contextmanager
def warehouse(name: str, **postgres_settings: str) -> Iterator[Sandbox]:
    """A sandbox as the tests have it (``hook``, ``conn_id``, ``run``, ``rows``), in a server of its own."""
    kind = sandbox_class(name)
    with ExitStack() as stack:
        server = PostgresServer(**postgres_settings) if name == "postgres" else kind.serve()
        sandbox = kind(stack.enter_context(server))
        stack.push(sandbox.cleanup)
        sandbox.open()
        yield sandbox


def timed(function: Callable[..., Any], *arguments: Any, repeat: int = 1) -> Timing:
    """Call a function ``repeat`` times."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        value = function(*arguments)
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times), value)


@contextmanager
def own_seconds(steps: Mapping[str, tuple[Any, str]]) -> Iterator[dict[str, float]]:
    """Add up the time in each step, which is a function by its owner and name, without that of the steps it calls."""
    seconds = dict.fromkeys(steps, 0.0)

    def measured(step: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            counted, timing = sum(seconds.values()), timed(partial(function, *arguments, **keywords))
            seconds[step] += timing.seconds - (sum(seconds.values()) - counted)
            return timing.value

        return call

    with ExitStack() as stack:
        for step, (owner, name) in steps.items():
            stack.enter_context(mock.patch.object(owner, name, measured(step, getattr(owner, name))))
        yield seconds


def in_fresh_process(function: Callable[..., Timing], *arguments: Any) -> Timing:
    """Run a module-level function that returns a timing in a new interpreter, and add that one's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, arguments).result()


def _with_peak_memory(function: Callable[..., Timing], arguments: tuple[Any, ...]) -> Timing:
    return function(*arguments)._replace(peak_megabytes=_peak_bytes() // 10**6)


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts from the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print one table, with fractions cut to two places."""
    rounded = [[round(cell, 2) if isinstance(cell, float) else cell for cell in row] for row in rows]
    grid = Grid(rounded, [GridColumn(name, itemgetter(index)) for index, name in enumerate(header)])
    print(f"\n{TextWriter().write([Section(title, grid)])}", flush=True)
