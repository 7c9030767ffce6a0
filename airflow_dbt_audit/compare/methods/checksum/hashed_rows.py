"""Give each row of both sides two hashes that are the same in every warehouse: one of its key, and one of it all."""

import hashlib
import secrets
from collections.abc import Sequence
from functools import cached_property

from sqlglot import exp

from airflow_dbt_audit.compare.methods.aligned import A, B, aliased, own_column
from airflow_dbt_audit.compare.methods.checksum.buckets import KeySet
from airflow_dbt_audit.compare.methods.checksum.texts import FieldTexts, Hashed, field_texts
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource
from airflow_dbt_audit.compare.methods.drawn_keys import KEY_HASH, KEY_HASH_DIGITS
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.errors import ConnectionLostError, WarehouseError
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect

ROW_HASH = "row_hash"
_ROW_HASH_DIGITS = 15
_KNOWN_TEXT = "é, 1"
# A key that is one whole number is scrambled by arithmetic, at a tenth of the cost of an MD5. The two moduli are the
# largest primes under 2^36 and 2^26, so that the result is a key's hash and no product needs more than 63 bits.
_SPREAD = "MOD((CAST(MOD({value}, 68719476731) AS BIGINT) + 68719476731) * 41475557, 68719476731)"
_SCRAMBLED = f"COALESCE(MOD({_SPREAD} * (MOD({_SPREAD}, 67108859) + 1), 68719476731), 0)"


class NoChecksumsError(Exception):
    """Checksums cannot serve this comparison. The message is a clause that says why."""


def values_of(source: CopySource) -> list[Typed]:
    """Return the outputs of a source's query."""
    column = source.warehouse.dialect.column
    return [Typed(column(f"c{at}"), each.type) for at, each in enumerate(source.columns)]


def _hash_of(dialect: Dialect, text: exp.Expr, digits: int) -> exp.Expr:
    """Write the number that the first hex digits of a text's MD5 spell."""
    sql = dialect.comparison
    assert sql.md5
    return sql.fill(sql.from_hex, dialect.template("SUBSTRING({md5}, 1, {n})", md5=sql.fill(sql.md5, text), n=digits))


class RowHashes:
    """This writes both sides' hashes. Without a key, all fields whose texts are exact stand in for one."""

    def __init__(self, plan: Plan, sources: Sequence[CopySource]) -> None:
        self._dialects = [source.warehouse.dialect for source in sources]
        self._fields = plan.fields
        a, b = (
            [Hashed(dialect, typed, mark) for typed in values_of(source)]
            for dialect, source, mark in zip(self._dialects, sources, ("~a", "~b"), strict=True)
        )
        self._texts = [field_texts(a[index], b[index]) for index in range(len(self._fields))]
        exact = [index for index, texts in enumerate(self._texts) if texts and texts.is_exact]
        self._key = plan.key_indexes or exact
        if not (self._key and set(self._key) <= set(exact)):
            raise self._unlike([index for index in self._key or range(len(self._fields)) if index not in exact])
        for source in sources:
            _check_known_answer(source.warehouse)
        # With a new salt in each run, no two rows collide every time, and no hash can be traced to a masked value.
        self._salt = secrets.token_hex(8)
        self._key_salt = self._salt if any(self._fields[index].is_masked for index in self._key) else ""
        key = [side[index] for side in (a, b) for index in self._key]
        is_number = len(self._key) == 1 and not self._key_salt and all(map(_is_whole_number, key))
        self._key_numbers = [each.typed.value for each in key] if is_number else None

    @property
    def inexact_names(self) -> list[str]:
        """Name the fields for which the two warehouses may write equal values differently."""
        return [
            field.name for field, texts in zip(self._fields, self._texts, strict=True) if texts and not texts.is_exact
        ]

    def key(self, side: int) -> exp.Expr:
        """Write a row's key as one value, which is the same for equal keys and for no others."""
        return self._key_numbers[side].copy() if self._key_numbers else self._joined(side, self._key_salt, self._key)

    def key_hash(self, side: int, key: exp.Expr) -> exp.Expr:
        """Write the hash of a value that :meth:`key` gave."""
        dialect = self._dialects[side]
        return dialect.template(_SCRAMBLED, value=key) if self._key_numbers else _hash_of(dialect, key, KEY_HASH_DIGITS)

    def row_hash(self, side: int) -> exp.Expr:
        return self._row_hashes[side]

    def with_key_hash(self, side: int, rows: exp.Expr) -> exp.Expr:
        """Select a side's rows with their key's hash."""
        dialect = self._dialects[side]
        key_hash = aliased(self.key_hash(side, self.key(side)), KEY_HASH)
        return dialect.template("SELECT *, {key_hash} FROM {rows} AS unhashed", key_hash=key_hash, rows=rows)

    def where(self, side: int, rows: exp.Expr, keys: KeySet, *, negated: bool = False) -> exp.Expr:
        """Select those rows with their key's hash that are in a set, or that are not."""
        dialect = self._dialects[side]
        holds = keys.holds(dialect, own_column(KEY_HASH))
        hashed = self.with_key_hash(side, rows)
        # An MD5 is too dear to repeat for each condition. Arithmetic is not, and lets the scan drop the rows at once.
        hashed = hashed if self._key_numbers else dialect.comparison.computed_once(hashed)
        query = "SELECT * FROM {hashed} AS hashed WHERE {holds}"
        return dialect.comparison.rendered(
            dialect.template(query, hashed=hashed, holds=exp.not_(holds) if negated else holds)
        )

    def with_row_hash(self, side: int, rows: exp.Expr) -> exp.Expr:
        """Add the row's hash to rows that have their key's."""
        row_hash = aliased(self.row_hash(side), ROW_HASH)
        return self._dialects[side].template("SELECT *, {row_hash} FROM {rows} AS keyed", row_hash=row_hash, rows=rows)

    @cached_property
    def _row_hashes(self) -> list[exp.Expr]:
        if unlike := [index for index, texts in enumerate(self._texts) if not texts]:
            raise self._unlike(unlike)
        texts = (self._joined(side, self._salt, range(len(self._fields))) for side in (A, B))
        return [_hash_of(dialect, text, _ROW_HASH_DIGITS) for dialect, text in zip(self._dialects, texts, strict=True)]

    def _joined(self, side: int, salt: str, indexes: Sequence[int]) -> exp.Expr:
        dialect = self._dialects[side]
        parts = [part for at in indexes if (texts := self._texts[at]) for part in _delimited(dialect, texts, side)]
        return dialect.comparison.rendered(dialect.comparison.joined([dialect.literal(salt), *parts]))

    def _unlike(self, indexes: Sequence[int]) -> NoChecksumsError:
        names = listing([self._fields[index].name for index in indexes])
        return NoChecksumsError(f"the two warehouses cannot write the values of {names} alike")


def _is_whole_number(own: Hashed) -> bool:
    # Where decimals have no bounds, they also hold NaN.
    of, has_bounds = own.typed.type, own.dialect.comparison.decimal_digits is not None
    return bool(of.bits) if of.kind is Kind.INTEGER else of.kind is Kind.DECIMAL and of.scale == 0 and has_bounds


def _delimited(dialect: Dialect, texts: FieldTexts, side: int) -> list[exp.Expr]:
    """Write a field so that its end is plain to see, and so that NULL is not the empty text."""
    if texts.is_plain:
        return [texts.sql[side].copy(), dialect.literal(",")]
    text = dialect.values.fill(dialect.values.bytewise, texts.sql[side])
    return [dialect.values.fill("COALESCE(REPLACE({value}, '|', '|+'), '|-')", text), dialect.literal("|,")]


def _check_known_answer(warehouse: Warehouse) -> None:
    """Two sides that hashed every row to the same wrong number would seem equal. A server may also forbid MD5."""
    dialect, lacking = warehouse.dialect, NoChecksumsError(f"{warehouse.label} does not compute MD5 hashes as needed")
    if not dialect.comparison.md5:
        raise lacking
    hashed = _hash_of(dialect, dialect.literal(_KNOWN_TEXT), _ROW_HASH_DIGITS)
    try:
        ((found,),) = warehouse.fetch(dialect.sql("SELECT {hashed} AS hashed", hashed=hashed))
    except ConnectionLostError:
        raise
    except WarehouseError:
        raise lacking from None
    if found != int(hashlib.md5(_KNOWN_TEXT.encode(), usedforsecurity=False).hexdigest()[:_ROW_HASH_DIGITS], 16):
        raise lacking
