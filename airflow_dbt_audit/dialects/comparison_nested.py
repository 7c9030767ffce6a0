"""The canonical text of arrays and structs, for warehouses whose catalog says what they hold."""

import json
from abc import abstractmethod
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.dialects.comparison import ComparisonSql

_NEED_NO_QUOTES = NUMBERS | {Kind.BOOLEAN, Kind.JSON, Kind.ARRAY, Kind.STRUCT, Kind.MAP}
_TIMESTAMP = ColumnType(Kind.TIMESTAMP, "timestamp")


class NestedComparisonSql(ComparisonSql):
    """Spells nested values as compact JSON with sorted keys, each member by the rules of its own type."""

    #: A text ``{value}`` as a JSON string.
    json_string: ClassVar[str]

    @abstractmethod
    def _field(self, struct: exp.Expr, name: str, position: int) -> exp.Expr:
        """One field of a struct."""

    @abstractmethod
    def _joined(self, array: exp.Expr, item: exp.Identifier, text: exp.Expr) -> exp.Expr:
        """The ``text`` of each ``item``, in order and with commas between."""

    def text(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        parts: list[exp.Expr | str]
        if of.element is not None:
            item = exp.to_identifier(f"item{_depth(of)}")
            parts = ["[", self._joined(value, item, self._member(exp.column(item), of.element)), "]"]
        elif of.kind is Kind.STRUCT:
            parts = ["{", *self._fields(value, of)[1:], "}"]
        else:
            return super().text(value, of)
        return self._unless_null(value, self.concat(parts))

    def _fields(self, struct: exp.Expr, of: ColumnType) -> list[exp.Expr | str]:
        parts: list[exp.Expr | str] = []
        # These warehouses ignore the letter case of a field's name.
        for position, (name, kind) in sorted(enumerate(of.fields), key=lambda field: field[1][0].lower()):
            label = json.dumps(name.lower(), ensure_ascii=False)
            parts += [",", f"{label}:", self._member(self._field(struct, name, position), kind)]
        return parts

    def _member(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind in MOMENTS:
            full = self.text(self.zoneless(value, of), _TIMESTAMP)
            text = self.fill("REGEXP_REPLACE({value}, ' 00:00:00$', '')", full)
        else:
            text = self.text(self.builder.cast(value, Kind.FLOAT) if of.kind is Kind.FLOAT else value, of)
        spelt = text if of.kind in _NEED_NO_QUOTES else self.fill(self.json_string, text)
        return self.fill("COALESCE({value}, 'null')", spelt)

    def _unless_null(self, value: exp.Expr, text: exp.Expr) -> exp.Expr:
        return self.builder.template("CASE WHEN {value} IS NOT NULL THEN {text} END", value=value, text=text)


def _depth(of: ColumnType) -> int:
    members = [of.element] if of.element else [kind for _, kind in of.fields]
    return 1 + max(map(_depth, members), default=0)
