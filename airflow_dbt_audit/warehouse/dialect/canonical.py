r"""The canonical form is the one text that says what a value means, in every warehouse and session.

Two values are equal exactly if their forms are, and only NULL has NULL for a form. Each dialect writes the form in its
``ValueSql``. A comparison may use the warehouse's own equality or hash where that gives the same answer.

- A boolean is ``true`` or ``false``.
- A number has no exponent and no idle zeros, as in ``-0.5``, or is ``NaN``, ``Infinity`` or ``-Infinity``. A float with
  a fraction stands for its shortest spelling as a double, and a whole one for its exact value.
- Text is itself, without CHAR's padding. An enum is its label, and a UUID is in lower case.
- Binary is ``\x00ff``.
- A date is ``2025-02-03``, ``0044-03-15 (BC)`` or ``infinity``. A time is ``10:00:00.5``, and a timestamp is a date, a
  blank and a time. An instant is the timestamp in UTC, followed by ``+00:00`` if it is finite.
- An interval is its months and its seconds, as in ``P14MT90000.5S``.
- JSON has no blanks, its keys in order, and its numbers as above.
- An array, struct or map is JSON of its members' forms. There, a field's name is in lower case, and a date, timestamp
  or instant is in UTC without the offset, and without the time at midnight.
- A shape, or a value of a type that we do not know, has a form only within one kind of warehouse.

A value's *partner* is the type of the value that it is compared with, and may change the form. Beside a number, a
boolean is ``1`` or ``0``. Dates, timestamps and instants of two kinds meet as timestamps in UTC. Beside a document,
text that holds JSON is that JSON. In any other pair of two kinds, each value is the text that its warehouse prints.
"""

from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind

NUMBER_LIKE = NUMBERS | {Kind.BOOLEAN}
#: For these kinds, every warehouse's own equality agrees with the form.
PLAIN_KINDS = NUMBER_LIKE | MOMENTS | {Kind.TIME, Kind.BINARY, Kind.UUID}
SCALARS = PLAIN_KINDS | {Kind.TEXT, Kind.ENUM, Kind.INTERVAL}
#: These kinds hold other values, and their type says which.
CONTAINERS = frozenset({Kind.ARRAY, Kind.STRUCT, Kind.MAP})
#: These kinds are compared as JSON, and so also with one another.
DOCUMENTS = CONTAINERS | {Kind.JSON}

UTC_SUFFIX = "+00:00"
#: A member that is NULL has this form where JSON's ``null`` could also stand, since the two differ.
SQL_NULL = "NULL"
JSON_STRING = r'"(?:[^"\\]|\\.)*"'
#: This matches each JSON string, and outside strings each blank and each zero that ends a fraction. Keep both groups.
JSON_PADDING = rf"({JSON_STRING})|(\.[0-9]*[1-9])0*|\.0+| "
ZONELESS = ColumnType(Kind.TIMESTAMP, "timestamp")


def are_one_family(a: ColumnType, b: ColumnType) -> bool:
    """Tell whether two types are both numbers, both dates or timestamps, or of one kind."""
    return a.kind is b.kind or {a.kind, b.kind} <= NUMBER_LIKE or {a.kind, b.kind} <= MOMENTS
