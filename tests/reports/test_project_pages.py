"""The pages of drift, usage and a change audit, and what all pages have in common, in Chromium."""

import re
from datetime import timedelta

import pytest

from airflow_dbt_audit.drift import detect_drift, profile_history, safe_select
from airflow_dbt_audit.usage import check_usage
from tests.reports import scenes
from tests.reports.browser import cells

pytestmark = pytest.mark.slow

KINDS = ["compare", "drift", "usage", "change_audit", "profile_history", "safe_select"]

# The lowest contrast of any text against the nearest background behind it, by the formula of WCAG 2.
LOWEST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour == "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("main *:not(svg, svg *)")].map((node) => {
    const pair = [luminance(getComputedStyle(node).color), luminance(behind(node))];
    return Math.max(...pair) / Math.min(...pair);
  }));
}"""


@pytest.fixture(scope="module")
def results(sandbox):
    usage, comparison = scenes.shop_usage(sandbox), scenes.changed_orders(sandbox)
    made = [
        usage,
        comparison,
        scenes.shop_drift(sandbox, usage),
        scenes.shop_change(comparison, "No such table."),
        profile_history(sandbox.hook, **scenes.PROFILES),
        safe_select(sandbox.hook, table_name="account", alias="a", used_columns=["id", "region"], **scenes.PROFILES),
    ]
    return {result.kind: result for result in made}


def test_drift_is_listed_by_severity_with_its_impact(show, results):
    rows = cells(show(results["drift"]), "#changes tbody tr")
    assert [row[:2] for row in rows] == [
        ["raw.account.region", "breaking"],
        ["raw.account.region", "warning"],
        ["raw.sf_orders.amount", "warning"],
        ["raw.sf_orders.channel", "info"],
    ]
    assert "DECIMAL(8,2) → DECIMAL(6,2)" in rows[2][2]
    for words in ("old_report breaks", "stg_accounts protected", "exposures Revenue", "14 people"):
        assert words in rows[0][3]


def test_the_history_of_drift_has_the_newest_first(show, results):
    assert cells(show(results["drift"]), "#history tbody tr")[0][1:] == [
        "raw.account.region",
        "Column missing: VARCHAR",
    ]


def test_without_drift_there_is_only_the_verdict(show, sandbox, results):
    page = show(
        detect_drift(sandbox.hook, base_profile="current", live=True, current_profile="base", **scenes.PROFILES)
    )
    assert (page.inner_text("h1"), page.locator("section").count()) == ("No schema drift in 2 tables.", 0)


def test_usage_draws_a_column_for_each_day_with_reads(show, results):
    page = show(results["usage"])
    for name, days in (("main.revenue", 30), ("main.customers_v3", 14)):
        assert page.get_attribute(f"#models tr:has(code:text-is('{name}')) path", "d").count("M") == days


def test_a_model_that_others_need_says_so(show, results):
    page = show(results["usage"])
    needed = {row[0].split()[0]: row[0] for row in cells(page, "#models tbody tr") if row[1] == "needed"}
    assert list(needed) == ["main.stg_accounts", "main.stg_orders"]
    assert "customers" in needed["main.stg_accounts"]
    assert re.findall(r"main\.\w+", page.inner_text("#retirement > .listing >> nth=0")) == [
        "main.customers_v1",
        "main.old_report",
    ]


def test_the_least_read_column_comes_first(show, results):
    assert cells(show(results["usage"]), "#columns details tbody tr")[0] == [
        "region",
        "unused",
        "",
        "0",
        "0",
        "none seen",
    ]


def test_time_that_the_log_lacks_is_shaded_and_explained(show, sandbox, results):
    later = {"num_units": 200, "as_of": scenes.AS_OF + timedelta(days=20)}
    page = show(check_usage(sandbox.hook, models=["main.revenue"], **scenes.LAST_MONTH | later))
    assert page.get_attribute("#models .gap", "d").count("M") == 2
    assert "not fully in the log" in page.inner_text("#models .legend")
    assert "Reads per 4 days" in page.inner_text("#models thead")


def test_a_change_audit_lists_each_model_worst_first(show, results):
    page = show(results["change_audit"])
    assert [row[1] for row in cells(page, "#models tbody tr")] == ["failed", "error", "not reported", "skipped"]
    assert page.locator("#models tbody svg").count() == 1


def test_a_safe_select_and_a_history_have_pages_too(show, results):
    assert results["safe_select"].select_list in show(results["safe_select"]).locator("pre").all_text_contents()
    history = show(results["profile_history"])
    assert history.locator("h2").all_inner_texts() == ["Changes", "Columns", "Bases"]
    assert history.inner_text("main").count(results["profile_history"].summary) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_fits_a_narrow_frame_and_is_legible_in_light_and_dark(show, results, kind):
    page = show(results[kind], width=360, color_scheme="light")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert page.locator("svg:not([aria-label]):not(:has(> title))").count() == 0


def test_printing_unfolds_everything_and_folds_it_again(show, results):
    page = show(results["compare"])
    count_folded = "document.querySelectorAll('details:not([open])').length"
    page.evaluate(f"addEventListener('beforeprint', () => window.foldedInPrint = {count_folded})")
    folded = page.evaluate(count_folded)
    assert folded
    assert page.pdf().startswith(b"%PDF")
    assert (page.evaluate("window.foldedInPrint"), page.evaluate(count_folded)) == (0, folded)
