"""Column types are described in the same way on every warehouse."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    """A kind says what a type means, whatever a warehouse calls it."""

    BOOLEAN = "boolean"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    BINARY = "binary"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    INTERVAL = "interval"
    UUID = "uuid"
    JSON = "json"
    ARRAY = "array"
    STRUCT = "struct"
    MAP = "map"
    ENUM = "enum"
    GEOGRAPHY = "geography"
    OTHER = "other"


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
MOMENTS = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})
#: A schema profile sorts types into these categories. The widest type of each is of this kind.
CATEGORY_KINDS = {"varchar": Kind.TEXT, "numeric": Kind.DECIMAL, "date": Kind.DATE, "boolean": Kind.BOOLEAN}


@dataclass(frozen=True)
class ColumnType:
    """A parsed type. Two spellings of one type (``int4`` and ``integer``) are equal."""

    kind: Kind
    #: This is the warehouse's preferred name, in lower case and without parameters.
    name: str
    #: This is the full spelling as it was given, fit for display and for CAST.
    sql: str = field(default="", compare=False)
    #: It counts all digits of a decimal, or the digits after the second of a time. None is unbounded.
    precision: int | None = None
    scale: int | None = None
    #: It counts characters of text or bytes of binary. None is unbounded.
    length: int | None = None
    #: This is the width of an integer or float. None is unbounded.
    bits: int | None = None
    signed: bool = True
    #: In a padded type, trailing blanks mean nothing, as in CHAR(n).
    padded: bool = False
    #: An array holds values of this type.
    element: ColumnType | None = None
    #: These are a struct's fields, or a map's ``key`` and ``value``.
    fields: tuple[tuple[str, ColumnType], ...] = ()
    #: These are the parameters that none of the above describe, such as an enum's labels.
    parameters: tuple[str, ...] = ()
    #: Text is compared by these rules in place of the warehouse's default. They do not make another type.
    collation: str | None = field(default=None, compare=False)
    #: A user's type stands for this, such as ``enum('a', 'b')``, where ``sql`` is only its name.
    definition: str | None = field(default=None, compare=False)
    #: The catalog's list of columns spells it so, where that says less than ``sql``.
    listed_as: str | None = field(default=None, compare=False)

    @property
    def innermost(self) -> ColumnType:
        """Return the type itself, or what its arrays hold."""
        return self.element.innermost if self.element else self
