"""``airflow-dbt-audit`` runs the jobs from a shell.

Whatever takes long to import is imported where it is used, so that ``--help`` and a wrong flag answer at once.
"""

import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from airflow_dbt_audit.cli.commands import Command
from airflow_dbt_audit.cli.flags import PROGRAM, parse
from airflow_dbt_audit.cli.output import result_stream, write
from airflow_dbt_audit.errors import AuditError

__all__ = ["main"]

_PASSED, _FAILED, _ERROR = 0, 1, 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 if the check passed, 1 if it failed, and 2 on an error."""
    try:
        with _stopping_on_sigterm():
            return _command(argv is None, **parse(argv))
    except AuditError as error:
        message = str(error)
    except KeyboardInterrupt:
        message = "Interrupted."
    except Exception as error:
        # Python's own exit status for an exception is 1, which a script would take for a failed check.
        message = f"{type(error).__name__}: {error}"
    finally:
        # The help and the progress may also have met a closed pipe.
        for stream in (sys.stdout, sys.stderr):
            write("", stream)
    write(f"{PROGRAM}: error: {message}\n", sys.stderr)
    return _ERROR


def _command(whole_process: bool, command: Command | None, quiet: bool = False, **given: Any) -> int:
    if command is None:
        from airflow_dbt_audit.demo import run_demo

        run_demo(**given)
        return _PASSED
    from airflow_dbt_audit.cli.run import run

    with result_stream(whole_process=whole_process) as output, _progress(quiet, "threads" in command.job.fields):
        return _PASSED if run(command, output, **given) else _FAILED


@contextmanager
def _progress(quiet: bool, has_threads: bool) -> Iterator[None]:
    """Show our own log on standard error."""
    logger, handler = logging.getLogger("airflow_dbt_audit"), logging.StreamHandler(sys.stderr)
    if has_threads:
        # The steps of comparisons that run at once would be jumbled, and each one's end has a line anyway.
        handler.addFilter(
            lambda line: line.levelno > logging.INFO or not line.name.startswith(f"{logger.name}.compare.")
        )
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that the running statement is cancelled and scratch files go."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
