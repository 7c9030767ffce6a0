"""Read all that is watched in a table's rows with one query, whose result has a bounded size."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.drift.contents.json_keys import KeyCounts
from airflow_dbt_audit.drift.contents.watch import Watch
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.profiles.contents import MAX_VALUES, JsonSample
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.values import INEXACT

log = logging.getLogger(__name__)

#: A column's sample has at most so many distinct documents, and so many characters.
MAX_DOCUMENTS = 20_000
_MAX_CHARACTERS = 32_000_000
_MAX_DOCUMENT_LENGTH = 1_000_000
_MAX_VALUE_LENGTH = 200
#: A document's hash puts it in one of these. A sample is the first buckets, and so keeps its documents each night.
_BUCKETS = 2**30

_COUNTS = "SELECT {counts} FROM {rows} AS t"
# Each row is paired with each part of the work. Part 0 counts, and each other part groups by one column.
_PARTS = """
SELECT part, CASE WHEN is_shown THEN item END AS shown, bucket, weight, items, {counts_of_part_0} FROM (
  SELECT g.*, COUNT(*) OVER (PARTITION BY part) AS items,
    ROW_NUMBER() OVER (PARTITION BY part ORDER BY bucket) AS place,
    SUM(LENGTH(item)) OVER (PARTITION BY part ORDER BY bucket) AS total_length
  FROM (
    SELECT part, most, is_shown, item, MIN({bucket}) AS bucket, COUNT(*) AS weight, {counts} FROM (
      SELECT p.part, p.most, p.is_shown, p.buckets, {item} AS item, {columns} FROM {rows} AS t CROSS JOIN {parts} AS p
    ) AS t
    WHERE part = 0 OR (LENGTH(item) <= {max_length} AND {bucket} < buckets)
    GROUP BY part, most, is_shown, item
  ) AS g
) AS ranked WHERE part = 0 OR (place <= most AND total_length <= {max_characters})
"""
_PART = "SELECT {part} AS part, {most} AS most, {is_shown} AS is_shown, {buckets} AS buckets"


class ContentScan(NamedTuple):
    """It holds what one night's query found."""

    rows: int
    #: Each counted column has so many values that are not NULL.
    filled: Mapping[str, int]
    #: Each column has so many distinct values, which are listed unless they are masked or too many.
    values: Mapping[str, tuple[int, list[str] | None]]
    keys: Mapping[str, KeyCounts]


class _Part(NamedTuple):
    item: exp.Expr
    most: int
    is_shown: bool = True
    shift: int = 0


class _Item(NamedTuple):
    """An item is a distinct value or document. Its part has ``items`` in all, though fewer may have been fetched."""

    text: str
    bucket: int
    rows: int
    items: int


def scan_contents(
    hook: Warehouse, relation: Relation, label: str, watch: Watch, samples: Mapping[str, JsonSample]
) -> ContentScan:
    """Scan a table. ``samples`` are the last night's, which tell how large a share of the documents fits."""
    log.info("Scanning the rows of %s.", label)
    try:
        with hook.in_region(hook.region(*relation[:2])):
            shifts = _shifts(hook, relation, watch, samples)
            parts = [_value_part(hook.dialect, column, column.name in watch.masked) for column in watch.valued]
            parts += [_json_part(hook.dialect, column, shifts[column.name]) for column in watch.documents]
            (rows, *filled), items = _fetch(hook, relation, watch.counted, parts)
    except WarehouseError as error:
        raise type(error)(f"{watch.options} could not scan {label}, so nothing was stored. {error}") from error
    of_documents = items[len(watch.valued) :]
    return ContentScan(
        rows,
        {column.name: count for column, count in zip(watch.counted, filled, strict=True)},
        {column.name: _values(own, column.name in watch.masked) for column, own in zip(watch.valued, items)},  # noqa: B905
        {each.name: _keys(own, shifts[each.name]) for each, own in zip(watch.documents, of_documents, strict=True)},
    )


def _shifts(hook: Warehouse, relation: Relation, watch: Watch, samples: Mapping[str, JsonSample]) -> dict[str, int]:
    """Ask for four times the last share, so that the sample of a table that has shrunk fills up again."""
    shifts = {name: sample.shift for name, sample in samples.items()}
    if unsampled := [column.name for column in watch.documents if column.name not in shifts]:
        # Without a first estimate, the warehouse would have to sort all documents of a table of any size.
        (rows,), _ = _fetch(hook, relation, (), ())
        shifts |= dict.fromkeys(unsampled, (rows // MAX_DOCUMENTS).bit_length())
    return {name: max(shift - 2, 0) for name, shift in shifts.items()}


def _value_part(dialect: Dialect, column: ProfiledColumn, is_masked: bool) -> _Part:
    text = dialect.values.text(dialect.column(column.name, "t"), dialect.parse_type(column.data_type))
    item = dialect.template("SUBSTRING({text}, 1, {length})", text=text, length=_MAX_VALUE_LENGTH)
    return _Part(item, 1 if is_masked else MAX_VALUES, is_shown=not is_masked)


def _json_part(dialect: Dialect, column: ProfiledColumn, shift: int) -> _Part:
    text = dialect.values.as_json(dialect.column(column.name, "t"), dialect.parse_type(column.data_type))
    return _Part(text, MAX_DOCUMENTS, shift=shift)


def _fetch(
    hook: Warehouse, relation: Relation, counted: Sequence[ProfiledColumn], parts: Sequence[_Part]
) -> tuple[Row, list[list[_Item]]]:
    """Return the number of rows with that of each counted column's values, and the items of each part."""
    dialect = hook.dialect
    if not parts:
        counts = _counts(dialect, counted, [column.name for column in counted])
        return hook.fetch(dialect.sql(_COUNTS, counts=counts, rows=dialect.source(relation)))[0], []
    # An empty table has no group, not even for part 0.
    totals, items = (0,) * (1 + len(counted)), defaultdict(list)
    for part, text, bucket, weight, count, *numbers in hook.fetch(_parts_query(dialect, relation, counted, parts)):
        if part:
            items[part].append(_Item(text, int(bucket), weight, count))
        else:
            totals = tuple(numbers)
    return totals, [items[part] for part in range(1, len(parts) + 1)]


def _counts(dialect: Dialect, counted: Sequence[ProfiledColumn], names: Sequence[str]) -> list[exp.Expr]:
    counts: list[exp.Expr] = [exp.Count(this=exp.Star())]
    for column, name in zip(counted, names, strict=True):
        counts.append(dialect.comparison.count_values(dialect.column(name, "t"), dialect.parse_type(column.data_type)))
    return [count.as_(f"c{position}") for position, count in enumerate(counts)]


def _parts_query(
    dialect: Dialect, relation: Relation, counted: Sequence[ProfiledColumn], parts: Sequence[_Part]
) -> str:
    parts = [_Part(dialect.cast(exp.null(), Kind.TEXT), 1), *parts]
    names = [f"v{position}" for position in range(len(counted))]
    counts = _counts(dialect, counted, names)
    listed = [
        dialect.template(_PART, part=number, most=part.most, is_shown=part.is_shown, buckets=_BUCKETS >> part.shift)
        for number, part in enumerate(parts)
    ]
    # Two columns' collations would clash in one CASE, and one that ignores letter case would hide a new spelling.
    cases = [
        exp.If(this=dialect.literal(number), true=dialect.values.fill(dialect.values.bytewise, exp.paren(part.item)))
        for number, part in enumerate(parts)
    ]
    columns = [dialect.column(each.name, "t").as_(name, quoted=True) for each, name in zip(counted, names, strict=True)]
    item_hash = dialect.comparison.quick_hash([exp.column("item")])
    return dialect.sql(
        _PARTS,
        rows=dialect.source(relation),
        parts=exp.union(*listed, distinct=False),
        item=exp.Case(this=exp.column("part", "p"), ifs=cases),
        columns=columns,
        counts=counts,
        counts_of_part_0=[exp.case().when("part = 0", count.alias).as_(count.alias) for count in counts],
        bucket=dialect.template("ABS(MOD({hash}, {buckets}))", hash=item_hash, buckets=_BUCKETS),
        max_length=_MAX_DOCUMENT_LENGTH,
        max_characters=_MAX_CHARACTERS,
    )


def _values(items: Sequence[_Item], is_masked: bool) -> tuple[int, list[str] | None]:
    count = items[0].items if items else 0
    return count, None if is_masked or count > MAX_VALUES else sorted(item.text for item in items)


def _keys(items: Sequence[_Item], shift: int) -> KeyCounts:
    """Halve a sample that was cut short until it is whole, since only then is it the same one on the next night."""
    if items and len(items) < items[0].items:
        last = max(item.bucket for item in items)
        while _BUCKETS >> shift > last:
            shift += 1
    whole = (item for item in items if item.bucket < _BUCKETS >> shift)
    return KeyCounts.of(shift, ((item.text.removeprefix(INEXACT), item.rows) for item in whole))
