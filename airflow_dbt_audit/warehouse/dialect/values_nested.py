"""This writes the canonical form of arrays, structs and maps, for warehouses whose catalog says what they hold."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import (
    CONTAINERS,
    DOCUMENTS,
    NUMBER_LIKE,
    SQL_NULL,
    ZONELESS,
    are_one_family,
)
from airflow_dbt_audit.warehouse.dialect.values import ValueSql

#: A JSON document has no types for its members, so this is the partner of each member that is compared with one.
_IN_DOCUMENT = ColumnType(Kind.OTHER, "member of a document")
_NEED_NO_QUOTES = NUMBER_LIKE | DOCUMENTS


class NestedValueSql(ValueSql, ABC):
    """A nested value is written as compact JSON with sorted keys, each member by the rules of its own type."""

    #: This gives a scalar as the warehouse writes it in JSON.
    json_string: ClassVar[str]

    @abstractmethod
    def field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        """Select one field of a struct."""

    @abstractmethod
    def items(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        """Write the ``text`` of each ``item``, in order, with commas between and brackets around."""

    def entries(self, mapping: exp.Expr, entry: exp.Identifier, text: exp.Expr) -> exp.Expr:
        """Write the ``text`` of each ``entry``, sorted, with commas between and braces around."""
        raise NotImplementedError

    def unless_null(self, value: exp.Expr, text: exp.Expr) -> exp.Expr:
        """Give the text, or NULL if the value itself is NULL."""
        return self.builder.template("CASE WHEN {value} IS NOT NULL THEN {text} END", value=value, text=text)

    def form(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        if of.kind in CONTAINERS:
            return _NestedWriter(self).write(value, of, partner)
        return super().form(value, of, partner)

    def writes_exactly(self, of: ColumnType, partner: ColumnType) -> bool:
        if of.kind not in (Kind.ARRAY, Kind.STRUCT):
            return super().writes_exactly(of, partner)
        members = [("", of.element)] if of.element else of.fields
        pairs = [(member, _member_type(partner, name)) for name, member in members]
        # Each warehouse has its own way to escape some characters in a JSON string.
        return of.kind is partner.kind and all(
            own.kind not in (Kind.TEXT, Kind.ENUM) and are_one_family(own, other) and self.writes_exactly(own, other)
            for own, other in pairs
        )

    def export(self, value: exp.Expr, of: ColumnType, partner: ColumnType, *, is_same_engine: bool) -> exp.Expr:
        if of.kind in CONTAINERS:
            return _ExportWriter(self, is_same_engine).write(value, of, partner)
        return super().export(value, of, partner, is_same_engine=is_same_engine)


@dataclass
class _NestedWriter:
    """This writes one nested value. Each member's partner is the member in the same position of the other value."""

    _sql: NestedValueSql

    def write(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        write = {Kind.ARRAY: self._array, Kind.STRUCT: self._struct, Kind.MAP: self._map}[of.kind]
        text = self._sql.unless_null(value, write(value, of, partner))
        return text if partner.kind is of.kind or partner is _IN_DOCUMENT else self._as_document(text)

    def _as_document(self, text: exp.Expr) -> exp.Expr:
        """Put the keys in the order that the warehouse gives them in JSON."""
        return self._sql.as_json_if_valid(text)

    def _array(self, array: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        assert of.element
        item, theirs = exp.to_identifier(f"item{_depth(of)}"), _member_type(partner, "")
        # A Postgres array's type does not say how many dimensions it has.
        while theirs.element and not (of.element.element or of.element.kind is Kind.JSON):
            theirs = theirs.element
        return self._sql.items(array, item, self._member(exp.column(item), of.element, theirs))

    def _struct(self, struct: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        labels = [name or f"f{number}" for number, (name, _) in enumerate(of.fields, 1)]
        # A field's name is the same in any letter case, unlike a key in JSON.
        if partner.kind is Kind.STRUCT and len({label.lower() for label in labels}) == len(labels):
            labels = [label.lower() for label in labels]
        parts: list[exp.Expr | str] = []
        for label, position in sorted((label, position) for position, label in enumerate(labels)):
            name, member = of.fields[position]
            text = self._member(self._sql.field(struct, name, position), member, _member_type(partner, label))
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
        value, of = self._sql.compared_part(*self._sql.in_ordinary_type(value, of))
        partner = self._sql.in_ordinary_type(exp.null(), partner)[1]
        text = self.write(value, of, partner) if of.kind in CONTAINERS else self._scalar(value, of, partner)
        null = SQL_NULL if Kind.JSON in (of.kind, partner.kind) else "null"
        return exp.Coalesce(this=text, expressions=[self._sql.builder.literal(null)])

    def _scalar(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        sql = self._sql
        if of.kind in _NEED_NO_QUOTES:
            return sql.form(value, of, partner if partner.kind in NUMBERS else of)
        if of.kind is Kind.TEXT and partner.kind is Kind.JSON:
            return sql.as_json_if_valid(sql.text(value, of), otherwise=self._quoted(sql.text(value, of)))
        return self._quoted(self._string(value, of, partner))

    def _string(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        """Write a member for which JSON has no type. A document most likely has it as the warehouse writes it there."""
        return value if partner is _IN_DOCUMENT and of.kind is not Kind.TEXT else self._unquoted(value, of, partner)

    def _unquoted(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        sql = self._sql
        if of.kind not in MOMENTS:
            return sql.form(value, of, of)
        full = sql.form(sql.zoneless(value, of), ZONELESS, partner if partner.kind is Kind.TEXT else ZONELESS)
        return sql.fill("REGEXP_REPLACE({value}, ' 00:00:00$', '')", full)

    def _quoted(self, value: exp.Expr) -> exp.Expr:
        return self._sql.fill(self._sql.json_string, value)


@dataclass
class _ExportWriter(_NestedWriter):
    """This leaves the order of keys and the members that are JSON to the worker, which does both for any warehouse."""

    _is_same_engine: bool

    def _as_document(self, text: exp.Expr) -> exp.Expr:
        return text

    def _scalar(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        if of.kind is Kind.JSON or (of.kind is Kind.OTHER and partner.kind in CONTAINERS):
            return self._sql.as_json(value, of)
        return super()._scalar(value, of, partner)

    def _string(self, value: exp.Expr, of: ColumnType, partner: ColumnType) -> exp.Expr:
        needs_wkb = of.kind is Kind.GEOGRAPHY and not self._is_same_engine
        return self._sql.fill(self._sql.wkb, value) if needs_wkb else self._unquoted(value, of, partner)


def _member_type(partner: ColumnType, name: str) -> ColumnType:
    """Return the type of the partner's items, of its values, or of its field of that name."""
    if partner.kind is Kind.MAP and partner.fields:
        return partner.fields[1][1]
    fields = enumerate(partner.fields, 1)
    named = (member for number, (own, member) in fields if (own or f"f{number}").lower() == name.lower())
    return partner.element or next(named, _IN_DOCUMENT)


def _depth(of: ColumnType) -> int:
    members = [of.element] if of.element else [kind for _, kind in of.fields]
    return 1 + max(map(_depth, members), default=0)
