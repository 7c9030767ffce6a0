"""Beside Airflow's many objects, each of Python's full searches for garbage takes a tenth of a second or more."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_CHANGING = threading.Lock()


@contextmanager
def collecting_after(new_objects: int) -> Iterator[None]:
    """Within the block, search for garbage only after so many new objects."""
    # The threshold is the whole process's, so only one thread at a time may change it and put it back.
    if not _CHANGING.acquire(blocking=False):
        yield
        return
    before = gc.get_threshold()
    gc.set_threshold(new_objects, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
        _CHANGING.release()
