"""A warehouse pairs, hashes and subtracts values with this SQL. What a value means is up to ``values``."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.values import ValueSql, balanced


class ComparisonSql(ABC):
    """This holds one warehouse's limits and fast paths. A fast path must agree with the canonical form."""

    #: The widest decimal has this many digits. None means that decimals have no bounds.
    decimal_digits: ClassVar[int | None] = 38
    #: This names the widest decimal type with ``{scale}`` digits after the point.
    decimal_type: ClassVar[str] = "DECIMAL(38, {scale})"
    #: One statement can compare this many columns.
    batch_columns: ClassVar[int] = 10_000
    #: Where a FULL JOIN may get only one process, this statement has two of them run side by side.
    halves_tuning: ClassVar[str | None] = None
    #: A window's partition has to fit on one of many machines.
    is_distributed: ClassVar[bool] = False
    #: This query over ``{database}``, ``{schema}`` and ``{name}`` gives the columns of each key that is enforced.
    unique_keys_query: ClassVar[str | None] = None
    #: Reading a few columns costs much less than reading all.
    reads_by_column: ClassVar[bool] = True
    #: SUM gives a wider type for 64-bit integers by itself, which is faster than adding up decimals.
    sums_integers_exactly: ClassVar[bool] = False
    #: These statements suit the current transaction to a comparison.
    tuning: ClassVar[Sequence[str]] = ()

    #: This gives a ``{value}`` that is a timestamp without a zone as nanoseconds since 1970.
    nanoseconds: ClassVar[str]
    #: Where decimals have no bounds, this gives the decimal that a finite double stands for, and else NULL.
    as_decimal: ClassVar[str]
    #: This gives a list of ``{values}`` as the text of a JSON array.
    json_array: ClassVar[str]
    #: This gives the part at a JSON ``{path}`` of the text ``{value}``, and NULL if that holds no JSON.
    json_member: ClassVar[str]
    #: This gives the MD5 of a text's UTF-8 in hex. Without it, a comparison across connections copies all rows.
    md5: ClassVar[str | None] = None
    #: This gives the integer that up to 15 hex digits spell.
    from_hex: ClassVar[str]

    def __init__(self, values: ValueSql) -> None:
        self.values, self.builder, self.fill = values, values.builder, values.fill

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        """Return the warehouse's JSON type, where its equality serves for these two types and is cheaper than text."""
        return None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        """Convert a value to the type that :meth:`document_type` gave."""
        return self.builder.cast(value, to)

    def member(self, document: exp.Expr, of: ColumnType, keys: Sequence[str]) -> exp.Expr:
        """Select a part of a document or of its form, for comparing. It is NULL only if the keys lead nowhere."""
        return self.builder.template(self.json_member, value=document, path="$" + "".join(f'."{key}"' for key in keys))

    def holds_all_times(self, *types: ColumnType) -> bool:
        """Tell whether one type without a zone holds every value of these dates and times."""
        return True

    def since_epoch(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Convert a date or time to a whole number of nanoseconds."""
        if of.kind is not Kind.TIME:
            return self.fill(self.nanoseconds, self.values.zoneless(value, of))
        text = self.values.concat(["1970-01-01 ", self.values.text(value, of)])
        timestamp = ColumnType(Kind.TIMESTAMP, "timestamp", self.builder.type_names[Kind.TIMESTAMP])
        return self.fill(self.nanoseconds, self.values.from_text(text, timestamp))

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        """Write a cast that gives NULL for a value that does not fit. It is needed only where decimals have bounds."""
        return exp.TryCast(**self.builder.cast(value, to).args, requires_string=True)

    def count_values(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Write an aggregate that counts the values that are not NULL."""
        return exp.Count(this=value)

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Write an aggregate that gives the one value of a group that is not NULL."""
        return exp.Max(this=value)

    def quick_hash(self, values: Sequence[exp.Expr]) -> exp.Expr:
        """Write a cheap hash of 64 bits that is the same for equal values. Nothing may rest on its being unique."""
        return self.builder.template("HASH({values})", values=values)

    @abstractmethod
    def row_hash(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        """Write a hash of at least 60 bits of a row's values, in a type in which a sum of them cannot overflow."""

    def joined(self, texts: Sequence[exp.Expr]) -> exp.Expr:
        """Join texts end to end, leaving out those that are NULL."""
        return self.values.concat(
            [text if text.is_string else self.fill("COALESCE({value}, '')", text) for text in texts]
        )

    def exact_sum(self, integer: exp.Expr) -> exp.Expr:
        """Write an aggregate that adds up 64-bit integers without rounding or overflow."""
        if self.sums_integers_exactly:
            return exp.Sum(this=integer)
        return exp.Sum(
            this=self.builder.cast(integer, ColumnType(Kind.DECIMAL, "decimal", self.decimal_type.format(scale=0)))
        )

    def computed_once(self, query: exp.Expr) -> exp.Expr:
        """Keep the engine from computing a query's outputs anew wherever an outer query names them."""
        return query

    def as_json_array(self, values: Sequence[exp.Expr]) -> exp.Expr:
        """Write texts or integers as the text of one JSON array, so that no limit on a select list applies."""
        return self.rendered(self.builder.template(self.json_array, values=values))

    def rendered(self, tree: exp.Expr) -> exp.Expr:
        """Turn a finished tree into text in brackets. Templates copy what they take, and a wide tree copies slowly."""
        return self.builder.verbatim(tree.sql(self.builder.name, copy=False))

    def unique_keys(self, relation: Relation) -> str | None:
        """Write the query for a table's unique keys, if the engine enforces any."""
        return self.unique_keys_query and self.builder.sql(self.unique_keys_query, **relation._asdict())


def any_of(conditions: Sequence[exp.Expr]) -> exp.Expr:
    """Join conditions with OR."""
    return balanced(conditions or [exp.false()], lambda left, right: exp.Or(this=left, expression=right))
