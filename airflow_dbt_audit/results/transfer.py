"""A comparison across connections says how the two sides' rows came together."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class DifferenceEstimate:
    """More rows differ than ``max_transfer_rows`` lets travel, so these figures are scaled up from a sample."""

    differing_keys: int
    """About this many keys differ. Without a key, it counts the rows that only one side has."""
    columns: Mapping[str, int]
    """It gives the approximate number of conflicting values in each column that has some in the sample, most first."""


@dataclass(frozen=True)
class Transfer:
    """It says what was moved to the worker, and why."""

    method: str
    """It is ``checksum`` or ``copy``, whichever was really used."""
    rows_moved: int
    """It counts the rows that were fetched from both sides: those of the tables, and those that hold checksums."""
    checksums: int
    """It counts the checksums that were fetched from both sides. One row holds several thousand."""
    detail: str
    estimate: DifferenceEstimate | None = None
