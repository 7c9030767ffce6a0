"""Tell whether a column or key has no value in a table's new rows.

The difference between two nights' counts is what the new rows hold, so no column has to say which rows those are.
"""

import math
from dataclasses import replace
from datetime import datetime

from airflow_dbt_audit.profiles.contents import FillRate

#: Nothing is judged until this many values were to be expected. Small loads add up over the nights.
_FEWEST_VALUES = 10
#: Where rows are also replaced, the count wanders by chance. A loss must be this many standard deviations.
_DEVIATIONS = 4
#: What had a value in this share of the rows is lost sooner, since new rows may have taken the place of old ones.
_NEARLY_ALL = 0.99


def update_fill_rate(
    earlier: FillRate | None, total: int, filled: int, at: datetime, *, usual: float, can_vanish: bool = False
) -> FillRate | None:
    """Take tonight's counts in.

    :param usual: what has a value in a smaller share of the rows is optional, and cannot be lost.
    :param can_vanish: to go from all rows to none is a loss, however few they are.
    """
    if not total:
        return earlier
    if earlier is None:
        return FillRate(total, filled, filled / total)
    added, gained = total - earlier.total, filled - earlier.filled
    tonight = replace(earlier, total=total, filled=filled)
    if earlier.lost_since:
        if filled / total >= earlier.share or gained >= earlier.share * max(added, _FEWEST_VALUES) / 2:
            return FillRate(total, filled, earlier.share / 2)
        return earlier if 0 <= added < _FEWEST_VALUES else tonight

    whole = earlier.filled / earlier.total
    share = max(whole, earlier.share)
    expected = share * added
    if share >= usual:
        chance = _DEVIATIONS * math.sqrt(total * whole * (1 - whole))
        is_short = added > 0 and gained <= expected / 4
        lacks_in_new_rows = is_short and expected >= _FEWEST_VALUES and (not gained or expected > chance)
        too_many = max(total / 10, added / 2) if whole >= _NEARLY_ALL else whole * total / 2
        has_fallen = whole * total - filled > too_many and whole * total - filled >= max(_FEWEST_VALUES, chance)
        if lacks_in_new_rows or has_fallen or (can_vanish and whole == 1 and not filled):
            return FillRate(total, filled, share, at)
        if is_short or (added == 0 and gained < 0):
            return earlier
    if added < _FEWEST_VALUES:
        return earlier if added > 0 else replace(tonight, share=min(earlier.share, filled / total))
    return replace(tonight, share=(earlier.share + min(max(gained / added, 0), 1)) / 2)
