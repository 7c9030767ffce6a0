"""Sum a side's hashed rows up in its warehouse. Each answer is a list of whole numbers, many to a row."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import aliased, own_column
from airflow_dbt_audit.compare.methods.checksum.buckets import BUCKET_BITS, BUCKETS, SHORT_HASHES, Checksum, Checksums
from airflow_dbt_audit.compare.methods.checksum.hashed_rows import ROW_HASH, NoChecksumsError, RowHashes
from airflow_dbt_audit.compare.methods.drawn_keys import KEY_HASH
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.comparison import any_of

#: A row then has about 250 kB, which is far below every warehouse's limit on a text.
_ROWS_OF_AN_ANSWER = 16
_TERMS = """
SELECT MOD(key_hash, {modulus}) AS bucket, row_hash, MOD(row_hash, {short}) AS short_hash, {weight} AS weight
FROM {rows} AS hashed
"""
_CHECKSUMS = "SELECT bucket, COUNT(*) AS total, {sums} FROM {terms} AS terms GROUP BY bucket"
_REPEATED = """
SELECT {key_hash} AS key_hash, COUNT(*) AS total FROM (SELECT {key} AS whole_key FROM {rows} AS given) AS keyed
GROUP BY whole_key HAVING COUNT(*) > 1
"""
_REPEATS = """
SELECT bucket, {total} AS total, MIN(key_hash) AS lowest, MAX(key_hash) AS highest
FROM (SELECT *, MOD(key_hash, {modulus}) AS bucket FROM {repeated} AS repeated) AS placed GROUP BY bucket
"""
_PACKED = "SELECT {part} AS part, {entries} AS entries FROM {rows} AS listed GROUP BY MOD(bucket, {count})"


class Repeats(NamedTuple):
    """These are the keys of one bucket that have several rows: how many in all, and their lowest and highest hash."""

    rows: int
    lowest: int
    highest: int


class Sums(NamedTuple):
    """This is what one statement told about a side. All but ``checksums`` is asked of one side only."""

    checksums: Checksums
    repeats: Mapping[int, Repeats]
    #: This counts the rows with a NULL in the key, and then each field's values.
    counts: Sequence[int]
    rows_fetched: int

    def total(self) -> Checksum:
        """Add up all buckets."""
        return Checksum(*(sum(map(itemgetter(at), self.checksums.values())) for at in range(len(Checksum._fields))))


def checksums_query(dialect: Dialect, rows: exp.Expr, modulus: int = BUCKETS) -> exp.Query:
    """Ask for the :class:`Checksum` of each bucket, over rows that have both hashes."""
    hashes = dialect.template(
        "SELECT {names} FROM {rows} AS both_hashes", names=_columns(KEY_HASH, ROW_HASH), rows=rows
    )
    weight = exp.BitwiseRightShift(this=own_column(KEY_HASH), expression=dialect.literal(BUCKET_BITS))
    hashes = dialect.comparison.computed_once(hashes)
    terms = dialect.template(_TERMS, modulus=modulus, short=SHORT_HASHES, weight=weight, rows=hashes)
    summed = [*_columns(ROW_HASH, "short_hash"), dialect.template("short_hash * weight")]
    sums = [aliased(dialect.comparison.exact_sum(term), f"sum{number}") for number, term in enumerate(summed)]
    return _packed(dialect, "checksums", dialect.template(_CHECKSUMS, sums=sums, terms=terms))


def repeats_query(dialect: Dialect, rows: exp.Expr, hashes: RowHashes, side: int) -> exp.Query:
    """Ask for the :class:`Repeats` of each bucket that has some."""
    key_hash = hashes.key_hash(side, own_column("whole_key"))
    repeated = dialect.template(_REPEATED, key_hash=key_hash, key=hashes.key(side), rows=rows)
    total = dialect.comparison.exact_sum(own_column("total"))
    return _packed(dialect, "repeats", dialect.template(_REPEATS, total=total, modulus=BUCKETS, repeated=repeated))


def counts_query(dialect: Dialect, rows: exp.Expr, fields: Sequence[Typed], key: Sequence[int]) -> exp.Query:
    """Ask for the ``counts`` of :class:`Sums`."""
    has_null = any_of([fields[index].value.is_(exp.null()) for index in key])
    counts = [dialect.template("COUNT(CASE WHEN {has_null} THEN 1 END)", has_null=has_null)]
    counts += [dialect.comparison.count_values(*typed) for typed in fields]
    query = "SELECT 'counts' AS part, {counts} AS entries FROM {rows} AS counted"
    return dialect.template(query, counts=dialect.comparison.as_json_array(counts), rows=rows)


def fetch_sums(warehouse: Warehouse, queries: Sequence[exp.Query]) -> Sums:
    """Run the queries as one statement, so that they see the same rows even where there are no snapshots."""
    sql = "\nUNION ALL ".join(map(warehouse.dialect.render, queries))
    if len(sql.encode()) > warehouse.dialect.storage.max_statement_bytes:
        raise NoChecksumsError(f"the checksums of so many columns do not fit in one statement of {warehouse.label}")
    rows, parts = warehouse.fetch(sql), defaultdict(list)
    for part, entries in rows:
        parts[part].append(entries)
    return Sums(
        checksums=_by_bucket(parts["checksums"], len(Checksum._fields)),
        repeats={at: Repeats(*each) for at, each in _by_bucket(parts["repeats"], len(Repeats._fields)).items()},
        counts=[count for text in parts["counts"] for count in json.loads(text)],
        rows_fetched=len(rows),
    )


def _columns(*names: str) -> list[exp.Expr]:
    return list(map(own_column, names))


def _packed(dialect: Dialect, part: str, query: exp.Query) -> exp.Query:
    """List the rows' numbers in a few texts, which clients fetch much faster than many short rows."""
    numbers = [dialect.cast(column, Kind.TEXT) for column in _columns(*query.named_selects)]
    separated = [each for number in numbers for each in (",", number)]
    entries = exp.GroupConcat(this=dialect.values.concat(separated[1:]), separator=dialect.literal(","))
    return dialect.template(_PACKED, part=part, entries=entries, rows=query, count=_ROWS_OF_AN_ANSWER)


def _by_bucket(texts: Sequence[str], width: int) -> dict[int, tuple[int, ...]]:
    """Read the texts, in which each bucket's number is followed by so many others."""
    numbers = iter(json.loads(f"[{','.join(texts)}]", parse_float=lambda whole: int(whole.partition(".")[0])))
    return dict(zip(numbers, zip(*[numbers] * width, strict=False), strict=False))
