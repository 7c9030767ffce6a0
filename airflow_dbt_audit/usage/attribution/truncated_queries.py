"""Tell the texts that a log has cut off, also where what is left still parses."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from airflow_dbt_audit.usage.logs.entries import LogEntry
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY

#: No log cuts a shorter text.
SHORTEST_CUT = 100
#: Logs cut at these sizes, in characters or bytes. Some keep a byte for the end mark, or trim a last blank.
_USUAL_SIZES = frozenset(
    [2**power - less for power in range(8, 25) for less in (0, 1, 2)]
    + [first * 10**power - less for first in (1, 2, 4, 5, 8) for power in range(3, 8) for less in (0, 1)]
    + [500]
)
_LONGEST_CHARACTER = 4
_KEPT_A_DAY = 20
ONLY_VALUES = re.compile(r"\s*+insert\s++into\s[^;']*?\bvalues\s*+\((?!.*\bselect\b)", re.IGNORECASE | re.DOTALL)


class TruncatedQueries:
    """A log that cuts keeps nothing longer, so only each day's longest texts are looked at."""

    def __init__(self, query_log: QueryLog, is_unfinished: Callable[[str], bool]) -> None:
        self._longer_than, self._is_unfinished = cache(query_log.longer_than), is_unfinished
        self._may_cut = any(table.sql.may_cut_texts for table in query_log.tables)
        #: Each day's longest text so far has this many bytes. A shorter one need not be noted.
        self.longest: dict[int, int] = {}
        self._kept: dict[int, list[LogEntry]] = {}
        #: Users' longest texts have these sizes, and at the cut sizes among them a tool's text plainly stops.
        self._sizes: set[int] = set()
        self._cut_sizes: set[int] = set()

    def note(self, entry: LogEntry, text: str, at: int) -> None:
        """Take in an entry for which the warehouse has no whole record."""
        size, day = len(text.encode(errors="replace")), at // MICROS_A_DAY
        longest, kept = self.longest.get(day, SHORTEST_CUT), self._kept.get(day, [])
        if size < longest or (size == longest and len(kept) >= _KEPT_A_DAY) or ONLY_VALUES.match(text):
            return
        self.longest[day], self._kept[day] = size, [*kept, entry] if size == longest else [entry]
        self._sizes.update((size, len(text)))

    def note_tools(self, text: str) -> None:
        """dbt's long statements show where a log cuts, since a cut leaves their brackets open."""
        if len(text) in self._sizes and len(text) not in self._cut_sizes and self._is_unfinished(text):
            self._cut_sizes.add(len(text))

    def entries(self) -> Iterator[LogEntry]:
        """Yield some of the entries that were cut. One is enough, since it might have read anything."""
        for day, size in self.longest.items() if self._may_cut else ():
            entries = self._kept[day]
            if any(self._looks_cut(entry.text or "", size) for entry in entries) and not self._keeps_longer(day, size):
                yield from entries

    def _looks_cut(self, text: str, size: int) -> bool:
        if text.rstrip().endswith(";"):
            return False
        # A cut by bytes leaves out the whole of the character that does not fit.
        sizes = {len(text), *range(size, size + (1 if text.isascii() else _LONGEST_CHARACTER))}
        return bool(sizes & (_USUAL_SIZES | self._cut_sizes)) or self._is_unfinished(text)

    def _keeps_longer(self, day: int, size: int) -> bool:
        """Tell whether longer texts were kept both before and after that day, since a limit can be changed."""

        def around(days: list[int]) -> bool:
            return bool(days) and min(days) <= day + 1 and max(days) >= day - 1

        size += _LONGEST_CHARACTER
        seen = [other for other, kept in self._kept.items() if len(kept[0].text or "") > size]
        return around(seen) or around([at // MICROS_A_DAY for at in self._longer_than(size)])
