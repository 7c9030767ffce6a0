"""The SQL with which a warehouse compares values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder

#: Kinds whose own equality goes by meaning on every warehouse.
PLAIN_KINDS = NUMBERS | MOMENTS | {Kind.BOOLEAN, Kind.TIME, Kind.BINARY, Kind.UUID}
#: Kinds whose values hold other values, and whose type says which.
CONTAINERS = frozenset({Kind.ARRAY, Kind.STRUCT, Kind.MAP})
#: Kinds that are compared as JSON, and so also with one another.
DOCUMENTS = CONTAINERS | {Kind.JSON}
#: Matches a JSON string.
JSON_STRING = r'"(?:[^"\\]|\\.)*"'
#: Matches each JSON string, and outside strings each blank and each zero that ends a fraction. Keep groups 1 and 2.
JSON_PADDING = rf"({JSON_STRING})|(\.[0-9]*[1-9])0*|\.0+| "
#: How an instant's text ends.
UTC_SUFFIX = "+00:00"

_DOUBLE_IN_FULL = """
CASE WHEN {value} = 0 THEN '0' WHEN {value} = {infinity} THEN 'Infinity' WHEN -{value} = {infinity} THEN '-Infinity'
  WHEN NOT ABS({value}) < {infinity} THEN 'NaN' WHEN {value} = FLOOR({value}) THEN {whole}
  WHEN {text} LIKE '%e-%' THEN CASE WHEN {value} < 0 THEN '-0.' ELSE '0.' END
    || REPEAT('0', CAST(REGEXP_REPLACE({text}, '^.*e-0*', '') AS INT) - 1)
    || REPLACE(REPLACE(REGEXP_REPLACE({text}, 'e.*', ''), '-', ''), '.', '')
  ELSE {text} END
"""


class ComparisonSql(ABC):
    """How one warehouse compares values.

    A value's *text* is canonical: two values of one type have the same text exactly if they mean the same,
    whatever the session's settings. It is NULL only for NULL.
    """

    #: The widest decimal has this many digits. None is unbounded.
    decimal_digits: ClassVar[int | None] = 38
    #: How many columns one statement can compare.
    batch_columns: ClassVar[int] = 10_000
    #: Whether a FULL JOIN is as fast as the other joins.
    has_fast_full_join: ClassVar[bool] = True
    #: Whether a window's partition has to fit on one of many machines.
    is_distributed: ClassVar[bool] = False
    #: Statements that suit the current transaction to a comparison.
    tuning: ClassVar[Sequence[str]] = ()

    # Templates of one ``{value}``.
    #: The text of each kind that a cast would not spell canonically.
    texts: ClassVar[Mapping[Kind, str]]
    #: The canonical text of the JSON that a text holds; NULL if it holds none.
    json_in_text: ClassVar[str]
    #: Every digit of a double that has no fraction, unless the dialect has its own way to write a double in full.
    whole_double: ClassVar[str]
    #: Text that is compared and sorted byte by byte.
    bytewise: ClassVar[str]
    #: An instant as the time in UTC, without a zone.
    in_utc: ClassVar[str]
    #: A time without a zone as nanoseconds since 1970.
    nanoseconds: ClassVar[str]

    # Templates of a list of ``{values}``.
    #: The text of a JSON array.
    json_array: ClassVar[str]

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    def fill(self, template: str, value: exp.Expr) -> exp.Expr:
        """Apply one of the templates to a value."""
        return self.builder.template(template, value=value)

    def type_members(self, spellings: Sequence[str]) -> str | None:
        """Where types are known by name alone: a query for what they are made of.

        Each row has a type's spelling, its form (``domain``, ``struct``, ``range`` or ``multirange``), and one
        member's name and spelling.
        """
        return None

    def readable(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        """A value of a type that lacks the usual functions and casts, in an ordinary type that holds it exactly."""
        return value, of

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """A value's canonical text."""
        if of.kind is Kind.TIMESTAMPTZ:
            in_utc = self.concat([self.text(self.zoneless(value, of), _ZONELESS), UTC_SUFFIX])
            return self.fill(f"REPLACE({{value}}, 'infinity{UTC_SUFFIX}', 'infinity')", in_utc)
        if of.kind in self.texts:
            return self.fill(self.texts[of.kind], value)
        return self.builder.cast(value, Kind.TEXT)

    def paired_text(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        """The text by which a value is compared with one of the partner's type."""
        if partner.kind in DOCUMENTS and of.kind in NUMBERS:
            return self.as_json_if_valid(self.number_text(value, of))
        text = self.text(value, of)
        return self.as_json_if_valid(text) if partner.kind in DOCUMENTS and of.kind is Kind.TEXT else text

    def as_json_if_valid(self, text: exp.Expr, otherwise: exp.Expr | None = None) -> exp.Expr:
        """The canonical text of the JSON that a text holds; if it holds none, the text itself or ``otherwise``."""
        read = self.fill(self.json_in_text, self.fill(self.bytewise, text))
        return exp.Coalesce(this=read, expressions=[(otherwise or text).copy()])

    def number_text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """The number that a value stands for, without an exponent, and so the same in every type that has it.

        A double with a fraction stands for its shortest spelling, as 0.1 does. A whole one stands for its exact
        value: beyond 2^53, its shortest spelling is another number.
        """
        if of.kind is Kind.BOOLEAN:
            return self.fill("CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END", value)
        if of.kind is not Kind.FLOAT:
            return self.text(value, of)
        return self._double_in_full(self.builder.cast(value.copy(), Kind.FLOAT))

    def _double_in_full(self, double: exp.Expr) -> exp.Expr:
        return self.builder.template(
            _DOUBLE_IN_FULL,
            value=double,
            infinity=math.inf,
            whole=self.fill(self.whole_double, double),
            text=self.sealed(self.text(double, _DOUBLE)),
        )

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        """The warehouse's JSON type, where it compares these two types by meaning and is cheaper than text."""
        return None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        """A value in the type that :meth:`document_type` gave."""
        return self.builder.cast(value, to)

    def zoneless(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """A date as its midnight and an instant as the time in UTC."""
        if of.kind is Kind.TIMESTAMPTZ:
            return self.fill(self.in_utc, value)
        return value if of.kind is Kind.TIMESTAMP else self.builder.cast(value, Kind.TIMESTAMP)

    def holds_all_times(self, *types: ColumnType) -> bool:
        """Whether one type without a zone holds every value of these dates and times."""
        return True

    def since_epoch(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """A date or time as a whole number of nanoseconds."""
        if of.kind is Kind.TIME:
            return self.fill(self.nanoseconds, self.from_text(self.concat(["1970-01-01 ", self.text(value, of)])))
        return self.fill(self.nanoseconds, self.zoneless(value, of))

    def from_text(self, text: exp.Expr, to: ColumnType | None = None) -> exp.Expr:
        """The value that has this canonical text; by default a time without a zone."""
        return self.builder.cast(text, to or Kind.TIMESTAMP)

    def decimal(self, scale: int | None) -> str:
        """The widest decimal type with so many digits after the point."""
        return f"DECIMAL({self.decimal_digits}, {scale})"

    def try_cast(self, value: exp.Expr, to: ColumnType) -> exp.Expr:
        """A cast that gives NULL for a value that does not fit."""
        return exp.TryCast(**self.builder.cast(value, to).args, requires_string=True)

    def constant(self, text: str, of: ColumnType) -> exp.Expr:
        """The value that has this text."""
        return self.from_text(self.builder.literal(text), of)

    def as_decimal(self, double: exp.Expr) -> exp.Expr:
        """The decimal that a finite double stands for, or else NULL. Needed only where decimals are unbounded."""
        raise NotImplementedError

    def count_values(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """An aggregate that counts the values that are not NULL."""
        return exp.Count(this=value)

    def scatter(self, values: Sequence[exp.Expr]) -> exp.Expr:
        """A cheap, repeatable hash of 64 bits, the same for equal values. Nothing may rest on its being unique."""
        return self.builder.template("HASH({values})", values=values)

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """An aggregate that gives the one value of a group that is not NULL."""
        return exp.Max(this=value)

    def packed(self, values: Sequence[exp.Expr]) -> exp.Expr:
        """Texts or integers as the text of a JSON array, so that no limit on a select list applies."""
        return self.sealed(self.builder.template(self.json_array, values=values))

    def sealed(self, tree: exp.Expr) -> exp.Expr:
        """A finished query or value as text in brackets. Templates copy what they take, and a wide tree is slow to."""
        return self.builder.verbatim(tree.sql(self.builder.name, copy=False))

    @abstractmethod
    def digest(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        """A hash of at least 60 bits of comparable values, in a type in which their sum cannot overflow."""

    def unique_keys(self, relation: Relation) -> str | None:
        """A query with a row for each key that the engine enforces: a list of its columns."""
        return None

    def concat(self, parts: Sequence[exp.Expr | str]) -> exp.Expr:
        """Texts joined end to end; NULL if any is."""
        nodes = [self.builder.literal(part) if isinstance(part, str) else part for part in parts]
        return exp.Paren(this=balanced(nodes, lambda left, right: exp.DPipe(this=left, expression=right)))


def balanced(nodes: Sequence[exp.Expr], combine: Callable[[exp.Expr, exp.Expr], exp.Expr]) -> exp.Expr:
    """Combine operands as a shallow tree, which a thousand of them cannot push past Python's recursion limit."""
    if len(nodes) == 1:
        return nodes[0]
    middle = len(nodes) // 2
    return combine(balanced(nodes[:middle], combine), balanced(nodes[middle:], combine))


def any_of(conditions: Sequence[exp.Expr]) -> exp.Expr:
    """Whether any of the conditions holds."""
    return balanced(conditions or [exp.false()], lambda left, right: exp.Or(this=left, expression=right))


def without_end_zeros(text: str) -> str:
    """A template for a number's or time's text without the zeros that end its fraction."""
    return f"CASE WHEN {text} LIKE '%.%' THEN REGEXP_REPLACE({text}, '[.]?0+$', '') ELSE {text} END"


_ZONELESS = ColumnType(Kind.TIMESTAMP, "timestamp")
_DOUBLE = ColumnType(Kind.FLOAT, "double", bits=64)
