"""Compare two sides' checksums, and tell from them which keys differ.

A key's hash, divided by a modulus, leaves the number of its bucket. The hash's upper bits are the key's weight. Each
bucket has the sum of its rows' hashes, and that sum again with each hash multiplied by the weight. If only one key of
a bucket differs, the two sides' weighted sums are apart by its weight times what their plain sums are. So that key is
known without a further scan, and the bucket's other rows need not travel.
"""

from collections.abc import Collection, Mapping, Sequence
from operator import sub
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.drawn_keys import KEY_HASHES
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect

BUCKET_BITS = 16
BUCKETS = 2**BUCKET_BITS
#: A row's hash is cut to a remainder of this before it is weighted, so that the product fits in 64 bits.
SHORT_HASHES = 2**40


class Checksum(NamedTuple):
    """This sums up one bucket's rows. Unlike XOR, a sum counts a repeated row each time."""

    rows: int = 0
    hashes: int = 0
    short_hashes: int = 0
    weighted: int = 0


#: Each bucket's numbers are in the order of a checksum's. Most buckets agree, and never need to become one.
Checksums = Mapping[int, Sequence[int]]
_EMPTY = Checksum()


class KeySet(NamedTuple):
    """These are some keys, known by their hashes."""

    #: A key belongs if it fits one of these: divided by each modulus there, its hash leaves one of the remainders.
    remainders: Sequence[Mapping[int, Collection[int]]] = ()
    #: A key also belongs if its hash is less than this.
    drawn_below: int = 0

    def holds(self, dialect: Dialect, key_hash: exp.Expr) -> exp.Expr:
        """Write the condition that a key belongs. Postgres 13 would search a list of constants from end to end."""

        def leaves(modulus: int, remainders: Collection[int]) -> exp.Expr:
            listed = dialect.storage.select_rows([Kind.INTEGER], [(each,) for each in sorted(remainders)])
            condition = "MOD({key_hash}, {modulus}) IN (SELECT c0 FROM {listed} AS listed)"
            return dialect.template(condition, key_hash=key_hash, modulus=modulus, listed=listed)

        fits = [exp.and_(*map(leaves, each, each.values())) for each in self.remainders if all(each.values())]
        return exp.or_(key_hash < self.drawn_below, *fits, copy=False)


class Differences(NamedTuple):
    """This is what one round of checksums tells."""

    #: These are the hashes of the keys that alone differ in their bucket.
    keys: Collection[int]
    #: Several keys differ in each of these buckets.
    buckets: Collection[int]
    #: The larger side has about so many rows under those keys, and so many in those buckets.
    key_rows: int
    bucket_rows: int


def find_differences(a: Checksums, b: Checksums, modulus: int) -> Differences:
    """Compare both sides' buckets. The modulus must not be less than ``BUCKETS``."""
    keys, buckets = {}, {}
    for bucket, gap in gaps(a, b).items():
        if (key := _only_key(bucket, gap, modulus)) is None:
            buckets[bucket] = max(Checksum(*side.get(bucket, ())).rows for side in (a, b))
        else:
            keys[key] = abs(gap.rows) or 1
    return Differences(keys, buckets, sum(keys.values()), sum(buckets.values()))


def gaps(a: Checksums, b: Checksums) -> dict[int, Checksum]:
    """Return each bucket that differs, with what A has more than B."""
    differing = (bucket for bucket in a.keys() | b.keys() if a.get(bucket) != b.get(bucket))
    return {bucket: Checksum(*map(sub, a.get(bucket, _EMPTY), b.get(bucket, _EMPTY))) for bucket in differing}


def _only_key(bucket: int, gap: Checksum, modulus: int) -> int | None:
    if not gap.short_hashes or gap.weighted % gap.short_hashes:
        return None
    lowest = gap.weighted // gap.short_hashes * BUCKETS
    key = lowest + (bucket - lowest) % modulus
    return key if 0 <= lowest <= key < min(lowest + BUCKETS, KEY_HASHES) else None
