"""The overview's page in Chromium: by pointer and keyboard, on a phone and in the dark."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import pytest

from airflow_dbt_audit.history.checks import Entry, check_histories
from airflow_dbt_audit.history.records import Record
from airflow_dbt_audit.results.overview import OverviewResult
from tests.reports import scenes
from tests.reports.browser import cells

pytestmark = pytest.mark.slow

PAYMENTS = "#over-time tr:has-text('dev.payments') .runs"


@pytest.fixture(scope="module")
def nights(sandbox):
    usage = scenes.shop_usage(sandbox)
    return scenes.nights(sandbox, scenes.changed_orders(sandbox), scenes.shop_drift(sandbox, usage), usage)


def test_the_questions_are_answered_in_order(show, nights):
    page = show(nights)
    subjects = {
        title: [row[0] for row in cells(page, f"section:has(> h2:text-is('{title}')) tbody tr")]
        for title in page.locator("section > h2").all_inner_texts()
    }
    assert list(subjects.items()) == [
        ("Needs you", ["dev.orders", "main", "raw"]),
        ("New since the night before", ["dev.orders", "raw"]),
        ("Did not run", ["dev.refunds"]),
        ("Over time", ["dev.orders", "dev.payments", "dev.refunds", "main", "raw", "raw.account", "raw.sf_orders"]),
    ]
    assert "Passed" not in page.inner_text("header")


def test_the_keyboard_reaches_an_earlier_nights_report(show, nights):
    page = show(nights)
    page.focus("#over-time .runs")
    for key in ["Tab", "Home", *["ArrowRight"] * 8]:
        page.keyboard.press(key)
    assert page.inner_text(":focus small") == "2026-03-19 02:00 UTC: failed (22)"
    page.keyboard.press("Enter")
    page.wait_for_selector("details:target[open]")
    assert "dev.payments differs from prod.payments: 22 rows modified" in page.inner_text("details:target")


def test_a_run_whose_report_is_not_in_the_file_leads_to_airflow(show, nights):
    page = show(replace(nights, reports=(), airflow_url="https://airflow.test"))
    page.hover(f"{PAYMENTS} svg", position={"x": 2, "y": 20})
    address = "https://airflow.test/dbt-audit/report/nightly/compare_payments/2026-03-11%2002%3A00%3A00%2B00%3A00"
    assert page.get_attribute(PAYMENTS, "href") == address


def test_on_a_phone_in_the_dark_all_is_in_sight(show, nights):
    page = show(nights, width=390, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 18, 28)"
    assert page.locator(PAYMENTS).bounding_box()["width"] > 300
    page.click("#needs-you a")
    page.wait_for_selector("details:target[open] .stacked")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def many_checks():
    """Sixty mapped checks over five nights. Each missed the fourth night, and failed in the second."""
    entries = []
    for index, day in product(range(60), (1, 2, 3, 5)):
        record = Record("compare", f"t{index:02}", "", *(("failed", 7) if day == 2 else ("passed", 0)), "", ())
        entries.append(Entry(datetime(2026, 3, day, 2, tzinfo=UTC), "d", "t", f"night {day}", index, record))
    now = datetime(2026, 3, 5, 9, tzinfo=UTC)
    return OverviewResult(passed=True, as_of=now, days=90, airflow_url="", checks=check_histories(entries, {}, now))


@pytest.mark.parametrize("width", [1100, 390])
def test_a_chart_far_down_is_reached_by_keyboard_and_leads_to_each_of_its_runs(show, width):
    page = show(many_checks(), width=width)
    page.focus("#over-time tr:has-text('t58') .runs")
    page.keyboard.press("Tab")
    seen = []
    for key in ["Home", *["ArrowRight"] * 3]:
        page.keyboard.press(key)
        seen.append((page.inner_text(":focus small"), page.get_attribute(":focus", "href")))
    endings = {1: "passed", 2: "failed (7)", 3: "passed", 5: "passed"}
    assert seen == [
        (f"2026-03-0{day} 02:00 UTC: {ending}", f"/dbt-audit/report/d/t/night%20{day}?map_index=59")
        for day, ending in endings.items()
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_filter_finds_a_chart_far_down(show):
    page = show(many_checks())
    page.fill("#over-time input", "t59")
    page.locator("#over-time tbody code:visible").wait_for()
    assert page.locator("#over-time tbody tr:visible > th").all_text_contents() == ["t59"]


def test_text_has_a_letter_for_each_night():
    assert many_checks().to_text().count(" .X._.") == 60
