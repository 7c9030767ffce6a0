"""Checksums give the very result that a copy gives, and move little more than the rows that differ."""

import random
import threading
from itertools import combinations_with_replacement

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.compare.methods import drawn_keys
from airflow_dbt_audit.compare.methods.checksum import search
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.compare.comparing import ENGINES, conflicts, statuses
from tests.compare.comparing import columns as columns_of
from tests.compare.test_properties import FAMILIES
from tests.support.sandboxes import WAREHOUSES

TEXTS = (["text"], [[""], ["|"], ["|,"], ["|+"], ["|-"], [","], ["1,"], ["~a"], ["é"], ["😀"]])
#: The emulators lack the other families' types, or keep them in another way than the vendor.
ON_EMULATORS = [
    TEXTS,
    (["bigint", "decimal(12, 3)", "double"], [[-1], [0], [7], [1000]]),
    (["decimal(8, 2)", "double"], [["0"], ["0.1", "0.10"], ["-4.5"]]),
    (["double"], [["NaN"], ["0.3"], ["0.30000000000000004"], ["1e17"]]),
    (["boolean"], [[False], [True]]),
    (["date", "timestamp", "timestamptz"], [["2025-01-01"], ["2025-01-02"]]),
    (["timestamp"], [["2025-01-01 12:00:00"], ["2025-01-01 12:00:00.000001"], ["2025-01-01 12:00:00.5"]]),
    (["json"], [['{"a":1,"bb":[1.5]}', '{"bb": [1.5], "a": 1}'], ['{"bb":1,"c":2}'], ['{"a":null}'], ["null"]]),
    (["blob"], [[b""], [b"\x00"], [b"\xff"]]),
]


@pytest.fixture
def pair(request, open_sandbox):
    """Sandboxes for A and B, in the warehouses that the test's parameter names."""
    if not set(request.param) <= set(request.config.getoption("warehouses").split(",")):
        pytest.skip("--warehouses leaves this pair out")
    return [open_sandbox(name) for name in request.param]


@pytest.fixture
def two(duckdb_warehouse, open_sandbox):
    """Compares two DuckDB queries across connections."""
    other = open_sandbox("duckdb")

    def run(a, b, **options):
        options = {"primary_key": "id", "method": "checksum"} | options
        return compare(duckdb_warehouse.hook, b_hook=other.hook, a_query=a, b_query=b, **options).to_dict()

    return run


def numbers(rows, amount="id * 3", where="TRUE"):
    return (
        f"SELECT id, {amount} AS amount, 'note ' || id AS note FROM generate_series(1, {rows}) AS t (id) WHERE {where}"
    )


def by_both_methods(a, b, **options):
    """Hold checksums to a copy, and give the result and the transfer of the former."""
    results = [compare(a.hook, b_hook=b.hook, method=method, **options).to_dict() for method in ("checksum", "copy")]
    transfers = [result.pop("transfer") for result in results]
    assert results[0] == results[1]
    assert [transfer["method"] for transfer in transfers] == ["checksum", "copy"], transfers[0]["detail"]
    return results[0], transfers[0]


def random_tables(a, b, rng, families, rows):
    """Two tables of one column for each family, with changed, added, removed, repeated and NULL keys."""

    def row(key):
        return [key, *(rng.choice([*range(len(meanings)), None]) for _, meanings in families)]

    def spelt(meant):
        values = zip(families, meant[1:], strict=True)
        return meant[0], *(None if at is None else rng.choice(meanings[at]) for (_, meanings), at in values)

    old = [row(key) for key in [*range(rows), 0, 1, None]]
    old.append(old[2])
    new = [[*meant] for meant in old if rng.random() > 0.04] + [row(rows), row(3)]
    for column in range(1, len(families) + 1):
        rng.choice(new)[column] = row(0)[column]
    tables = {}
    for side, sandbox, meant in (("a", a, old), ("b", b, new)):
        columns = ", ".join(f"c{at} {rng.choice(types)}" for at, (types, _) in enumerate(families))
        tables[f"{side}_relation"] = sandbox.create_table(side, f"id int, {columns}", map(spelt, meant))
    return tables


@pytest.mark.parametrize("pair", list(combinations_with_replacement(WAREHOUSES, 2)), indirect=True, ids="-".join)
def test_checksums_give_the_result_of_a_copy(pair, monkeypatch):
    # Or all rows of such small tables would be drawn as samples, and none be left to the checksums.
    monkeypatch.setattr(drawn_keys, "FEWEST_DRAWN", 1)
    monkeypatch.setattr("airflow_dbt_audit.compare.methods.across.FEWEST_DRAWN", 1)
    is_real = {sandbox.name for sandbox in pair} <= set(ENGINES)
    # Two different real engines meet in every family of types, and any other pair in some.
    names = [sandbox.name for sandbox in pair]
    for seed in range(3) if is_real and names[0] != names[1] else [WAREHOUSES.index(names[0])]:
        rng = random.Random(f"{seed} {pair[0].name} {pair[1].name}")
        families = [TEXTS, TEXTS, *FAMILIES[seed::3]] if is_real else ON_EMULATORS
        tables = random_tables(*pair, rng, families, rows=60)
        for key in (["id"], ["id", "c0"], None)[:: 1 if is_real else 3]:
            options = {"primary_key": key, "sample_limit": 2, "explain": is_real}
            result, transfer = by_both_methods(*pair, **tables, **options)
            assert result["equal"] is False
            assert int(transfer["detail"].split()[0]) < sum(result["row_counts"].values())


@pytest.mark.parametrize("pair", [("postgres", "duckdb"), ("duckdb", "postgres")], indirect=True, ids="-".join)
@pytest.mark.parametrize(
    "options",
    [
        {"primary_key": "id", "tolerance": {"amount": 1}, "mask_columns": ["note"]},
        {"primary_key": "id * 2", "where": "id % 3 > 0", "normalize": {"note": ["casefold"]}},
        {"primary_key": "id", "event_time": "seen", "expect": {"columns": ["amount"], "where": "id < 1000"}},
        {"primary_key": "id", "event_time": "id", "depth": "checksum"},
        {"event_time": "seen", "depth": "counts"},
    ],
    ids=lambda options: "-".join(options),
)
def test_every_option_gives_the_result_of_a_copy(pair, options):
    query = "SELECT *, CAST(DATE '2020-01-01' + CAST(id AS INT) AS {}) AS seen FROM ({}) AS t"
    a = query.format("DATE", numbers(2000, where="id <> 77"))
    b = query.format("TIMESTAMP", numbers(3000, "id * 3 + CASE WHEN id % 100 = 0 THEN id % 3 ELSE 0 END", "id > 9"))
    result, transfer = by_both_methods(*pair, a_query=a, b_query=b, **options)
    assert result["equal"] is False
    assert transfer["rows_moved"] < (500 if "event_time" in options else 1500)


def test_explanations_and_sums_count_the_rows_that_stayed_behind(warehouse, open_sandbox):
    other = open_sandbox("duckdb")

    def rows(factor):
        return [
            (key, "JPY" if key % 10 == 0 else "EUR", key * (factor if key % 10 == 0 and key % 70 else 1))
            for key in range(1, 601)
        ]

    columns = "id int, currency text, amount decimal(12, 2)"
    for a, b in ((other, warehouse), (warehouse, other)):
        old, new = a.create_table("old", columns, rows(1)), b.create_table("new", columns, rows(100))
        result, _ = by_both_methods(a, b, a_relation=old, b_relation=new, primary_key="id")
        (segment,) = (each["segment"] for each in result["explanations"])
        assert (segment["rows"], segment["other_rows"]) == (52, 8)
        assert columns_of(result)["amount"]["sums"] == {"a": "180300", "b": "1742520"}


def test_the_details_are_those_of_a_copy(postgres_warehouse, duckdb_warehouse):
    sides = {"a_query": numbers(500), "b_query": numbers(501, "id * 3 + CAST(id = 7 AS INT)"), "primary_key": "id"}
    details = {"details_table": "details", "include_columns": ["note"], "b_hook": duckdb_warehouse.hook}
    for kept, count in (("differences", 4), ("all", 1503)):
        written = []
        for method in ("checksum", "copy"):
            compare(postgres_warehouse.hook, **sides, **details, details=kept, method=method)
            written.append(postgres_warehouse.rows("SELECT primary_key, a_value, b_value, note FROM details"))
        assert sorted(written[0], key=str) == sorted(written[1], key=str)
        assert len(written[0]) == count


def test_what_travels_grows_with_the_differences_and_not_with_the_table(two):
    result = two(numbers(150_000), numbers(150_000, "id * 3 + CAST(id % 1000 = 0 AS INT)"), method="auto")
    assert (statuses(result), conflicts(result)) == ({"identical": 149_850, "modified": 150}, {"amount": 150})
    assert result["transfer"]["rows_moved"] < 1_500


def test_buckets_with_several_differing_keys_are_split_again(two, monkeypatch):
    sides = numbers(150_000), numbers(150_000, "id * 3 + CAST(id % 10 = 0 AS INT)")
    once = two(*sides, explain=False)
    monkeypatch.setattr(search, "_WORTH_A_SCAN", 0)
    twice = two(*sides, explain=False)
    assert once.pop("transfer")["rows_moved"] - 3_000 > twice.pop("transfer")["rows_moved"] > 30_000
    assert once == twice


def test_rows_that_repeat_or_trade_values_do_not_cancel(two):
    rest = f"{numbers(500, where='id > 2')} UNION ALL VALUES"
    assert statuses(two(f"{rest} (1, 1, 'x'), (2, 2, 'x')", f"{rest} (1, 2, 'x'), (2, 1, 'x')"))["modified"] == 2
    result = two(f"{rest} (1, 1, 'x'), (1, 1, 'x')", f"{rest} (1, 2, 'x'), (1, 2, 'x')", primary_key=None)
    assert statuses(result) == {"identical": 498, "added": 2, "removed": 2}


@pytest.mark.parametrize("pair", [("postgres", "duckdb"), ("snowflake", "bigquery")], indirect=True, ids="-".join)
def test_whole_numbers_of_any_size_and_sign_are_hashed_alike_as_keys(pair):
    rows = [(key, 0) for key in (*range(-150, 150), 2**63 - 1, 1 - 2**63, 2**36, None)]
    a = pair[0].create_table("a", "id bigint, amount int", rows)
    b = pair[1].create_table("b", "id bigint, amount int", [(-150, 1), *rows[1:]])
    result, transfer = by_both_methods(*pair, a_relation=a, b_relation=b, primary_key="id", explain=False)
    assert (statuses(result), result["null_keys"]) == ({"identical": 303, "modified": 1}, {"a": 1, "b": 1})
    assert transfer["rows_moved"] < 300


def test_a_wide_table_passes_the_limit_on_a_functions_arguments(postgres_warehouse, duckdb_warehouse):
    many = ", ".join(f"id % {at} AS c{at}" for at in range(2, 120))
    a, b = (
        f"SELECT id, {many}, {last} AS z FROM generate_series(1, 300) AS t (id)"
        for last in ("'%s'", "CASE WHEN id = 9 THEN '' ELSE '%s' END")
    )
    options = {"b_hook": duckdb_warehouse.hook, "primary_key": "id", "method": "checksum", "explain": False}
    result = compare(postgres_warehouse.hook, a_query=a, b_query=b, **options).to_dict()
    assert (conflicts(result), result["transfer"]["rows_moved"] < 300) == ({"z": 1}, True)


def test_the_limit_is_on_the_rows_that_travel(two):
    result = two(numbers(5000), numbers(5001), max_transfer_rows=3, method="auto")
    assert statuses(result) == {"identical": 5000, "added": 1}


def test_samples_leave_the_room_under_the_limit_to_the_differences(two):
    result = two(numbers(3000), numbers(3000, "id * 3 + CAST(id <= 190 AS INT)"), max_transfer_rows=200, explain=False)
    assert statuses(result) == {"identical": 2810, "modified": 190}
    repeating = "SELECT id % 5 AS digit FROM range(3000) AS t (id)"
    assert two(repeating, repeating, primary_key=None, max_transfer_rows=200)["equal"] is True


def test_counts_within_a_window_move_no_row(two):
    a, b = (f"SELECT id * {step} AS seen FROM range(3001) AS t (id)" for step in (2, 3))
    result = two(a, b, primary_key=None, depth="counts", event_time="seen", max_transfer_rows=10)
    assert (result["row_counts"], result["transfer"]["rows_moved"]) == ({"a": 3001, "b": 2001}, 0)


def test_when_most_rows_differ_all_are_copied(two):
    result = two(numbers(3000), numbers(3000, "id"))
    assert (result["transfer"]["method"], result["rows"]["modified"]) == ("copy", 3000)
    assert "most of them" in result["transfer"]["detail"]


def test_beyond_the_limit_the_differences_are_estimated(two):
    result = two(numbers(20_000), numbers(20_000, "id * 3 + id % 2"), max_transfer_rows=1000, max_difference_percent=99)
    estimate = result["transfer"]["estimate"]
    assert (result["equal"], result["passed"], result["rows"]) == (False, False, None)
    assert (result["row_counts"], result["transfer"]["rows_moved"] < 1000) == ({"a": 20_000, "b": 20_000}, True)
    assert estimate["differing_keys"] == pytest.approx(10_000, rel=0.2)
    assert estimate["columns"] == {"amount": estimate["differing_keys"]}
    assert "with conflicts in amount (about" in result["summary"]


def test_checksums_that_differ_within_a_tolerance_prove_nothing(two):
    with pytest.raises(InputError, match=r"checksum of amount can differ.*no verdict"):
        two(numbers(5000), numbers(5000, "id * 3 + 1"), max_transfer_rows=1000, tolerance={"amount": 1})


def test_types_that_cannot_be_written_alike_are_copied(two):
    a, b = (f"SELECT id, CAST([id] AS {kind}) AS doc FROM range(300) AS t (id)" for kind in ("INT[]", "DOUBLE[]"))
    result = two(a, b)
    assert (result["equal"], result["transfer"]["method"]) == (True, "copy")
    with pytest.raises(InputError, match="cannot write the values of doc alike"):
        two(a, b, max_transfer_rows=100)


@pytest.mark.parametrize("md5", ["REPEAT('0', 32)", "ERROR('MD5 is not allowed')"])
def test_a_warehouse_without_a_working_md5_is_copied(two, duckdb_warehouse, monkeypatch, md5):
    monkeypatch.setattr(duckdb_warehouse.hook.dialect.comparison, "md5", md5)
    result = two(numbers(300), numbers(300, "id"))
    assert (result["transfer"]["method"], result["rows"]["modified"]) == ("copy", 300)


def test_text_is_hashed_as_utf8_whatever_the_database_stores(postgres_warehouse, duckdb_warehouse):
    name = f"{postgres_warehouse.schema}_latin1"
    postgres_warehouse.run(f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    postgres_warehouse.cleanup.callback(postgres_warehouse.run, f"DROP DATABASE {name}")
    hook = get_audit_hook(postgres_warehouse.add_connection({**postgres_warehouse.connection, "schema": name}))
    a, b = (f"SELECT id, '{text}' AS v FROM generate_series(1, 300) AS t (id)" for text in ("Ã©", "é"))
    result = compare(hook, b_hook=duckdb_warehouse.hook, a_query=a, b_query=b, primary_key="id", method="checksum")
    assert (result.transfer.method, result.rows.modified) == ("checksum", 300)


@pytest.mark.warehouses("postgres", "snowflake")
def test_a_write_between_the_scans_gives_the_earlier_answer_or_none(warehouse, duckdb_warehouse, monkeypatch):
    a = warehouse.create_table("a", "id int, amount int", [(key, 0) for key in range(300)])
    b = duckdb_warehouse.create_table("b", "id int, amount int", [(key, int(key == 5)) for key in range(300)])
    find_wanted = search.Search._find_wanted

    def write_first(self):
        warehouse.run(f"UPDATE {a} SET amount = 1 WHERE id = 5")
        return find_wanted(self)

    monkeypatch.setattr(search.Search, "_find_wanted", write_first)
    options = {"a_relation": a, "b_relation": b, "b_hook": duckdb_warehouse.hook, "primary_key": "id"}
    if warehouse.name == "postgres":
        assert compare(warehouse.hook, **options, method="checksum").rows.modified == 1
    else:
        with pytest.raises(ConnectionLostError, match="The rows changed"):
            compare(warehouse.hook, **options, method="checksum")


def test_both_sides_are_scanned_at_the_same_time(two, monkeypatch):
    fetch_sums, both = search.fetch_sums, threading.Barrier(2, timeout=30)

    def together(warehouse, queries):
        if warehouse.conn_id != "scratch":
            both.wait()
        return fetch_sums(warehouse, queries)

    monkeypatch.setattr(search, "fetch_sums", together)
    assert two(numbers(300), numbers(300))["equal"] is True


def test_an_error_on_one_side_stops_the_other(two):
    with pytest.raises(WarehouseError, match="broken"):
        two(numbers(10**12), numbers(300, "CAST(ERROR('broken' || id) AS INT)"))
