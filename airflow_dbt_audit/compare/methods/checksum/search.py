"""Find the keys whose rows have to be copied, and afterwards prove that all other rows match."""

import logging
from collections.abc import Sequence
from operator import sub

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, rows_changed
from airflow_dbt_audit.compare.methods.checksum.buckets import BUCKETS, Checksum, KeySet, find_differences, gaps
from airflow_dbt_audit.compare.methods.checksum.hashed_rows import RowHashes, values_of
from airflow_dbt_audit.compare.methods.checksum.matched import RowsLeftBehind
from airflow_dbt_audit.compare.methods.checksum.sums import (
    Sums,
    checksums_query,
    counts_query,
    fetch_sums,
    repeats_query,
)
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource, on_both
from airflow_dbt_audit.compare.methods.drawn_keys import KEY_HASHES
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.results.compare_findings import PerSide

log = logging.getLogger(__name__)

#: Another scan costs less than copying so many rows.
_WORTH_A_SCAN = 250_000
#: With more buckets than this in which several keys differ, the list of keys would not fit in a statement.
_MOST_BUCKETS_TO_SPLIT = BUCKETS // 5
#: Keys that shared a bucket are spread over others by this modulus.
_SECOND_MODULUS = BUCKETS + 1


class Search:
    """Making a search scans both sides once, or twice if many rows share their buckets with several differing keys."""

    def __init__(self, plan: Plan, sources: Sequence[CopySource], hashes: RowHashes) -> None:
        self._plan, self._sources, self._hashes = plan, sources, hashes
        self._key = plan.key_indexes if plan.arguments.depth == "rows" else ()
        # Rows that match are the same on both sides, so only one has to count their values and find repeated keys.
        self._counting = plan.cheaper_side
        self.rows_fetched = self.checksums = 0
        log.info("Computing checksums on both sides.")
        self._sums = self._fetch([self._first_queries(side) for side in (A, B)])
        self.totals = PerSide(*(sums.total().rows for sums in self._sums))
        #: These keys differ or repeat, or share a bucket with several that do. The larger side has about so many rows.
        self.wanted, self.wanted_rows = self._find_wanted()

    @property
    def fullest_bucket(self) -> int:
        """Count the rows of the fullest bucket. No key has more."""
        return max((Checksum(*each).rows for each in self._sums[A].checksums.values()), default=0)

    def _first_queries(self, side: int) -> list[exp.Query]:
        source, hashes = self._sources[side], self._hashes
        dialect, rows = source.warehouse.dialect, source.query
        queries = [checksums_query(dialect, hashes.with_row_hash(side, hashes.with_key_hash(side, rows)))]
        if self._key and side == self._counting:
            queries.append(repeats_query(dialect, rows, hashes, side))
            queries.append(counts_query(dialect, rows, values_of(source)[: len(self._plan.fields)], self._key))
        return queries

    def _fetch(self, queries: Sequence[Sequence[exp.Query]]) -> list[Sums]:
        both = on_both(self._sources, lambda side: fetch_sums(self._sources[side].warehouse, queries[side]))
        self.rows_fetched += sum(sums.rows_fetched for sums in both)
        self.checksums += sum(len(sums.checksums) for sums in both)
        return both

    def _find_wanted(self) -> tuple[KeySet, int]:
        found = find_differences(self._sums[A].checksums, self._sums[B].checksums, BUCKETS)
        keys, buckets, rows = {*found.keys}, {BUCKETS: found.buckets}, found.key_rows + found.bucket_rows
        few_enough = min(_WORTH_A_SCAN, self._plan.arguments.max_transfer_rows // 2)
        if found.bucket_rows > few_enough and len(found.buckets) <= _MOST_BUCKETS_TO_SPLIT:
            log.info("Computing checksums again, for the %s rows that are still in doubt.", f"{found.bucket_rows:,}")
            a, b = self._fetch([[self._second_query(side, KeySet([buckets]))] for side in (A, B)])
            rows -= found.bucket_rows
            found = find_differences(a.checksums, b.checksums, _SECOND_MODULUS)
            keys.update(found.keys)
            buckets[_SECOND_MODULUS] = found.buckets
            rows += found.key_rows + found.bucket_rows
        counted, crowded = self._sums[self._counting], []
        for bucket, repeats in counted.repeats.items():
            if repeats.lowest == repeats.highest and len(counted.repeats) <= _MOST_BUCKETS_TO_SPLIT:
                keys.add(repeats.lowest)
                rows += repeats.rows
            else:
                crowded.append(bucket)
                rows += Checksum(*counted.checksums[bucket]).rows
        return KeySet([{KEY_HASHES: keys}, buckets, {BUCKETS: crowded}]), min(rows, max(self.totals.a, self.totals.b))

    def _second_query(self, side: int, keys: KeySet) -> exp.Query:
        source = self._sources[side]
        rows = self._hashes.with_row_hash(side, self._hashes.where(side, source.query, keys))
        return checksums_query(source.warehouse.dialect, rows, _SECOND_MODULUS)

    def left_behind(self, copies: AlignedSides, moved: KeySet) -> RowsLeftBehind:
        """Return the rows that were not copied. The copies must account for every gap between the checksums.

        So a verdict never rests on which keys were found, nor on the tables' having stayed the same since.
        """
        copied = [fetch_sums(copies.warehouse, self._queries_of_copy(copies, side)) for side in (A, B)]
        whole, part = self._sums[self._counting], copied[self._counting]
        left, counts = Checksum(*map(sub, whole.total(), part.total())), list(map(sub, whole.counts, part.counts))
        found, explained = (gaps(a.checksums, b.checksums) for a, b in (self._sums, copied))
        if found != explained or not all(0 <= count <= left.rows for count in (0, *counts)):
            raise rows_changed()
        return RowsLeftBehind(
            rows=left.rows,
            null_keys=counts[0] if counts else 0,
            present=counts[1:],
            sources=self._sources,
            hashes=self._hashes,
            moved=moved,
            sum_of_hashes=left.hashes,
        )

    def _queries_of_copy(self, copies: AlignedSides, side: int) -> list[exp.Query]:
        queries = [checksums_query(copies.dialect, copies.rows(side))]
        if self._key and side == self._counting:
            fields = [copies.raw(side, index) for index in range(len(self._plan.fields))]
            queries.append(counts_query(copies.dialect, copies.rows(side), fields, self._key))
        return queries
