"""Any page's tables can be filtered and sorted, and fit a phone and a sheet of paper."""

import pytest

from airflow_dbt_audit.compare import compare
from tests.reports.browser import cells

pytestmark = pytest.mark.slow

NAMES = ["used_at", "unused_at", "a_long_name_" * 5, *(f"measurement_{number}" for number in range(17))]
LINES = "parts => Math.max(...parts.map(part => part.getClientRects().length))"


@pytest.fixture(scope="module")
def wide(sandbox):
    """The column at each place has one conflict more than the one before."""
    a = ", ".join(f"1000000 AS {name}" for name in NAMES)
    b = ", ".join(f"1000000 + (n <= {at})::int AS {name}" for at, name in enumerate(NAMES))
    a_query, b_query = f"SELECT n, {a} FROM range(30) t (n)", f"SELECT n, {b} FROM range(31) t (n)"
    return compare(sandbox.hook, a_query=a_query, b_query=b_query, primary_key="n", sample_limit=1, explain=False)


def names(page):
    return [row[0] for row in cells(page, "#columns tbody tr:not([hidden])")]


def test_a_search_finds_the_starts_of_words_and_says_so_in_print(show, wide):
    page = show(wide)
    page.fill("#columns input", "USED")
    page.emulate_media(media="print")
    assert names(page) == ["used_at"]
    assert page.inner_text("#columns .search").strip() == "1 of 21 match “USED”"


def test_after_back_the_rows_agree_with_the_search_box(show, wide):
    page = show(wide)
    page.fill("#columns input", "unused")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#columns tr[hidden]", state="attached")
    assert (page.input_value("#columns input"), names(page)) == ("unused", ["unused_at"])


def test_a_heading_sorts_by_number_and_a_second_press_turns_it_round(show, wide):
    page = show(wide)
    page.focus("#columns th:has-text('Values differ') button")
    page.keyboard.press("Enter")
    assert names(page) == [*reversed(NAMES), "n"]
    page.keyboard.press("Enter")
    assert names(page) == ["n", *NAMES]


def test_on_a_phone_every_figure_is_in_sight_with_its_title(show, wide):
    page = show(wide, width=390)
    # A folded table is fitted when it is opened.
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))")
    edges = page.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= 390
    assert page.locator("#columns td[data-label='Values differ']").first.inner_text() == "20"


def test_in_print_no_value_breaks_and_nothing_leaves_the_sheet(show, wide):
    page = show(wide, width=1400, media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    sheet = page.locator("main").bounding_box()
    edges = page.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= sheet["x"] + sheet["width"] == sheet["x"] + 680
    assert page.locator("#added td code > span").evaluate_all(LINES) == 1


def test_focus_does_not_hide_under_the_heading(show, wide):
    page = show(wide)
    page.locator("#columns tbody th").evaluate_all("cells => cells.forEach(cell => (cell.tabIndex = 0))")
    page.locator("#columns tbody th").nth(2).evaluate("cell => scrollBy(0, cell.getBoundingClientRect().top)")
    page.locator("#columns tbody th").nth(2).focus()
    heading = page.locator("#columns thead th").first.bounding_box()
    assert page.locator(":focus").bounding_box()["y"] >= heading["y"] + heading["height"]
