"""Keep standard output for the result alone."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO


@contextmanager
def result_stream(*, whole_process: bool) -> Iterator[TextIO]:
    """Yield standard output, while all else that is written there goes to standard error.

    Airflow logs to standard output, through handles that it keeps, and also while Python exits. So where the process is
    ours, the descriptor itself is redirected, for good.
    """
    stream = sys.stdout
    if whole_process and stream is sys.__stdout__ and stream is not None:
        stream = open(os.dup(stream.fileno()), "w", closefd=False)  # noqa: SIM115
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if isinstance(stream, io.TextIOWrapper):
        # A page declares itself as UTF-8, and no other encoding holds every name and value. A patch needs its
        # line ends as they are.
        stream.reconfigure(encoding="utf-8", newline="\n")
    with redirect_stdout(sys.stderr):
        yield stream


def write(text: str, stream: TextIO) -> None:
    """Write and flush. A reader that has seen enough, as ``head`` has, is no error."""
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        # Python flushes again as it exits: https://docs.python.org/3/library/signal.html#note-on-sigpipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
