"""Hold a table's number of rows against its own history."""

from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from airflow_dbt_audit.profiles.contents import RowHistory, RowLoss

#: With hourly snapshots, this many still reach back to the last weekend.
_KEPT_COUNTS = 200
#: A loss is measured from the highest of this many counts, so that a steady decline shows too.
_RECENT_COUNTS = 7
#: A table with fewer rows can be emptied, but it cannot shrink.
_FEWEST_ROWS = 10
_FEWEST_GROWTHS = 3
#: A table has stalled once it has stood still this many times as long as it ever did before.
_PATIENCE = 1.5


def update_rows(earlier: RowHistory | None, rows: int, at: datetime) -> RowHistory:
    """Add tonight's count to the history."""
    if earlier is None:
        return RowHistory(((at, rows),))
    if rows == earlier.rows:
        stalled_since = earlier.stalled_since or (at if _has_stalled(earlier, at) else None)
        return replace(earlier, repeats=earlier.repeats + 1, stalled_since=stalled_since)
    losses = tuple(loss for loss in earlier.losses if rows < loss.before / 2)
    start = earlier.losses[-1].since if earlier.losses else earlier.counts[0][0]
    peak = max(count for time, count in earlier.counts[-_RECENT_COUNTS:] if time >= start)
    has_fallen = rows < min(peak / 2, earlier.rows) and (peak >= _FEWEST_ROWS or not rows)
    if has_fallen and not _is_habit(earlier, rows):
        losses += (RowLoss(at, peak, rows),)
    return RowHistory((*earlier.counts, (at, rows))[-_KEPT_COUNTS:], losses=losses)


def _is_habit(history: RowHistory, rows: int) -> bool:
    """Tell whether the table fell about this low twice before, as one that holds only the last day's rows does."""
    counts = [count for _, count in history.counts]
    return sum(after < before / 2 and after <= rows * 2 for before, after in pairwise(counts)) >= 2


def _has_stalled(history: RowHistory, now: datetime) -> bool:
    """One repeat is never enough, since a task that runs again finds the same rows."""
    growths = [time for (_, before), (time, after) in pairwise(history.counts) if after > before]
    if not history.repeats or len(growths) < _FEWEST_GROWTHS or growths[-1] != history.counts[-1][0]:
        return False
    return now - growths[-1] > _PATIENCE * max(later - time for time, later in pairwise(growths))
