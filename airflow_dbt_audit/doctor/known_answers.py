"""These are pairs of literal values, with what a comparison must say of them."""

from typing import NamedTuple

from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.results.compare_findings import Value

_UUID = "123e4567-e89b-12d3-a456-42661417400"


class Case(NamedTuple):
    """A case is one column of the self-test."""

    name: str
    kind: Kind
    #: These are two spellings of one value, and two values that are as near as can be without being one.
    same: tuple[str, str]
    different: tuple[str, str | None]
    #: A sample shows the different values so, where every warehouse must show them alike.
    shown: tuple[Value, Value] | None = None
    #: This is B's kind, where it is not A's.
    b_kind: Kind | None = None
    #: Where vendors promise nothing, it only warns if ``same`` differs or ``shown`` is not met. This says what follows.
    otherwise: str | None = None


def _plain(name: str, kind: Kind, same: tuple[str, str], different: tuple[str, str]) -> Case:
    """Make a case whose different values are shown as they are written."""
    return Case(name, kind, same, different, different)


CASES = (
    Case("boolean", Kind.BOOLEAN, ("true", "true"), ("true", "false"), (True, False)),
    Case("integer", Kind.INTEGER, ("-7", "-7"), (str(2**53 + 1), str(2**53)), (2**53 + 1, 2**53)),
    _plain("decimal", Kind.DECIMAL, ("4.50", "4.5"), ("12345678901234567890.000000001", "12345678901234567890")),
    Case("float", Kind.FLOAT, ("0.0", "-0.0"), ("1.5", "1.5000000000000002")),
    Case("NaN and infinity", Kind.FLOAT, ("NaN", "NaN"), ("NaN", "inf"), ("NaN", "Infinity")),
    _plain("text", Kind.TEXT, ("it's \\ é 😀", "it's \\ é 😀"), ("it's \\ é 😀", "IT'S \\ é 😀")),
    _plain("trailing blanks", Kind.TEXT, (" ", " "), ("a", "a ")),
    Case("empty text against NULL", Kind.TEXT, ("", ""), ("", None), ("", None)),
    Case("binary", Kind.BINARY, ("00ff", "00FF"), ("00ff", "ff"), ("\\x00ff", "\\xff")),
    _plain("date", Kind.DATE, ("2024-02-29", "2024-02-29"), ("2025-02-03", "2025-03-02")),
    _plain("time", Kind.TIME, ("10:00:00.5", "10:00:00.500"), ("23:59:59.999999", "23:59:59.999998")),
    _plain(
        "timestamp",
        Kind.TIMESTAMP,
        ("2025-02-03 10:00:00.5", "2025-02-03 10:00:00.500"),
        ("2025-02-03 10:00:00.000001", "2025-02-03 10:00:00"),
    ),
    Case(
        "timestamp with a zone",
        Kind.TIMESTAMPTZ,
        ("2025-02-03 10:00:00+00:00", "2025-02-03 12:00:00+02:00"),
        ("2025-02-03 10:00:00+00:00", "2025-02-03 10:00:00+02:00"),
        ("2025-02-03 10:00:00+00:00", "2025-02-03 08:00:00+00:00"),
    ),
    Case("interval", Kind.INTERVAL, ("24", "24"), ("24", "25")),
    _plain("UUID", Kind.UUID, (f"{_UUID}0", f"{_UUID}0".upper()), (f"{_UUID}0", f"{_UUID}1")),
    Case("JSON", Kind.JSON, ('{"a": [1, "x"]}', '{"a":[1,"x"]}'), ('{"a": [1, 2]}', '{"a": [2, 1]}')),
    Case("array", Kind.ARRAY, ("2", "2"), ("2", "3")),
    Case("struct", Kind.STRUCT, ("2", "2"), ("2", "3")),
    Case("integer against float", Kind.INTEGER, ("7", "7.0"), (str(2**53 + 1), str(2**53)), b_kind=Kind.FLOAT),
    Case("decimal against float", Kind.DECIMAL, ("0.1", "0.1"), ("0.3", "0.30000000000000004"), b_kind=Kind.FLOAT),
    Case(
        "date against timestamp",
        Kind.DATE,
        ("2025-02-03", "2025-02-03 00:00:00"),
        ("2025-02-03", "2025-02-03 00:00:00.000001"),
        b_kind=Kind.TIMESTAMP,
    ),
    Case("integer against text", Kind.INTEGER, ("7", "7"), ("7", "07"), (7, "07"), b_kind=Kind.TEXT),
    Case(
        "JSON key order",
        Kind.JSON,
        ('{"a": 1, "b": {"c": 2, "d": 3}}', '{"b": {"d": 3, "c": 2}, "a": 1}'),
        ('{"a": 1, "b": 2}', '{"b": 1, "a": 2}'),
        otherwise="Documents that differ only in the order of their keys will count as modified.",
    ),
    Case(
        "the text of a float",
        Kind.FLOAT,
        ("1e22", "10000000000000000000000"),
        ("0.30000000000000004", "1234567.8901234567"),
        (0.30000000000000004, 1234567.8901234567),
        otherwise="Samples will show floats rounded, and a float may differ from the same number in another type.",
    ),
)
