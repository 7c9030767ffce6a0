"""What people read, and what fits an XCom."""

import json
from dataclasses import replace

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.reports.formats import render
from tests.compare.comparing import Tables

pytestmark = pytest.mark.warehouses("duckdb")

REPORT = """\
Failed: dev differs from prod: 1 row modified, 1 added, 1 removed.

- A (old): prod (main.a), 3 rows
- B (new): dev (main.b), 3 rows
- Key: id

Rows
----

status               rows  share
-------------------  ----  -------
identical               1   25.00%
modified                1   25.00%
added (only in B)       1   25.00%
removed (only in A)     1   25.00%

Columns: 2 of 3 with conflicts
------------------------------

column  agree    match  values differ  null in B only  missing from A  missing from B
------  -------  -----  -------------  --------------  --------------  --------------
note     50.00%      1              1               0               1               1
amount   50.00%      1              0               1               1               1
id      100.00%      2              0               0               1               1

Sums: over all rows of each side
--------------------------------

column  sum in A  sum in B        change
------  --------  --------  ------------
amount        20        14  -6 (-30.00%)

Modified rows
-------------

#  id  column  A    B
-  --  ------  ---  ------
1  2   note    new  'new '
       amount  7    NULL

Added rows
----------

#  id  note  amount
-  --  ----  ------
1  4   ''    9

Removed rows
------------

#  id  note     amount
-  --  -------  ------
1  3   two\\nxy  8"""


@pytest.fixture
def tables(warehouse):
    a, b = [(1, "same", 5), (2, "new", 7), (3, "two\nxy", 8)], [(1, "same", 5), (2, "new ", None), (4, "", 9)]
    return Tables(warehouse, "id int, note text, amount int", a, b)


def test_the_log_shows_the_verdict_then_each_column_then_samples(tables):
    result = tables.result(a_relation_name="prod", b_relation_name="dev", emojis="False", explain=False)

    assert replace(result, queries=()).to_text() == REPORT
    assert result.to_text().endswith(result.queries[-1].sql)


@pytest.mark.parametrize(
    ("arguments", "headline"),
    [
        ({"where": "id = 1"}, "✅ Passed: main.b equals main.a (1 row)."),
        ({"fail_on": "never", "where": "id = 4"}, "🟡 Passed: main.b differs from main.a: 1 row added."),
        ({"depth": "checksum"}, "❌ Failed: main.b differs from main.a: the checksums are not the same."),
        ({"depth": "counts", "where": "id < 4"}, "❌ Failed: main.b differs from main.a: 2 rows instead of 3."),
        ({"depth": "counts"}, "✅ Passed: main.b has as many rows as main.a (3); values were not compared."),
        ({"depth": "schema"}, "✅ Passed: main.b has the columns of main.a; rows were not compared."),
        ({"primary_key": "id - id"}, "❌ Failed: main.b differs from main.a: 1 repeated key with different rows."),
    ],
)
def test_the_first_line_is_the_verdict(tables, arguments, headline):
    result = tables.result(**arguments)

    assert result.summary.splitlines()[0] == result.to_text().splitlines()[0] == headline


def test_labels_cannot_forge_lines_or_markup(tables):
    result = tables.result(a_relation_name="x\nPassed <b>|")

    assert "x\\nPassed" in result.summary.splitlines()[0]
    assert "<b>" not in result.to_markdown()


def test_long_values_are_cut_around_their_first_difference(warehouse):
    long = "x" * 9_000
    result = Tables(warehouse, "id int, v text", [(1, f"{long}OLD{long}")], [(1, f"{long}NEW{long}")]).result()

    assert result.to_dict()["samples"]["modified"][0]["changes"]["v"]["a"] == f"{long}OLD{long}"[:10_000] + "…"
    assert "…xxxxxxxxxxxxOLDx" in result.to_text()
    assert max(map(len, replace(result, queries=()).to_text().splitlines())) < 120


@pytest.mark.parametrize(("width", "cuts"), [(3, 0), (10_000, 6)])
def test_the_widest_result_fits_an_xcom_and_says_what_was_cut(tables, width, cuts):
    narrow = tables.result()
    column, entry = narrow.columns[1], replace(narrow.schema[1], type_match=False)
    names = [f"{number:0>250}" for number in range(width)]
    wide = replace(
        narrow,
        columns=tuple(replace(column, column_name=name) for name in names),
        schema=tuple(replace(entry, column_name=name) for name in names),
    )

    sent = wide.abridged().to_dict()
    assert len(json.dumps(sent)) <= 1_000_000
    assert len(sent.get("truncated", [])) == cuts
    assert (sent["equal"], sent["passed"], sent["rows"]) == (False, False, narrow.to_dict()["rows"])


def test_a_report_is_the_same_after_a_database_has_sorted_the_keys_of_its_xcom(warehouse):
    tables = Tables(
        warehouse, "z int, id int, y int, b int", [(1, 1, 1, 1), (2, 2, 2, 2)], [(1, 1, 5, 5), (3, 3, 3, 3)]
    )
    result = tables.compare(primary_key=["z", "id"])
    stored = json.loads(json.dumps(result, sort_keys=True))

    for name in ("text", "html"):
        assert render(stored, name) == render(result, name)


def test_a_cause_leads_the_log_and_the_summary_but_only_the_log_quotes_values(duckdb_warehouse):
    rows = "SELECT n AS id, IF(n % 4 = 0, 'JPY', 'EUR') AS currency, {} AS amount, {} AS v FROM range(1, 401) t (n)"
    sides = {"a_query": rows.format("n", 0), "b_query": rows.format("IF(n % 4 = 0, 100 * n, n)", 1)}

    result = compare(duckdb_warehouse.hook, **sides, primary_key="id", expect={"columns": ["v"]})

    cause, intended = sorted(result.explanations, key=lambda each: each.column_name)
    assert result.summary.splitlines()[1:4] == [
        cause.headline,
        f"Expected: {intended.headline}",
        "Not expected: changes in amount.",
    ]
    assert "JPY" in cause.text
    assert "JPY" not in result.summary
    assert f"Explanations\n------------\n\n- {cause.text}\n- {intended.text} (expected)" in result.to_text()
    assert result.to_markdown().split("### ")[1].startswith("Explanations")
