"""Every warehouse finds each pattern and each sort of segment, and counts them exactly."""

import math
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from tests.compare.comparing import ENGINES, Tables, conflicts
from tests.compare.explain.explained import check_segments, explained, texts

CURRENCIES = ("USD", "EUR", "JPY", "it's")
START = datetime(2024, 1, 1, 7, 31, 12)


def made(warehouse, columns, make, change, rows=60, **options):
    """Tables whose rows are `make(id)` in A, and `change(*row)` in B."""
    a = [(id, *make(id)) for id in range(1, rows + 1)]
    return Tables(warehouse, f"id int, {columns}", a, [(row[0], *change(*row)) for row in a], **options)


def price(id):
    return Decimal(id * 7919 % 100_000 + 100) / 100


def test_a_factor_is_traced_to_its_currency_and_the_noise_is_left_unexplained(warehouse):
    def change(id, currency, amount):
        return currency, amount * 100 if currency == "JPY" else amount + Decimal(id + 3) / 100 * (id % 20 == 0)

    tables = made(warehouse, "currency text, amount decimal(12, 2)", lambda id: (CURRENCIES[id % 4], price(id)), change)
    result = tables.result()

    assert texts(result) == [
        "amount is 100 times larger in 15 rows, exactly those where currency = 'jpy'.",
        "amount has unexplained differences in 3 rows.",
    ]
    first = result.to_dict()["explanations"][0]
    assert set(first) == {"status", "column_name", "pattern", "value", "rows", "segment", "text"}
    assert (first["status"], first["pattern"], first["value"]) == ("modified", "factor", 100)
    assert result.explanations[0].headline.lower() == "amount is 100 times larger in 15 rows, set apart by currency."
    check_segments(tables, result)


def test_numbers(warehouse):
    def make(id):
        return id * 37, price(id), price(id), price(id), float(price(id)) / 7, float(price(id)) / 7, id * 137

    def change(id, moved, rounded, cut, taxed, shifted, short, cents):
        tax = (taxed * Decimal("1.19")).quantize(Decimal("0.01"))
        return moved - 3, round(rounded, 1), cut // 1, tax, shifted + 0.1, round(short, 2), cents // 100

    money = "decimal(12, 2)"
    columns = f"moved int, rounded {money}, cut {money}, taxed {money}, shifted double, short double, cents int"
    result = made(warehouse, columns, make, change).result()

    assert {column: found[:2] for column, (found,) in explained(result).items()} == {
        "moved": ("offset", -3),
        "rounded": ("rounded", 1),
        "cut": ("truncated", 0),
        "taxed": ("factor", 1.19),
        "shifted": ("offset", 0.1),
        "short": ("rounded", 2),
        "cents": ("factor", 0.01),
    }


def test_numbers_that_a_wrong_pattern_also_fits(warehouse):
    def make(id):
        return price(id) - 500, float(price(id)) / 7, id * 3 + Decimal("0.5"), id + Decimal("0.25"), id % 5, id * 17

    def change(id, down, up, halves, near_id, capped, cents):
        return math.floor(down), float(math.ceil(up)), int(halves), round(near_id), min(capped, 2), cents // 100

    money = "decimal(12, 2)"
    columns = f"down {money}, up double, halves {money}, near_id {money}, capped int, cents int"
    result = made(warehouse, columns, make, change).result()

    assert {column: found[0] for column, (found,) in explained(result).items()} == {
        "down": "truncated",
        "up": "rounded",
        "halves": "truncated",
        "near_id": "rounded",
        "capped": "mapping",
        "cents": "factor",
    }
    assert "up is rounded up to a whole number in all 60 rows." in texts(result)


def test_zero_among_other_random_values_is_no_factor(duckdb_warehouse):
    draw = random.Random(1)
    tables = made(duckdb_warehouse, "n int", lambda _: (draw.randint(9, 999),), lambda *_: (draw.randrange(6),), 200)

    assert explained(tables.result()) == {"n": [("unexplained", None, 200)]}


def test_times(warehouse):
    def make(id):
        moment = START + timedelta(days=6 * id, seconds=4567 * id)
        return moment, moment, moment, moment, moment.date(), moment.replace(tzinfo=UTC)

    def change(id, shifted, zoned, hourly, monthly, day, instant):
        local = zoned.replace(tzinfo=UTC).astimezone(ZoneInfo("America/Chicago")).replace(tzinfo=None)
        hour, month = hourly.replace(minute=0, second=0), datetime(monthly.year, monthly.month, 1)
        return shifted + timedelta(hours=5.5), local, hour, month, day - timedelta(1), instant + timedelta(seconds=1)

    columns = "shifted timestamp, zoned timestamp, hourly timestamp, monthly timestamp, due date, instant timestamptz"
    result = made(warehouse, columns, make, change).result()

    assert {column: found[:2] for column, (found,) in explained(result).items()} == {
        "shifted": ("time_shift", 19_800),
        "zoned": ("time_shift", "America/Chicago"),
        "hourly": ("truncated", "hour"),
        "monthly": ("truncated", "month"),
        "due": ("time_shift", -86_400),
        "instant": ("time_shift", 1),
    }
    assert "shifted is 5.5 hours later in all 60 rows." in texts(result)


def test_texts_nulls_mappings_and_swaps(warehouse):
    def make(id):
        given = None if id % 10 == 0 else f"given {id}"
        return (
            f"Émile {id} of Somewhere",
            ("new", "paid", "lost")[id % 3],
            given,
            f"family {id}",
            id if id % 2 else None,
        )

    def change(id, name, state, given, family, size):
        name = [name.upper(), f" {name}\t", name[:12], None, f"other {id}", name][id % 6]
        return name, {"new": "open", "paid": "new"}.get(state, state), family, given, size or 0

    tables = made(warehouse, "name text, state text, given text, family text, size int", make, change)
    result = tables.result()

    found = explained(result)
    assert sorted(found["name"]) == [
        ("became_null", None, 10),
        ("case", None, 10),
        ("truncated", 12, 10),
        ("unexplained", None, 10),
        ("whitespace", None, 10),
    ]
    [(pattern, pairs, rows)] = found["state"]
    assert (pattern, rows) == ("mapping", 40)
    assert {(each["a"], each["b"], each["rows"]) for each in pairs} == {("new", "open", 20), ("paid", "new", 20)}
    assert [(pattern, other.lower(), rows) for pattern, other, rows in found["given"] + found["family"]] == [
        ("swapped", "family", 60),
        ("swapped", "given", 60),
    ]
    assert found["size"] == [("was_null", 0, 30)]
    check_segments(tables, result)


def test_paths_inside_json(warehouse):
    def change(id, payload):
        meta = {"synced.at": id + (id % 2), "source": None if id % 3 else "api"}
        return ({"meta": meta, "tags": [1]} | ({"new": None} if id <= 4 else {}) | ({"old": 1} if id > 2 else {}),)

    def make(id):
        return ({"meta": {"synced.at": id, "source": None}, "tags": [1], "old": 1},)

    [(pattern, paths, rows)] = explained(made(warehouse, "payload json", make, change, rows=12).result())["payload"]

    assert (pattern, rows) == ("json_paths", 10)
    assert {(each["path"].lower(), each["change"]): each["rows"] for each in paths} == {
        ('payload.meta."synced.at"', "changed"): 6,
        ("payload.meta.source", "changed"): 4,
        ("payload.new", "added"): 4,
        ("payload.old", "removed"): 2,
    }


@pytest.mark.warehouses("duckdb", "bigquery")
def test_paths_inside_structs(warehouse):
    columns = "address struct(city text, zip int)"
    tables = made(
        warehouse, columns, lambda id: ({"city": "x", "zip": id},), lambda id, a: (a | {"city": "y"},), rows=3
    )

    paths = ({"path": "address.city", "change": "changed", "rows": 3},)
    assert explained(tables.result()) == {"address": [("json_paths", paths, 3)]}


@pytest.mark.parametrize("key", ["id", None])
def test_added_and_removed_rows_get_a_range_or_a_null(warehouse, key):
    def row(id):
        return id * 37 % 101, START + timedelta(hours=id), None if id % 5 == 0 and id < 60 else id % 7

    rows = [row(id) for id in range(80)]
    kept = [each for each in rows if each[2] is not None]
    tables = Tables(warehouse, 'id int, seen timestamp, "order" int', rows[:60], kept)
    result = tables.result(primary_key=key)

    assert texts(result) == [
        "20 rows are only in b, exactly those where seen >= '2024-01-03 19:31:12'.",
        "12 rows are missing from b, exactly those where order is null.",
    ]
    check_segments(tables, result)


def test_repeated_keys_are_counted_as_keys_beside_the_other_segments(warehouse):
    a = [(id, CURRENCIES[id % 4], id * id) for id in range(80)]
    b = [(id, currency, n + 5 * (currency == "EUR")) for id, currency, n in a]
    tables = Tables(
        warehouse, "id int, currency text, n int", [*a, a[3]], b + 2 * [row for row in b if row[1] == "it's"]
    )

    assert sorted(texts(tables.result())) == [
        "20 keys repeat, exactly those where currency = 'it''s'.",
        "n is higher by 5 in 20 rows, exactly those where currency = 'eur'.",
    ]


def test_across_connections_a_segment_is_in_the_sql_and_the_names_of_its_own_side(warehouse, open_sandbox):
    other = open_sandbox("duckdb")
    rows = [(id, START.date() + timedelta(id * 13 % 60), price(id)) for id in range(60)]
    changed = [(id, day, amount * (100 if day.month == 2 else 1)) for id, day, amount in rows]
    added = [(100 + id * id, None, price(id)) for id in range(-9, 0)] + [(-id, None, 1) for id in range(1, 9)]
    tables = Tables(warehouse, "id int, due date, amount decimal(12, 2)", rows, [])
    tables.b = other.create_table("new", 'id int, "Due Day" date, amount decimal(14, 3)', changed + added)
    result = tables.result(b_hook=other.hook, column_map={"due": "Due Day"})

    assert texts(result) == [
        "amount is 100 times larger in 29 rows, exactly those where due >= '2024-02-01'.",
        "17 rows are only in b, exactly those where due day is null.",
    ]
    check_segments(tables, result, other)


@pytest.mark.warehouses(*ENGINES)
def test_counts_and_bounds_are_exact_far_beyond_the_sample(warehouse):
    a = "SELECT id, id * 7919 % 30011 AS weight, id % 3 AS kind, id * 3 AS n FROM GENERATE_SERIES(1, 30010) AS ids (id)"
    changed = "CASE WHEN id = 77 THEN NULL WHEN weight BETWEEN 1234 AND 23456 AND kind = 1 THEN n * 2 ELSE n END"
    tables = Tables(warehouse, "id int", [], [])
    tables.a = warehouse.create_view("wide_a", a)
    tables.b = warehouse.create_view("wide_b", f"SELECT id, weight, kind, {changed} AS n FROM ({a}) AS a")
    result = tables.result()

    weights = [id * 7919 % 30011 for id in range(1, 30011, 3) if 1234 <= id * 7919 % 30011 <= 23456]
    assert explained(result) == {"n": [("factor", 2, len(weights)), ("became_null", None, 1)]}
    assert conflicts(result.to_dict()) == {"n": len(weights) + 1}
    assert "exactly those" in result.explanations[0].text
    assert f"weight BETWEEN {min(weights)} AND {max(weights)}" in result.explanations[0].text
    check_segments(tables, result)


@pytest.mark.warehouses(*ENGINES)
def test_values_beyond_arithmetic_are_unexplained_and_raise_no_error(warehouse):
    odd = [(float("nan"), "infinity"), (float("inf"), "-infinity"), (1e308, "9999-12-31"), (5e-324, "0001-01-01")]
    a = [(id, id * 1.5, START + timedelta(id), id) for id in range(1, 9)]
    b = [(id, x * 1000, at + timedelta(1), n + 2) for id, x, at, n in a]
    a += [(-id, x, at, -(2**63) + 1) for id, (x, at) in enumerate(odd)]
    b += [(-id, -1e308, START, 2**63 - 1 - id) for id in range(4)]

    found = explained(Tables(warehouse, "id int, x double, seen timestamp, n bigint", a, b).result())

    assert found == {
        "x": [("factor", 1000, 8), ("unexplained", None, 4)],
        "seen": [("time_shift", 86_400, 8), ("unexplained", None, 4)],
        "n": [("offset", 2, 8), ("unexplained", None, 4)],
    }


@pytest.mark.warehouses("postgres")
def test_enums_and_composite_types(warehouse):
    tables = Tables(warehouse, "id int", [], [])
    warehouse.run(
        "DROP TABLE a, b; CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); CREATE TYPE spot AS (x int, y int)",
        "CREATE TABLE a AS SELECT id, (ENUM_RANGE(NULL::mood))[1 + id % 3] AS mood, ROW(id, 1)::spot AS spot"
        " FROM GENERATE_SERIES(1, 60) AS id",
        "CREATE TABLE b AS TABLE a; UPDATE b SET spot.y = 2 WHERE mood = 'sad'",
        "UPDATE b SET mood = 'glad' WHERE mood = 'fine'",
    )
    result = tables.result()

    assert texts(result) == [
        "mood has another value in 20 rows, exactly those where mood = 'fine'; 'fine' becomes 'glad'.",
        "spot differs inside the document in 20 rows, exactly those where mood = 'sad'; spot.y is changed.",
    ]
    check_segments(tables, result)
