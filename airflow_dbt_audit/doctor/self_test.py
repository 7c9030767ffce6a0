"""Compare queries of literal values, with the very code that compares tables, and hold it to the known answers."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.doctor.checks import Finding, run_check
from airflow_dbt_audit.doctor.known_answers import CASES, Case
from airflow_dbt_audit.errors import ConnectionLostError
from airflow_dbt_audit.results.doctor import Check, failure
from airflow_dbt_audit.warehouse.client import Warehouse

_PREFIX = "self-test: "
#: The rows with these keys hold each case's same values, its different ones, and NULL on both sides.
_KEYS = _SAME, _DIFFERENT, _NULL = 1, 2, 3
#: These rows of a key and a number have every status, a NULL key, and a difference within and beyond a tolerance of 1.
_A_ROWS = ((1, 10), (2, 20), (3, 30), (4, 40), (4, 40), (None, 50), (6, 60))
_B_ROWS = ((1, 10), (2, 21), (3, 32), (4, 40), (4, 40), (None, 50), (7, 70))
_PAIRINGS: dict[str, tuple[dict[str, Any], tuple[int, ...]]] = {
    "repeated keys and a tolerance": ({"primary_key": "id", "tolerance": {"v": 1}}, (3, 1, 1, 1, 2)),
    "rows without a key": ({}, (4, 0, 3, 3, 0)),
}


def self_test(warehouse: Warehouse) -> Iterator[Check]:
    """Check each case that the warehouse has the types for, then the checksum, then each way of pairing rows."""
    cases = [case for case in CASES if warehouse.dialect.doctor.has(case.kind)]
    checks = _check_rows(warehouse, cases)
    yield from checks
    passed = [case for case, check in zip(cases, checks, strict=True) if check.status == "ok"]
    yield run_check(f"{_PREFIX}checksum", _check_checksum, warehouse, passed)
    yield from (run_check(_PREFIX + name, _check_pairing, warehouse, *asked) for name, asked in _PAIRINGS.items())


def _check_rows(warehouse: Warehouse, cases: Sequence[Case]) -> list[Check]:
    """Run all cases in one comparison. If the warehouse refuses it, halving finds the cases that are to blame."""
    try:
        result = compare(warehouse, **_queries(warehouse, cases), primary_key="id").to_dict()
    except Exception as error:
        if len(cases) == 1 or isinstance(error, ConnectionLostError):
            return [failure(_PREFIX + case.name, error) for case in cases]
        return _check_rows(warehouse, cases[: len(cases) // 2]) + _check_rows(warehouse, cases[len(cases) // 2 :])
    changes = {
        (key, column.lower()): (change["a"], change["b"])
        for sample in result["samples"]["modified"]
        for key in sample["key"].values()
        for column, change in sample["changes"].items()
    }
    return [Check(_PREFIX + case.name, *_check_case(case, f"v{at}", changes)) for at, case in enumerate(cases)]


def _check_case(case: Case, column: str, changes: dict[tuple[int, str], tuple]) -> Finding:
    same, different, null = (changes.get((key, column)) for key in _KEYS)
    if different is None:
        return "failed", f"{_quoted(case.different)} were taken for equal. Do not trust an equal of this type."
    if null is not None:
        return "failed", "NULL was taken to differ from NULL."
    if same is not None:
        fault = f"{_quoted(case.same)} were taken to differ."
    elif case.shown and different != case.shown:
        fault = f"{_quoted(case.shown)} were shown as {_quoted(different)}."
    else:
        return "ok", "Equal values are equal, and near ones differ."
    return ("warning", f"{fault} {case.otherwise}") if case.otherwise else ("failed", fault)


def _check_checksum(warehouse: Warehouse, cases: Sequence[Case]) -> Finding:
    if not cases:
        return "skipped", "No type passed by rows."
    sides = [_queries(warehouse, cases, keys) for keys in ((_SAME, _NULL), (_DIFFERENT,))]
    verdicts = [compare(warehouse, **queries, depth="checksum").equal for queries in sides]
    detail = f"equal is {verdicts[0]} for the values that agree, and {verdicts[1]} for those that differ."
    return "ok" if verdicts == [True, False] else "failed", detail


def _check_pairing(warehouse: Warehouse, arguments: dict[str, Any], expected: tuple[int, ...]) -> Finding:
    cast, literal = warehouse.dialect.cast, warehouse.dialect.literal
    a, b = (
        _query(warehouse, [{"id": cast(literal(key), Kind.INTEGER), "v": literal(value)} for key, value in rows])
        for rows in (_A_ROWS, _B_ROWS)
    )
    counts = compare(warehouse, a_query=a, b_query=b, **arguments).to_dict()["rows"]
    detail = ", ".join(f"{count} {status}" for status, count in counts.items())
    if tuple(counts.values()) == expected:
        return "ok", f"{detail}."
    return "failed", f"{detail}, in place of {', '.join(map(str, expected))}."


def _queries(warehouse: Warehouse, cases: Sequence[Case], keys: Sequence[int] = _KEYS) -> dict[str, Any]:
    return {
        f"{letter}_query": _query(warehouse, [_row(warehouse, cases, side, key) for key in keys])
        for side, letter in enumerate("ab")
    }


def _row(warehouse: Warehouse, cases: Sequence[Case], side: int, key: int) -> dict[str, exp.Expr]:
    row = {"id": warehouse.dialect.literal(key)}
    for number, case in enumerate(cases):
        text = {_SAME: case.same[side], _DIFFERENT: case.different[side], _NULL: None}[key]
        row[f"v{number}"] = _value(warehouse, (case.kind, case.b_kind or case.kind)[side], text)
    return row


def _value(warehouse: Warehouse, kind: Kind, text: str | None) -> exp.Expr:
    dialect = warehouse.dialect
    if template := dialect.doctor.literals.get(kind):
        return dialect.template(template, value=dialect.cast(dialect.literal(text), Kind.TEXT))
    if text is None:
        return dialect.cast(exp.null(), kind)
    return dialect.values.constant(text, dialect.parse_type(dialect.type_names[kind]))


def _query(warehouse: Warehouse, rows: Sequence[dict[str, exp.Expr]]) -> str:
    selects = [exp.Select(expressions=[value.as_(name) for name, value in row.items()]) for row in rows]
    return " UNION ALL ".join(map(warehouse.dialect.render, selects))


def _quoted(pair: Sequence[object]) -> str:
    return " and ".join("NULL" if value is None else repr(value) for value in pair)
