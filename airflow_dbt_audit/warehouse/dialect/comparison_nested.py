"""The canonical text of arrays, structs and maps, for warehouses whose catalog says what they hold."""

import json
from abc import abstractmethod
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison import CONTAINERS, DOCUMENTS, ComparisonSql

#: Stands for NULL where JSON's ``null`` could also stand, since the two differ.
SQL_NULL = "NULL"
#: The partner of each member of a value that is compared with a JSON document, which has no types for its members.
IN_DOCUMENT = ColumnType(Kind.OTHER, "member of a document")

_NEED_NO_QUOTES = NUMBERS | DOCUMENTS | {Kind.BOOLEAN}
_TIMESTAMP = ColumnType(Kind.TIMESTAMP, "timestamp")


class NestedComparisonSql(ComparisonSql):
    """Spells nested values as compact JSON with sorted keys, each member by the rules of its own type."""

    #: A scalar ``{value}`` as the warehouse writes it in JSON.
    json_string: ClassVar[str]

    @abstractmethod
    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        """One field of a struct."""

    @abstractmethod
    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        """The ``text`` of each ``item``, in order, with commas between and brackets around."""

    def entries(self, mapping: exp.Expr, entry: exp.Identifier, text: exp.Expr) -> exp.Expr:
        """The ``text`` of each ``entry``, sorted, with commas between and braces around."""
        raise NotImplementedError

    def unless_null(self, value: exp.Expr, text: exp.Expr) -> exp.Expr:
        """The text, or NULL if the value itself is NULL."""
        return self.builder.template("CASE WHEN {value} IS NOT NULL THEN {text} END", value=value, text=text)

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        value, of = self.readable(value, of)
        return NestedText(self).of(value, of, of) if of.kind in CONTAINERS else super().text(value, of)

    def paired_text(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        if of.kind in CONTAINERS:
            return NestedText(self).of(value, of, partner)
        return super().paired_text(value, of, partner)


class NestedText:
    """Builds the text of one nested value. Each member is spelt as it meets the partner's member in its place."""

    def __init__(self, sql: NestedComparisonSql) -> None:
        self._sql = sql

    def of(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        """The text of an array, struct or map."""
        spell = {Kind.ARRAY: self._array, Kind.STRUCT: self._struct, Kind.MAP: self._map}[of.kind]
        text = self._sql.unless_null(value, spell(value, of, partner))
        return text if partner.kind is of.kind or partner is IN_DOCUMENT else self._as_document(text)

    def _as_document(self, text: exp.Expr) -> exp.Expr:
        """Keys are to come in the order that the warehouse gives them in JSON."""
        return self._sql.as_json_if_valid(text)

    def _array(self, array: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        assert of.element
        item, theirs = exp.to_identifier(f"item{_depth(of)}"), _member_type(partner, "")
        # A Postgres array's type does not say how many dimensions it has.
        while theirs.element and not (of.element.element or of.element.kind is Kind.JSON):
            theirs = theirs.element
        return self._sql.items(array, item, self._member(exp.column(item), of.element, theirs))

    def _struct(self, struct: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        labels = [name or f"f{place}" for place, (name, _) in enumerate(of.fields, 1)]
        # A field's name is the same in any letter case, unlike a key in JSON.
        if partner.kind is Kind.STRUCT and len({label.lower() for label in labels}) == len(labels):
            labels = [label.lower() for label in labels]
        parts: list[exp.Expr | str] = []
        for label, place in sorted((label, place) for place, label in enumerate(labels)):
            name, member = of.fields[place]
            text = self._member(self._sql.field(struct, name, place), member, _member_type(partner, label))
            parts += [",", f"{json.dumps(label, ensure_ascii=False)}:", text]
        return self._sql.concat(["{", *parts[1:], "}"])

    def _map(self, mapping: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        entry = exp.to_identifier(f"entry{_depth(of)}")
        key, item = (self._sql.field(exp.column(entry), name, 0) for name, _ in of.fields)
        (_, key_type), (_, item_type) = of.fields
        label = self._member(key, key_type, key_type)
        if key_type.kind in _NEED_NO_QUOTES:
            label = self._quoted(label)
        text = self._sql.concat([label, ":", self._member(item, item_type, _member_type(partner, ""))])
        return self._sql.entries(mapping, entry, text)

    def _member(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        value, of = self._sql.readable(value, of)
        partner = self._sql.readable(exp.null(), partner)[1]
        text = self.of(value, of, partner) if of.kind in CONTAINERS else self._scalar(value, of, partner)
        null = SQL_NULL if Kind.JSON in (of.kind, partner.kind) else "null"
        return exp.Coalesce(this=text, expressions=[self._sql.builder.literal(null)])

    def _scalar(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        sql = self._sql
        if of.kind in NUMBERS or (of.kind is Kind.BOOLEAN and partner.kind in NUMBERS):
            return sql.number_text(value, of)
        if of.kind is Kind.TEXT and partner.kind is Kind.JSON:
            return sql.as_json_if_valid(sql.text(value, of), otherwise=self._quoted(sql.text(value, of)))
        if of.kind in _NEED_NO_QUOTES:
            return sql.text(value, of)
        return self._string(value, of, partner)

    def _string(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        """A member for which JSON has no type. A document most likely has it as the warehouse writes it there."""
        if partner is IN_DOCUMENT and of.kind is not Kind.TEXT:
            return self._quoted(value)
        return self._quoted(self._canonical(value, of))

    def _canonical(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind not in MOMENTS:
            return self._sql.text(value, of)
        full = self._sql.text(self._sql.zoneless(value, of), _TIMESTAMP)
        return self._sql.fill("REGEXP_REPLACE({value}, ' 00:00:00$', '')", full)

    def _quoted(self, value: exp.Expr) -> exp.Expr:
        return self._sql.fill(self._sql.json_string, value)


def _member_type(partner: ColumnType, name: str) -> ColumnType:
    """The type of the partner's items, values or field of that name."""
    if partner.kind is Kind.MAP and partner.fields:
        return partner.fields[1][1]
    fields = enumerate(partner.fields, 1)
    named = (member for place, (own, member) in fields if (own or f"f{place}").lower() == name.lower())
    return partner.element or next(named, IN_DOCUMENT)


def _depth(of: ColumnType) -> int:
    members = [of.element] if of.element else [kind for _, kind in of.fields]
    return 1 + max(map(_depth, members), default=0)
