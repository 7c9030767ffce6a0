"""Beside Airflow's many objects, each of Python's full searches for garbage takes a tenth of a second or more."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_after(new_objects: int) -> Iterator[None]:
    """Within the block, search for garbage only after so many new objects."""
    before = gc.get_threshold()
    # Another thread may be in such a block, and then puts the threshold back.
    is_frequent = 0 < before[0] < new_objects
    if is_frequent:
        gc.set_threshold(new_objects, *before[1:])
    try:
        yield
    finally:
        if is_frequent:
            gc.set_threshold(*before)
