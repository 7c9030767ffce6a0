"""`expect` lets the intended differences pass, and no other."""

import random
from collections import Counter

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import Tables

COLUMNS = "id int, currency text, amount int, note text"
A = [(1, "JPY", 1, "x"), (2, "USD", 2, "x"), (3, None, 3, "x"), (4, "JPY", 4, "x")]
YEN = "currency = 'JPY'"


def changed(*rows, without=()):
    ids = {*(row[0] for row in rows), *without}
    return [*(row for row in A if row[0] not in ids), *rows]


@pytest.mark.parametrize("key", ["id", None])
def test_expected_differences_pass_but_the_sides_are_not_equal(warehouse, key):
    tables = Tables(warehouse, COLUMNS, A, changed((1, "JPY", 100, "x")))

    for expect in ({"columns": "amount"}, {"where": YEN}, {"columns": ["amount"], "where": YEN}):
        result = tables.result(primary_key=key, expect=expect)
        assert (result.equal, result.passed, result.expected.covers_all) == (False, True, True)
        assert any("may differ" in waiver.detail for waiver in result.waivers)
    for expect in ({"columns": "note"}, {"columns": "amount", "where": "currency <> 'JPY'"}):
        assert not tables.result(primary_key=key, expect=expect).passed


def test_repeated_keys_may_differ_only_as_expected(warehouse):
    tables = Tables(warehouse, COLUMNS, [*A, A[0]], changed((1, "JPY", 7, "x"), (1, "JPY", 8, "x")))

    assert tables.result(expect={"columns": "amount", "where": YEN}).passed
    assert tables.result(expect={"columns": "note"}).expected.unexpected_rows == 2


@pytest.mark.parametrize(
    ("b", "expect", "passes"),
    [
        (changed((2, "JPY", 2, "x")), {"where": YEN}, False),
        (changed((1, "USD", 1, "x")), {"where": YEN}, True),
        (changed((3, None, 9, "x")), {"where": "currency <> 'USD'"}, False),
        (changed((9, "JPY", 9, "x"), without=[1]), {"where": YEN}, True),
        (changed((9, "JPY", 9, "x")), {"columns": "amount", "where": YEN}, False),
        (changed(without=[1]), {"columns": ["id", "currency", "amount", "note"]}, False),
        (changed((1, "JPY", 9, "y")), {"columns": "amount"}, False),
        (changed((1, "JPY", 1, "x"), (1, "JPY", 1, "x")), {"columns": "amount"}, False),
        (changed((1, "JPY", 9, "x")), {"columns": [], "where": YEN}, False),
    ],
)
def test_what_is_covered(duckdb_warehouse, b, expect, passes):
    assert Tables(duckdb_warehouse, COLUMNS, A, b).result(expect=expect).passed is passes


def unexpected(a, b, columns, has_where, has_key):
    """Count the unexpected differences in plain Python."""

    def may_differ(row):
        return not has_where or row[1] == "JPY"

    def surplus(own, others):
        rows = (Counter(own) - Counter(others)).elements()
        kept = (row for row in rows if columns or not may_differ(row))
        return Counter(
            (may_differ(row), *(None if at in columns and may_differ(row) else x for at, x in enumerate(row)))
            for row in kept
        )

    def both_ways(a, b):
        return (surplus(a, b) - surplus(b, a)).total(), (surplus(b, a) - surplus(a, b)).total()

    if not has_key:
        return sum(both_ways(a, b))
    total = 0
    for key in {row[0] for row in a + b}:
        own, other = ([row for row in side if row[0] == key] for side in (a, b))
        if len(own) == len(other) == 1:
            differing = {at for at in range(4) if own[0][at] != other[0][at]}
            total += bool(differing) and not (may_differ(own[0]) and (not columns or differing <= columns))
        else:
            total += max(both_ways(own, other))
    return total


@pytest.mark.warehouses("duckdb", "postgres")
@pytest.mark.parametrize("seed", range(4))
def test_the_count_of_unexpected_differences_agrees_with_python(warehouse, seed):
    draw = random.Random(seed)

    def rows():
        ids = draw.choices([None, *range(25)], k=30) if seed % 2 else draw.sample(range(35), 30)
        return [(id, draw.choice(["JPY", "JPY", "USD", None]), draw.randrange(3), draw.choice("xxy")) for id in ids]

    a, b = rows(), rows()
    tables, b_hook = Tables(warehouse, COLUMNS, a, b), get_audit_hook(warehouse.add_connection()) if seed > 1 else None
    for columns, where in (({2}, None), (set(), YEN), ({1, 2}, YEN)):
        expect = {"columns": [("currency", "amount")[at - 1] for at in columns] or None, "where": where}
        for key in ("id", None):
            found = tables.result(primary_key=key, expect=expect, b_hook=b_hook, explain=False).expected
            assert found.unexpected_modified + found.unexpected_rows == unexpected(a, b, columns, where, key)


def test_a_dropped_column_is_expected_only_by_name_and_in_all_rows(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, [row[:3] for row in A], "id int, currency text, amount int")

    result = tables.result(expect={"columns": "NOTE"})
    assert (result.equal, result.passed) == (False, True)
    for expect in ({"where": "TRUE"}, {"columns": "note", "where": YEN}, {"columns": "amount"}):
        result = tables.result(expect=expect)
        assert (result.passed, result.expected.unexpected_columns) == (False, ("note",))


def test_only_unexpected_differences_count_against_the_allowed_share(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, changed((1, "JPY", 9, "x"), (2, "USD", 9, "y")))

    result = tables.result(expect={"columns": "amount"}, max_difference_percent=25)

    assert (result.passed, result.difference_percent, result.expected.rows) == (True, 25, 1)
    assert result.expected.unexpected_columns == ("note",)


def test_an_optional_column_that_no_side_has_expects_nothing(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, changed((1, "JPY", 9, "x")))

    result = tables.result(expect={"columns": "tax", "where": YEN}, optional_columns="tax")

    assert (result.passed, result.expected) == (False, None)


def test_the_condition_may_read_a_column_that_is_left_out_or_masked(duckdb_warehouse):
    tables = Tables(duckdb_warehouse, COLUMNS, A, changed((1, "JPY", 9, "x")))

    result = tables.result(expect={"where": YEN}, exclude_columns="currency", mask_columns="currency")

    assert result.passed
    assert "JPY" not in str(result.to_dict())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"expect": {"column": "amount"}}, "takes columns and where.*Nearest: columns"),
        ({"expect": ["amount"]}, "must be a dictionary"),
        ({"expect": {"columns": "amonut"}}, "no such column.*Nearest: amount"),
        ({"expect": {"where": "amount"}}, "must be a condition"),
        ({"expect": {"where": "nope = 1"}}, "cannot be applied"),
        ({"expect": {"where": " "}}, "must be text that is not empty"),
        ({"expect": {"columns": "amount"}, "depth": "checksum"}, 'needs depth="rows"'),
    ],
)
def test_a_wrong_expectation_is_refused(duckdb_warehouse, arguments, message):
    with pytest.raises(InputError, match=message):
        Tables(duckdb_warehouse, COLUMNS, A, A).result(**arguments)
