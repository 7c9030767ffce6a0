"""What a comparison must find, in plain Python. Values compare by `==`, and None is NULL."""

from collections import Counter, defaultdict


def without_key(a_rows, b_rows):
    a, b = Counter(a_rows), Counter(b_rows)
    return {"identical": (a & b).total(), "added": (b - a).total(), "removed": (a - b).total()}


def with_key(a_rows, b_rows, key_width):
    """The keys of each status, `nonunique_pk`, and for each column the six counts and the buckets."""
    by_key = defaultdict(lambda: ([], []))
    for side, rows in enumerate((a_rows, b_rows)):
        for row in rows:
            by_key[row[:key_width]][side].append(row)
    keys, set_aside, flags, buckets = defaultdict(list), 0, defaultdict(Counter), defaultdict(Counter)
    for key, (a, b) in by_key.items():
        if len(a) > 1 or len(b) > 1:
            set_aside += max(len(a), len(b))
            keys["repeated" if Counter(a) == Counter(b) else "conflicting"].append(key)
            continue
        keys["added" if not a else "removed" if not b else "identical" if a == b else "modified"].append(key)
        for place in range(len((a or b)[0])):
            old, new = ([row[place] for row in side] for side in (a, b))
            flags[place] += Counter(_flags(old, new))
            buckets[place][_bucket(old, new)] += 1
    return keys, set_aside, flags, buckets


def _flags(old, new):
    return {
        "perfect_match": old == new,
        "null_in_a": old == [None],
        "null_in_b": new == [None],
        "missing_from_a": not old,
        "missing_from_b": not new,
        "conflicting_values": bool(old and new) and old != new,
    }


def _bucket(old, new):
    if not (old and new):
        return "missing_from_b" if old else "missing_from_a"
    if old == [None]:
        return "both_null" if new == [None] else "null_in_a_only"
    return "null_in_b_only" if new == [None] else "perfect_match" if old == new else "values_differ"
