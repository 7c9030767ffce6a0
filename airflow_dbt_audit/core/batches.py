"""Cut a sequence into parts of one size."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Return the items in order, at most ``size`` in each part."""
    return [items[start : start + size] for start in range(0, len(items), size)]
