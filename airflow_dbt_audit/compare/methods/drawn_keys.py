"""Draw a few keys from all, of which the identical ones are shown as samples and explanations learn what is usual.

Across connections, they are drawn by a hash that each warehouse computes. Checksums bring just those identical rows to
the worker, and a copy takes the same ones from all that it has.
"""

from airflow_dbt_audit.compare.planning.plan import Plan

KEY_HASH = "key_hash"
KEY_HASH_DIGITS = 9
KEY_HASHES = 16**KEY_HASH_DIGITS
#: About so many keys are drawn where none has to travel for it.
DRAWN_IN_PLACE = 2_000
#: Across connections, it is one key in so many, within these bounds.
_ONE_IN, FEWEST_DRAWN, _MOST_DRAWN = 400, 100, 1_000
_DRAWN_FOR_A_SAMPLE = 3


def drawn_below(plan: Plan, rows: int, in_doubt: int = 0) -> int:
    """Return the bound that the hash of a drawn key lies under.

    :param rows: The larger side has so many rows.
    :param in_doubt: So many of them travel anyway.
    """
    most = plan.arguments.max_transfer_rows
    keys = max(FEWEST_DRAWN, min(rows // _ONE_IN, _MOST_DRAWN), _DRAWN_FOR_A_SAMPLE * plan.arguments.sample_limit)
    if rows > most:
        keys = min(keys, (most - in_doubt) // 4)
    return KEY_HASHES if keys >= rows else KEY_HASHES * keys // rows
