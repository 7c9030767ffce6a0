"""Read a type's spelling into a :class:`ColumnType`, given one warehouse's table of type names."""

import re
from collections.abc import Mapping
from dataclasses import replace

from airflow_dbt_audit.core.types import ColumnType, Kind

_TIMES = frozenset({Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})
_QUOTED = r"""(?:"(?:[^"]|"")*"|`[^`]*`|'(?:[^']|'')*')"""


class TypeParser:
    """A parser reads the spellings of one warehouse.

    :param known: each type with its default parameters, and its synonyms separated by commas.
    """

    def __init__(self, known: Mapping[ColumnType, str]) -> None:
        self.by_name = {
            name.strip(): column_type
            for column_type, synonyms in known.items()
            for name in (column_type.name, *filter(None, synonyms.split(",")))
        }
        # A catalog has many columns and few distinct types.
        self._parsed: dict[str, ColumnType] = {}

    def __call__(self, spelling: str, collation: str | None = None) -> ColumnType:
        if collation:
            return replace(self(spelling), collation=collation)
        if spelling not in self._parsed:
            sql = spelling.strip()
            self._parsed[spelling] = replace(self._nested(sql) or self._scalar(sql), sql=sql)
        return self._parsed[spelling]

    def _nested(self, sql: str) -> ColumnType | None:
        if suffixed := re.fullmatch(r"(.+)\[(\d*)\]", sql, re.DOTALL):
            length = int(suffixed[2]) if suffixed[2] else None
            return ColumnType(Kind.ARRAY, "array", element=self(suffixed[1]), length=length)
        wrapped = re.fullmatch(r"(array|struct|object|map)\s*[<(](.*)[>)]", sql, re.IGNORECASE | re.DOTALL)
        if not wrapped:
            return None
        kind, members = Kind(wrapped[1].lower().replace("object", "struct")), _split(wrapped[2])
        if kind is Kind.STRUCT:
            return ColumnType(kind, "struct", fields=tuple(map(self._field, members)))
        if kind is Kind.ARRAY and len(members) == 1:
            return ColumnType(kind, "array", element=self(members[0]))
        if kind is Kind.MAP and len(members) == 2:
            return ColumnType(kind, "map", fields=tuple(zip(("key", "value"), map(self, members), strict=True)))
        return None

    def _field(self, member: str) -> tuple[str, ColumnType]:
        member = re.sub(r"\s+NOT NULL$", "", member, flags=re.IGNORECASE)
        named = re.fullmatch(rf"({_QUOTED}|[^\s<(]+)\s+(.+)", member, re.DOTALL)
        if not named:
            return "", self(member)
        name = named[1][1:-1].replace('""', '"') if named[1][0] in '"`' else named[1]
        return name, self(named[2])

    def _scalar(self, sql: str) -> ColumnType:
        if collated := re.fullmatch(rf"(.+?)\s+COLLATE\s+({_QUOTED}|[\w.]+)", sql, re.IGNORECASE | re.DOTALL):
            return self(collated[1], collated[2].strip("'\"`"))
        bracketed = re.fullmatch(r"([^(]*)\((.*)\)(.*)", sql, re.DOTALL)
        words, parameters = (f"{bracketed[1]} {bracketed[3]}", _split(bracketed[2])) if bracketed else (sql, [])
        name = " ".join(words.lower().split())
        return _with_parameters(self.by_name.get(name, ColumnType(Kind.OTHER, name)), parameters)


def _with_parameters(plain: ColumnType, parameters: list[str]) -> ColumnType:
    if parameters and all(re.fullmatch(r"-?\d+", parameter) for parameter in parameters):
        first, second = [*map(int, parameters), 0][:2]
        if plain.kind is Kind.DECIMAL:
            return replace(plain, precision=first, scale=second)
        if plain.kind in _TIMES:
            return replace(plain, precision=first)
        if plain.kind in (Kind.TEXT, Kind.BINARY):
            return replace(plain, length=first)
    return replace(plain, parameters=tuple(parameters))


def _split(members: str) -> list[str]:
    """Split at the commas that are outside all brackets and quotes."""
    pieces, depth = [""], 0
    for token in re.findall(rf"{_QUOTED}|.", members, re.DOTALL):
        depth += (token in ("(", "<")) - (token in (")", ">"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]
