"""A comparison says why its sides differ, and which of the differences were expected."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.results.compare_findings import Value


@dataclass(frozen=True)
class Segment:
    """It is a condition on one or two columns that sets an explanation's rows apart from the others."""

    columns: tuple[str, ...]
    sql: str
    """It is a condition on A's row, or on B's for ``added``, in the SQL of that side's warehouse."""
    rows: int
    """So many of the explanation's rows meet it."""
    other_rows: int
    """So many other keys that were compared meet it too."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """It accounts for some of the differences. The warehouse counted each of its numbers over all rows."""

    status: str
    """It is ``modified``, ``added``, ``removed`` or ``nonunique_pk``."""
    column_name: str | None = None
    """It names the column that was modified, and is null for the other statuses."""
    pattern: str | None = None
    """For ``modified`` it is ``offset``, ``factor``, ``rounded``, ``truncated``, ``time_shift``, ``case``,
    ``whitespace``, ``became_null``, ``was_null``, ``mapping``, ``swapped``, ``json_paths`` or ``unexplained``."""
    value: Value | tuple[Mapping[str, Value], ...] = None
    """It is the pattern's figure. For ``mapping`` it lists ``a``, ``b`` and ``rows``, and for ``json_paths`` it lists
    ``path``, ``change`` and ``rows``."""
    rows: int
    """It accounts for so many keys. A column's explanations are exclusive, and add up to its ``conflicting_values``."""
    segment: Segment | None = None
    text: str
    """It says all this in one sentence, which may quote values of rows."""

    @property
    def headline(self) -> str:
        """Return the sentence without any value of a row, for a summary, a notification or a comment."""
        # Every sentence gives its count before it quotes a value.
        count = re.compile(rf"\b{self.rows:,} (row|key)[^,;.]*").search(self.text, len(self.column_name or ""))
        head = self.text[: count.end()] if count else self.text
        if self.segment:
            return f"{head}, set apart by {one_line(' and '.join(self.segment.columns))}."
        # An explanation without its values has lost its segment, but keeps these words.
        return self.text if self.text.startswith(f"{head}, set apart by ") else f"{head}."

    def without_values(self) -> Self:
        """Return the explanation without all that quotes values of rows, and so without its segment."""
        quotes = self.pattern in ("mapping", "json_paths", "became_null", "was_null")
        return replace(self, value=None if quotes else self.value, segment=None, text=self.headline)


@dataclass(frozen=True, kw_only=True)
class Expected:
    """It says which differences ``expect`` marks as intended, and what it leaves."""

    columns: tuple[str, ...] = ()
    """These columns may differ. If there are none, rows may differ in any way."""
    where: str | None = None
    """Only rows that meet this condition may differ. It is ``***`` if any column is masked."""
    rows: int = 0
    """So many keys, or rows without a unique key, differ only as expected."""
    unexpected_columns: tuple[str, ...] = ()
    """These columns have a conflict that was not expected, or B lacks them."""
    unexpected_modified: int = 0
    """So many keys have a conflict in those columns."""
    unexpected_rows: int = 0
    """So many rows were not expected to be added, to be removed, or to differ under a key that repeats."""

    @property
    def covers_all(self) -> bool:
        """Tell whether every difference was expected."""
        return not (self.unexpected_columns or self.unexpected_rows)
