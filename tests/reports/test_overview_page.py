"""The overview's page in Chromium: by pointer and keyboard, on a phone and in the dark."""

from dataclasses import replace

import pytest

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
