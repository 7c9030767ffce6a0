"""Bring two connections' rows together on the worker: all of them, or only those whose checksums differ."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from airflow_dbt_audit.compare.masking.columns import keyed_hash
from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B, KeySample, SharedRange, SideRows
from airflow_dbt_audit.compare.methods.checksum.buckets import KeySet
from airflow_dbt_audit.compare.methods.checksum.hashed_rows import ROW_HASH, NoChecksumsError, RowHashes
from airflow_dbt_audit.compare.methods.checksum.search import Search
from airflow_dbt_audit.compare.methods.checksum.window import within_shared_range
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource, copy_sides, count_up_to, on_both, too_many_rows
from airflow_dbt_audit.compare.methods.drawn_keys import FEWEST_DRAWN, KEY_HASH, KEY_HASHES, drawn_below
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.results.compare_findings import PerSide
from airflow_dbt_audit.results.transfer import Transfer

log = logging.getLogger(__name__)

#: Up to so many rows of a side, a copy takes fewer statements than checksums do, and no more time.
_SMALL_TABLE = 10_000
#: Up to so many rows, it makes no difference how they are picked.
_FEW_ROWS = 1_000
_ROWS_FOR_AN_ESTIMATE = 20_000
_FULL_BUCKETS_IN_ROOM = 10
_NO_LIMIT = 10**18


@contextmanager
def across_connections(plan: Plan, a: SideRows, b: SideRows) -> Iterator[AlignedSides]:
    """Yield both sides in a scratch file."""
    names = [field.name for field in (*plan.paired_fields, *plan.included)]
    sources = [
        CopySource(side.warehouse, side.side.label, rows.query, list(map(Column, names, rows.types)))
        for side, rows in ((plan.a, a), (plan.b, b))
    ]
    with ExitStack() as stack:
        yield _Transfer(plan, sources, stack).run()


class _Transfer:
    """This picks the method and runs it. What has to last until the comparison ends is entered on the stack."""

    def __init__(self, plan: Plan, sources: Sequence[CopySource], stack: ExitStack) -> None:
        self._plan, self._sources, self._stack = plan, sources, stack
        self._most = plan.arguments.max_transfer_rows
        self._search: Search | None = None
        self._shared_range: SharedRange | None = None

    def run(self) -> AlignedSides:
        method, small = self._plan.arguments.method, min(_SMALL_TABLE, self._most)
        if method == "copy":
            return self._copy_all('method is "copy"', self._count(self._most))
        if self._plan.arguments.details == "all":
            return self._copy_all('details="all" needs every row', self._count(self._most))
        if method == "auto" and max(counts := self._count(small)) <= small:
            return self._copy_all("the sides are small", counts)
        try:
            if self._plan.arguments.depth == "counts":
                return self._by_counts()
            return self._by_checksums(RowHashes(self._plan, self._sources))
        except NoChecksumsError as error:
            reason = str(error)
        return self._copy_all(reason, self._count(self._most))

    def _count(self, most: int) -> list[int]:
        return on_both(self._sources, lambda side: count_up_to(self._sources[side], most + 1))

    def _copy_all(self, reason: str, counts: Sequence[int], hashes: RowHashes | None = None) -> AlignedSides:
        for source, count in zip(self._sources, counts, strict=True):
            if count > self._most:
                raise too_many_rows(source.label, self._most, f"All of them have to be copied, because {reason}.")
        log.info("Copying all rows, because %s.", reason)
        sources = [source._replace(rows=count) for source, count in zip(self._sources, counts, strict=True)]
        # The keys' hashes let a copy draw the same samples as checksums do.
        if max(counts) > FEWEST_DRAWN and self._plan.arguments.depth == "rows":
            with suppress(NoChecksumsError):
                hashes = hashes or RowHashes(self._plan, sources)
                sources = [
                    source._replace(query=hashes.with_key_hash(side, source.query), hashes=[KEY_HASH])
                    for side, source in enumerate(sources)
                ]
        return self._copy(sources, "copy", f"All rows were copied, because {reason}.")

    def _by_counts(self) -> AlignedSides:
        self._open_window()
        counts, none = self._count(_NO_LIMIT), "SELECT * FROM {rows} AS counted LIMIT 0"
        sources = [
            each._replace(query=each.warehouse.dialect.template(none, rows=each.query)) for each in self._sources
        ]
        sides = self._copy(sources, "checksum", "Each side was counted where it lies.")
        sides.counted = PerSide(*counts)
        return sides

    def _by_checksums(self, hashes: RowHashes) -> AlignedSides:
        plan = self._plan
        self._open_window()
        search = self._search = Search(plan, self._sources, hashes)
        totals, wanted = (search.totals.a, search.totals.b), search.wanted_rows
        log.info("By the checksums, about %s of %s rows need a closer look.", f"{wanted:,}", f"{max(totals):,}")
        doubt = _doubt(plan, hashes)
        if wanted > max(_FEW_ROWS, max(totals) / 2) and max(totals) <= self._most:
            return self._copy_all(f"the checksums leave most of them in doubt{doubt}", totals, hashes)
        if wanted > self._most:
            return self._copy_sample(search, hashes, doubt)
        drawn = self._drawn_below(search)
        expected = wanted + (max(totals) - wanted) * drawn // KEY_HASHES
        moved = search.wanted._replace(drawn_below=drawn)
        sources = [self._with_hashes(side, hashes, moved, expected) for side in (A, B)]
        sides = self._copy(sources, "checksum", f"Checksums matched all other rows where they lie{doubt}.")
        sides.matched = search.left_behind(sides, moved)
        return sides

    def _drawn_below(self, search: Search) -> int:
        """Draw identical rows only as far as the differing ones leave room under the limit."""
        plan, rows, room = self._plan, max(search.totals.a, search.totals.b), self._most - search.wanted_rows
        # Without a key, all copies of a drawn row travel.
        may_overflow = rows > self._most and not plan.key and search.fullest_bucket * _FULL_BUCKETS_IN_ROOM > room
        return drawn_below(plan, rows, search.wanted_rows) if plan.arguments.depth == "rows" and not may_overflow else 0

    def _copy_sample(self, search: Search, hashes: RowHashes, doubt: str) -> AlignedSides:
        share = min(_ROWS_FOR_AN_ESTIMATE, self._most / 3) / search.wanted_rows
        sources = [self._with_hashes(side, hashes, search.wanted, search.wanted_rows, share) for side in (A, B)]
        detail = (
            f"The checksums leave about {plural(search.wanted_rows, 'row')} of a side in doubt{doubt}. That is more "
            f"than max_transfer_rows, which is {self._most:,}, so only a sample of them was compared."
        )
        sides = self._copy(sources, "checksum", detail)
        sides.sample = KeySample(share, search.totals)
        return sides

    def _open_window(self) -> None:
        """Open a snapshot of each side, and limit both to the range of ``event_time`` that they share."""
        plan = self._plan
        for source in self._sources:
            warehouse = source.warehouse
            writes = bool(plan.arguments.details_table) and warehouse is plan.details_warehouse
            self._stack.enter_context(warehouse.snapshot(writable=writes))
            for statement in warehouse.dialect.comparison.tuning:
                warehouse.execute(statement)
        if plan.event_time:
            self._sources, self._shared_range = within_shared_range(plan, plan.event_time, self._sources)

    def _with_hashes(self, side: int, hashes: RowHashes, keys: KeySet, rows: int, share: float = 1) -> CopySource:
        source = self._sources[side]
        query = hashes.where(side, source.query, keys)
        if share < 1:
            sampled = "SELECT * FROM {query} AS wanted WHERE key_hash < {bound}"
            query = source.warehouse.dialect.template(sampled, query=query, bound=int(share * KEY_HASHES))
        return source._replace(
            query=hashes.with_row_hash(side, query), hashes=[KEY_HASH, ROW_HASH], rows=int(rows * share)
        )

    def _copy(self, sources: Sequence[CopySource], method: str, detail: str) -> AlignedSides:
        plan, search = self._plan, self._search
        fields = (*plan.paired_fields, *plan.included)
        measured = [index for index, field in enumerate(fields) if field.tolerance or field is plan.event_time]
        masked = [index for index, field in enumerate(fields) if field.is_masked]
        copies = self._stack.enter_context(
            copy_sides(*sources, max_rows=self._most, measured=measured, masked=masked, hash_text=keyed_hash())
        )
        sides = AlignedSides(plan, copies.warehouse, SideRows(*copies.a), SideRows(*copies.b))
        rows_of_checksums, checksums = (search.rows_fetched, search.checksums) if search else (0, 0)
        moved = f"{plural(copies.rows, 'row')} of both sides went to the worker. {detail}"
        sides.transfer = Transfer(method, copies.rows + rows_of_checksums, checksums, moved)
        sides.shared_range, sides.has_key_hashes = self._shared_range, bool(sources[A].hashes)
        return sides


def _doubt(plan: Plan, hashes: RowHashes) -> str:
    """Say what else than a difference makes a row travel."""
    names = [*hashes.inexact_names, *(field.name for field in plan.fields if field.tolerance)]
    listed = listing(list(dict.fromkeys(names)))
    return f" (a checksum of {listed} can differ for values that count as equal)" if names else ""
