"""A dialect writes the canonical form here, for comparisons in place and for copies. ``canonical`` defines the form."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS, UTC_SUFFIX, ZONELESS, are_one_family

#: This precedes an exported document whose text does not read back as the same value.
INEXACT = "~"
_LONG_TEMPLATE = 400
#: These keys lead from a document's root to one of its parts.
KeyPath = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PartialJson(ColumnType):
    """This is the type of JSON that is compared without some of its parts."""

    whole: ColumnType
    left_out: tuple[KeyPath, ...]

    @classmethod
    def lacking(cls, of: ColumnType, path: KeyPath) -> Self:
        """Return a JSON type without one more part."""
        whole, others = (of.whole, of.left_out) if isinstance(of, PartialJson) else (of, ())
        return cls(of.kind, of.name, of.sql, whole=whole, left_out=(*others, path))


class ValueSql:
    """One warehouse writes and reads values with this SQL. Each template has the slot ``{value}``."""

    #: These templates give the form of each kind for which a cast to text does not. A float arrives as a double.
    forms: ClassVar[Mapping[Kind, str]] = {}
    #: These give the text that people know from the warehouse, where that is not the form, as ``1e+22`` is not.
    printed: ClassVar[Mapping[Kind, str]] = {}
    #: For these kinds, the SQL gives exactly the defined form of every value. Other forms hold within the warehouse.
    exact_kinds: ClassVar[frozenset[Kind]] = frozenset()

    #: This gives text that is compared and sorted byte by byte.
    bytewise: ClassVar[str]
    #: This gives an instant as the time in UTC, without a zone.
    in_utc: ClassVar[str]
    #: This gives an instant as the time in ``{zone}``, without a zone.
    in_zone: ClassVar[str] = "{value} AT TIME ZONE {zone}"
    #: This gives text in lower case, also beyond the letters A to Z.
    lower: ClassVar[str] = "LOWER({value})"
    #: This gives the form of the JSON that a text holds, and NULL if it holds none.
    json_in_text: ClassVar[str]
    #: This gives any value as the warehouse writes it in JSON, and NULL for NULL.
    json: ClassVar[str]
    #: This gives a shape's WKB in upper-case hex, and its reference system unless that is WGS 84 or unknown.
    wkb: ClassVar[str]
    #: The client gives decimals, dates, timestamps and binary as Arrow arrays, so they need not travel as text.
    arrow_native: ClassVar[bool] = False
    #: A number in the warehouse's JSON has an exponent exactly if it is a double.
    writes_doubles_with_exponent: ClassVar[bool] = False

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    def form(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        """Write a value's canonical form, for comparing it with a value of the partner's type."""
        value, of = self.in_ordinary_type(value, of)
        if partner.kind in DOCUMENTS and of.kind in NUMBERS | {Kind.TEXT}:
            return self.as_json_if_valid(self._own_form(value, of))
        if not are_one_family(of, partner):
            return self.text(value, of)
        if of.kind is Kind.BOOLEAN and partner.kind in NUMBERS:
            return self.fill("CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END", value)
        if of.kind in MOMENTS and of.kind is not partner.kind:
            return self._own_form(self.zoneless(value, of), ZONELESS)
        return self._own_form(value, of)

    def _own_form(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if template := self.forms.get(of.kind):
            return self.fill(template, self.builder.cast(value.copy(), Kind.FLOAT) if of.kind is Kind.FLOAT else value)
        if of.kind is Kind.TIMESTAMPTZ:
            in_utc = self.concat([self._own_form(self.zoneless(value, of), ZONELESS), UTC_SUFFIX])
            return self.fill(f"REPLACE({{value}}, 'infinity{UTC_SUFFIX}', 'infinity')", in_utc)
        return self.builder.cast(value, Kind.TEXT)

    def writes_exactly(self, of: ColumnType, partner: ColumnType) -> bool:
        """Tell whether :meth:`form` gives the defined text, so that another warehouse's may be compared with it."""
        is_printed = of.kind in self.printed and not are_one_family(of, partner)
        return of.kind in self.exact_kinds and partner.kind not in DOCUMENTS and not is_printed

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Write a value as samples show it. Within one type, this text tells values apart just as the form does."""
        return self.fill(self.printed[of.kind], value) if of.kind in self.printed else self.form(value, of, of)

    def export(self, value: exp.Expr, of: ColumnType, partner: ColumnType, *, is_same_engine: bool) -> exp.Expr:
        """Write a value for the worker. That is its form, but for the kinds whose form differs between warehouses."""
        if is_exported_as_json(of, partner):
            return self.as_json(value, of)
        if of.kind not in (Kind.GEOGRAPHY, Kind.OTHER):
            return self.form(value, of, of)
        if is_same_engine and of.kind is partner.kind:
            return self.form(value, of, partner)
        return self.fill(self.wkb, value) if of.kind is Kind.GEOGRAPHY else self.builder.cast(value, Kind.TEXT)

    def as_json(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Write a value as JSON text, which the worker then brings into the form."""
        return self.fill(self.json, value)

    def json_to_hash(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Write JSON as compact text. It opens with ``INEXACT`` if another value may have the same."""
        return self.form(value, of, of)

    def as_json_if_valid(self, text: exp.Expr, otherwise: exp.Expr | None = None) -> exp.Expr:
        """Write the form of the JSON that a text holds. If it holds none, give ``otherwise`` or the text itself."""
        read = self.fill(self.json_in_text, self.fill(self.bytewise, text))
        return exp.Coalesce(this=read, expressions=[(otherwise or text).copy()])

    def binary_in_document(self, text: str) -> bytes:
        """Read a binary value as the warehouse writes it in JSON."""
        return b64decode(text, validate=True)

    def from_text(self, text: exp.Expr, to: ColumnType) -> exp.Expr:
        """Read a value back from its :meth:`text`."""
        return self.builder.cast(text, to)

    def constant(self, text: str, of: ColumnType) -> exp.Expr:
        """Write the constant that has this text."""
        return self.from_text(self.builder.literal(text), of)

    def type_members(self, spellings: Sequence[str]) -> str | None:
        """Write a query for what types are made of, where the catalog gives only their names.

        Each row has a type's spelling, its sort (``domain``, ``struct``, ``range`` or ``multirange``), and one
        member's name and spelling.
        """
        return None

    def in_ordinary_type(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        """Convert a value whose type lacks the usual functions and casts to a type that holds it exactly."""
        return value, of

    def compared_part(self, value: exp.Expr, of: ColumnType) -> tuple[exp.Expr, ColumnType]:
        """Take out of a value what its type says is left out."""
        if not isinstance(of, PartialJson):
            return value, of
        return self.without_paths(value, of.whole, of.left_out), of.whole

    def without_paths(self, document: exp.Expr, of: ColumnType, paths: Sequence[KeyPath]) -> exp.Expr:
        """Remove these members from JSON, and change nothing else. Only objects are entered, and none is added."""
        raise InputError("This warehouse's plug-in does not support exclude_paths.")

    def zoneless(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        """Convert a date to its midnight, and an instant to the time in UTC."""
        if of.kind is Kind.TIMESTAMPTZ:
            return self.fill(self.in_utc, value)
        return value if of.kind is Kind.TIMESTAMP else self.builder.cast(value, Kind.TIMESTAMP)

    def casefold(self, text: exp.Expr) -> exp.Expr:
        """Take letter case out of a text. The replaced letters are those whose lower case differs between engines."""
        lowered = self.fill(self.lower, self.fill("REPLACE({value}, '\u0130', 'i')", text))
        return self.fill("REPLACE(REPLACE({value}, '\u03c2', '\u03c3'), '\u00df', 'ss')", lowered)

    def concat(self, parts: Sequence[exp.Expr | str]) -> exp.Expr:
        """Join texts end to end. The result is NULL if any of them is."""
        nodes = [self.builder.literal(part) if isinstance(part, str) else part for part in parts]
        return exp.Paren(this=balanced(nodes, lambda left, right: exp.DPipe(this=left, expression=right)))

    def fill(self, template: str, value: exp.Expr) -> exp.Expr:
        """Apply a template to a value. A long one is rendered only once, since its tree is slow to copy."""
        if len(template) < _LONG_TEMPLATE:
            return self.builder.template(template, value=value)
        return self.builder.verbatim(f"({self.builder.render(value)})".join(_around_value(self.builder, template)))


@lru_cache(maxsize=256)
def _around_value(builder: SqlBuilder, template: str) -> list[str]:
    return builder.sql(template, value=exp.column("the_value")).split("the_value")


def is_exported_as_json(of: ColumnType, partner: ColumnType) -> bool:
    """Tell whether a value travels as JSON. A type that we do not know, such as hstore, does so beside a document."""
    return of.kind in DOCUMENTS or (of.kind is Kind.OTHER and partner.kind in DOCUMENTS)


def balanced(nodes: Sequence[exp.Expr], combine: Callable[[exp.Expr, exp.Expr], exp.Expr]) -> exp.Expr:
    """Combine operands as a shallow tree, which a thousand of them cannot push past Python's recursion limit."""
    if len(nodes) == 1:
        return nodes[0]
    middle = len(nodes) // 2
    return combine(balanced(nodes[:middle], combine), balanced(nodes[middle:], combine))


def without_end_zeros(text: str) -> str:
    """Make a template for a number's or time's text without the zeros that end its fraction."""
    return f"CASE WHEN {text} LIKE '%.%' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"


def double_form(shortest: str, whole: str) -> str:
    """Make the template of a double's form from those of its shortest spelling and of a whole double's digits."""
    infinity = "CAST('inf' AS DOUBLE)"
    return f"""
    CASE WHEN {{value}} = 0 THEN '0' WHEN {{value}} = {infinity} THEN 'Infinity'
      WHEN -{{value}} = {infinity} THEN '-Infinity' WHEN NOT ABS({{value}}) < {infinity} THEN 'NaN'
      WHEN {{value}} = FLOOR({{value}}) THEN {whole}
      WHEN {shortest} LIKE '%e-%' THEN CASE WHEN {{value}} < 0 THEN '-0.' ELSE '0.' END
        || REPEAT('0', CAST(REGEXP_REPLACE({shortest}, '^.*e-0*', '') AS INT) - 1)
        || REPLACE(REPLACE(REGEXP_REPLACE({shortest}, 'e.*', ''), '-', ''), '.', '')
      ELSE {shortest} END
    """
