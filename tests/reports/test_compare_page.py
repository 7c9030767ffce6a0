"""The page of a comparison, in Chromium."""

import pytest

from airflow_dbt_audit.compare import compare
from tests.reports import scenes
from tests.reports.browser import cells, widths

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def orders(sandbox):
    return scenes.changed_orders(sandbox)


@pytest.fixture
def of_values(sandbox):
    def compare_values(a, b, **options):
        a_query, b_query = (f"SELECT * FROM (VALUES {rows}) AS t (id, v)" for rows in (a, b))
        return compare(sandbox.hook, a_query=a_query, b_query=b_query, **{"primary_key": "id"} | options)

    return compare_values


def test_the_verdict_comes_first(show, orders):
    page = show(orders)
    assert page.inner_text("header .badge") == "Failed"
    assert page.inner_text("h1").startswith("dev.orders differs from prod.orders")


def test_the_bar_of_rows_is_drawn_to_scale(show, orders):
    page = show(orders)
    counts = [orders.rows.identical, orders.rows.modified, orders.rows.added, orders.rows.removed]
    drawn = widths(page, "#rows rect")
    assert [width / sum(drawn) for width in drawn] == pytest.approx([n / sum(counts) for n in counts], abs=0.001)
    assert page.locator("#rows dd b").all_inner_texts() == [f"{count:,}" for count in counts]


def test_the_worst_column_comes_first(show, orders):
    assert cells(show(orders), "#columns tbody tr")[:4] == [
        ["amount", "", "88.89%", "41,944", "5,243", "0", "1,520", "813"],
        ["city", "", "96.43%", "45,502", "1,685", "0", "1,520", "813"],
        ["status", "", "98.41%", "46,438", "0", "749", "1,520", "813"],
        ["order_id", "", "100.00%", "47,187", "0", "0", "1,520", "813"],
    ]


def test_one_bad_row_in_many_is_seen_and_never_rounded_away(show, sandbox):
    a, b = (f"SELECT n AS id, n = {odd} AS v FROM range(200000) AS t (n)" for odd in (-1, 7))
    page = show(compare(sandbox.hook, a_query=a, b_query=b, primary_key="id"))
    assert cells(page, "#columns tbody tr")[0][:3] == ["v", "", ">99.99%"]
    assert min(widths(page, "#rows rect") + widths(page, "#columns rect")) >= 2


def test_the_part_of_a_value_that_changed_is_marked(show, of_values):
    page = show(
        of_values(
            "(1, 'München'), (2, 'a'), (3, 'aXa'), (4, 'p')", "(1, 'Munchen'), (2, 'a '), (3, 'aa'), (4, E'p\\n')"
        )
    )
    assert page.locator("#modified mark").all_text_contents() == ["ü", "u", " ", "X", "\\n"]


def test_texts_that_look_alike_are_told_apart(show, of_values):
    page = show(of_values("(1, E'a\\nb'), (2, '\xe9')", "(1, 'a\\nb'), (2, 'e\u0301')"))
    assert [row[2:] for row in cells(page, "#modified tbody tr")] == [[r"a\nb", r"a\\nb"], [r"\xe9", r"e\u0301"]]


def test_a_long_value_does_not_bury_its_change(show, of_values):
    page = show(of_values(*(f"(1, repeat('x', 500) || '{letter}' || repeat('y', 499))" for letter in "ab")))
    assert page.inner_text("#modified td.good mark") == "b"
    assert len(page.inner_text("#modified td.good")) < 220


def test_explanations_come_first_and_lead_to_their_sql(show, orders):
    page = show(orders)
    assert page.locator("section").first.get_attribute("id") == "explanations"
    assert page.inner_text("#explanations li").startswith(orders.explanations[0].text)
    assert str(orders.compared_on) in page.inner_text("header")
    assert cells(page, "#sums tbody tr") == [["amount", "5,039,760", "5,113,875.62", "+74,115.62 +1.47%"]]
    page.click("#explanations li a")
    page.wait_for_selector("details:target[open]")
    assert page.inner_text("details:target pre") == orders.queries[0].sql


def test_null_and_empty_text_differ_from_the_words(show, of_values):
    page = show(of_values("(1, NULL), (2, '')", "(1, 'NULL'), (2, 'empty')"))
    assert cells(page, "#modified tbody tr") == [["1", "v", "NULL", "NULL"], ["2", "v", "empty", "empty"]]
    assert (page.locator("#modified td.bad i").count(), page.locator("#modified td.good i").count()) == (2, 0)


def test_masked_values_are_not_in_the_file(of_values):
    html = of_values("(1, 'secret-a'), (2, 'secret')", "(1, 'secret-b')", mask_columns=["v"]).to_html()
    assert "***" in html
    assert "secret" not in html


def test_a_difference_that_was_allowed_is_not_shown_green(show, of_values):
    equal, allowed = (show(of_values("(1, 1)", rows, fail_on="never")) for rows in ("(1, 1)", "(1, 2)"))
    assert [page.inner_text("header .badge") for page in (equal, allowed)] == ["Passed", "Passed"]
    assert [page.get_attribute("header", "class") for page in (equal, allowed)] == ["good", "warn"]


def test_repeated_keys_are_shown_with_their_warning(show, of_values):
    page = show(of_values("(1, 'a'), (1, 'b')", "(1, 'a')"))
    assert cells(page, "#nonunique_pk tbody tr") == [
        ["1", "2", "1", "differ", "1 in A", "b"],
        ["1", "", "", "", "1 in A, 1 in B", "a"],
    ]
    assert page.is_visible(".warnings li")
    assert "No key occurs once on each side" in page.inner_text("#columns")


def test_rows_without_a_key_say_how_often_they_occur(show, of_values):
    page = show(of_values("(1, 'a')", "(1, 'a'), (2, 'b'), (2, 'b')", primary_key=None))
    assert cells(page, "#added tr") == [["id", "v", "Times"], ["2", "b", "2"]]
    assert page.locator("#columns").count() == 0
    assert "Modified" not in page.inner_text("#rows")


@pytest.mark.parametrize("depth", ["schema", "counts", "checksum"])
def test_a_shallow_comparison_shows_the_schema_and_no_bars(show, sandbox, depth):
    a, b = "SELECT 1 AS id, 1 AS gone, 1 AS n", "SELECT 1 AS id, 'x' AS n, 1 AS fresh"
    page = show(compare(sandbox.hook, a_query=a, b_query=b, depth=depth))
    notes = {row[0]: row[-1] for row in cells(page, "#schema tbody tr")}
    assert notes == {"gone": "only in A", "n": "types differ moved", "fresh": "only in B", "id": ""}
    assert page.locator("svg").count() == 0


def test_the_window_and_the_details_table_are_named(show, of_values):
    header = show(of_values("(1, 1), (2, 2)", "(2, 2), (3, 3)", event_time="v", details_table="main.d")).inner_text(
        "header"
    )
    assert "v from 2 to 2" in header
    assert "main.d" in header
