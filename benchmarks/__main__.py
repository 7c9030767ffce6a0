"""Run the benchmarks. Each job's module has ``run(quick)``, or ``SECTIONS``: such functions by name."""

import argparse
import os
import platform
import sys
from collections.abc import Callable
from importlib import import_module

import psutil

from tests.support.environment import isolate

JOBS = ("command", "compare", "explain", "drift", "overview", "usage")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure speed and memory.")
    parser.add_argument("targets", nargs="*", metavar="JOB[.SECTION]", help=f"{', '.join(JOBS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that the benchmarks run")
    options = parser.parse_args()
    isolate()
    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
    try:
        chosen = [section for target in options.targets or JOBS for section in _sections(target)]
    except LookupError as error:
        parser.error(str(error))
    memory = psutil.virtual_memory().total / 2**30
    print(f"{platform.platform()}, {os.cpu_count()} cores, {memory:.0f} GB, Python {platform.python_version()}")
    for section in chosen:
        section(options.quick)
        sys.stdout.flush()


def _sections(target: str) -> list[Callable[[bool], None]]:
    job, _, name = target.partition(".")
    if job not in JOBS:
        raise LookupError(f"There is no benchmark {job!r}. Choose from {', '.join(JOBS)}.")
    module = import_module(f"benchmarks.{job}")
    sections = getattr(module, "SECTIONS", {})
    if name and name not in sections:
        raise LookupError(f"{job} has no section {name!r}. It has: {', '.join(sections) or 'none'}.")
    return [sections[name] if name else module.run]


if __name__ == "__main__":
    main()
