"""Add up in Arrow the entries that differ only in their literals, so that Python sees each shape and not each row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from airflow_dbt_audit.sql_analysis.literal_marks import with_marks
from airflow_dbt_audit.usage.attribution.evidence import Executions
from airflow_dbt_audit.usage.logs.entries import USER, LogEntry, entries_of
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY

if TYPE_CHECKING:
    import pyarrow as pa

Facts = TypeVar("Facts", bound=Hashable)
#: Memory stays flat, since the sums are handed on at these sizes.
_MOST_ROWS, _MOST_SHAPES = 1_000_000, 50_000
_BESIDES_THE_TEXT = ("database", "schema", "kind", "referenced")


class RepeatedShapes(Generic[Facts]):
    """This class takes the rows of users' queries whose shape comes up again, and leaves the others."""

    def __init__(self, facts_of: Callable[[LogEntry, str], Facts | None], end: int) -> None:
        """:param facts_of: says what all entries with this one's marked text read, or None if they may differ."""
        self._facts_of, self._end = facts_of, end
        self._ids: dict[str, int | None] = {}
        self._groups: dict[Facts, tuple[int, str]] = {}
        self._taken: list[pa.Table] = []

    @property
    def is_full(self) -> bool:
        return len(self._ids) >= _MOST_SHAPES or sum(map(len, self._taken)) >= _MOST_ROWS

    def take(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Keep what can be added up by shape, and return the other rows."""
        import pyarrow as pa
        import pyarrow.compute as pc

        ids, days = self._ids_of(rows), pc.divide(rows["first"], MICROS_A_DAY)
        # A day's longest texts are left, since the log may have cut them off.
        sizes = pc.if_else(pc.is_valid(ids), pc.binary_length(rows["text"]), None)
        longest = _aggregate(pa.table({"day": days, "size": sizes}), ["day"], ("size", "max"))
        limits = longest["size_max"].take(pc.index_in(days, longest["day"])).combine_chunks()
        is_taken = pc.less(sizes, limits).fill_null(False)
        kept = {name: rows[name] for name in ("calls", "first", "last")} | {"user": rows["user"].fill_null("")}
        self._taken.append(pa.table({"id": ids, "day": days.cast(pa.int32()), **kept}).filter(is_taken))
        return rows.filter(pc.invert(is_taken))

    def sums(self) -> Iterator[tuple[Facts, Executions]]:
        """Yield the executions that were taken, and forget them."""
        import pyarrow as pa

        if self._taken:
            rows, groups = pa.concat_tables(self._taken), list(self._groups.items())
            by_day = _aggregate(rows, ["id", "day"], ("calls", "sum"), ("first", "min"), ("last", "max"))
            totals = ("first_min", "min"), ("last_max", "max"), ("day", "list"), ("calls_sum", "list")
            users = _aggregate(rows, ["id"], ("user", "distinct"))
            users_of = dict(zip(users["id"].to_pylist(), users["user_distinct"], strict=True))
            for each in _aggregate(by_day, ["id"], *totals).to_pylist():
                facts, (_, text) = groups[each["id"]]
                days = Counter(dict(zip(each["day_list"], each["calls_sum_list"], strict=True)))
                names = set(users_of[each["id"]].as_py())
                yield facts, Executions(text, each["first_min_min"], each["last_max_max"], days, names)
        self._ids, self._groups, self._taken = {}, {}, []

    def _ids_of(self, rows: pa.RecordBatch) -> pa.Array:
        """Return the number of each row's group, or NULL for a row that has to be read by itself."""
        import pyarrow as pa
        import pyarrow.compute as pc

        marked = with_marks(rows["text"])
        is_plain = pc.and_(pc.equal(rows["sender"], USER), pc.greater(rows["calls"], 0))
        is_plain = pc.and_(is_plain, pc.less_equal(rows["last"], self._end))
        # A search path may have the user's own schema in it.
        user = pc.if_else(pc.match_substring(rows["schema"], "$user"), rows["user"], None)
        session = [each.fill_null("") for each in (user, *(rows[name] for name in _BESIDES_THE_TEXT))]
        # A NULL separator makes the key NULL, without another copy of the texts.
        keys = pc.binary_join_element_wise(marked, *session, pc.if_else(is_plain, "\0", None)).dictionary_encode()
        codes = keys.indices
        counts = pc.value_counts(codes.drop_null()).field("counts").to_pylist()
        shapes = keys.dictionary.to_pylist()
        new = [code for code, key in enumerate(shapes) if counts[code] > 1 and key not in self._ids]
        places = pc.index_in(pa.array(new, codes.type), codes)
        samples = zip(new, entries_of(rows.take(places)), marked.take(places).to_pylist(), strict=True)
        for code, entry, text in samples:
            facts = self._facts_of(entry, text)
            group = facts and self._groups.setdefault(facts, (len(self._groups), entry.text or ""))
            self._ids[shapes[code]] = group[0] if group else None
        return pa.array(map(self._ids.get, shapes), pa.int32()).take(codes)


def _aggregate(rows: pa.Table, keys: list[str], *functions: tuple[str, str]) -> pa.Table:
    # Threads would each hold their own groups, and could put two lists of one group in different orders.
    return rows.group_by(keys, use_threads=False).aggregate(list(functions))
