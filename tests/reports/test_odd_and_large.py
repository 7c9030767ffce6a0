"""Names and values that hold markup, a thousand columns or models, and results that were cut to fit an XCom."""

import json
from functools import reduce
from html import escape

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.drift import accept_profile, detect_drift, profile_history, safe_select, take_profile
from airflow_dbt_audit.reports.html import as_html
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.usage import check_usage
from tests.reports import scenes
from tests.reports.browser import cells

pytestmark = pytest.mark.slow

MARKUP = """"'></title></td></code><script>alert(1)</script><img src=x onerror=alert(2)>{{ 7 * 7 }}&amp;é"""
LONG = "long" * 60


def log_of(sandbox, name, *queries):
    """Arguments for a log in which each query ran long ago and last night, and which has no day without a row."""
    rows = [(query, MARKUP, time) for query in queries for time in ("2026-01-01", "2026-03-31")]
    rows += [("SELECT 1", MARKUP, f"2026-03-{day:02}") for day in range(1, 31)]
    table = sandbox.create_table(name, "query_text text, user_name text, start_time timestamptz", rows)
    return scenes.LAST_MONTH | {"log_table": table}


@pytest.fixture(scope="module")
def marked_up(sandbox):
    hook, name, key = sandbox.hook, sandbox.quote(MARKUP), f"key{MARKUP}"
    columns = f"{sandbox.quote(key)} text, {name} text, {LONG} text"
    old = sandbox.create_table(name, columns, [(MARKUP, "x", LONG), (LONG, MARKUP, "a\u202eb\u200b\xa0")])
    new = sandbox.create_table("new", columns, [(MARKUP, MARKUP, "y"), ("twice", "", ""), ("twice", "", "")])
    profiles = {"profile_table": "odd.profiles"}
    made = [
        compare(hook, a_relation=old, b_relation=new, primary_key=[key], b_relation_name=MARKUP),
        check_usage(hook, models=[old], columns="all", **log_of(sandbox, "odd_log", f"SELECT {name} FROM {old}")),
        take_profile(hook, tables=[old], **profiles),
    ]
    sandbox.run(f"ALTER TABLE {old} RENAME {name} TO {sandbox.quote(MARKUP + '2')}")
    take_profile(hook, tables=[old], **profiles)
    made += [
        detect_drift(hook, **profiles),
        safe_select(hook, table_name=old, alias="t", used_columns=[MARKUP], **profiles),
        profile_history(hook, **profiles),
        accept_profile(hook, **profiles),
        scenes.shop_change(made[0], MARKUP),
    ]
    return {result.kind: result for result in made}


@pytest.mark.parametrize(
    "kind", ["compare", "usage", "profile", "drift", "safe_select", "profile_history", "accept", "change_audit"]
)
def test_markup_stays_text_and_long_names_wrap(show, marked_up, kind):
    page = show(marked_up[kind], width=390)
    assert MARKUP[1:] in page.inner_text("main")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_character_that_reorders_text_or_cannot_be_seen_is_spelled_out(show, marked_up):
    assert cells(show(marked_up["compare"]), "#removed tbody tr") == [[LONG, MARKUP, "a\\u202eb\\u200b\\xa0"]]


def test_half_a_surrogate_pair_can_be_written(marked_up):
    assert b"\\ud800" in as_html(marked_up["compare"].to_dict() | {"warnings": ["\ud800"]}).encode()


@pytest.fixture(scope="module")
def large(sandbox):
    def select(value):
        return f"SELECT n AS id, {', '.join(f'{value(n)} AS c{n}' for n in range(999))} FROM range(3) AS t (n)"

    hook, profiles = sandbox.hook, {"profile_table": "large.profiles", "tables": ["wide"]}
    sandbox.run(f"CREATE TABLE wide AS {select(lambda n: 0)}", "CREATE SCHEMA many")
    sandbox.run(*(f"CREATE VIEW many.m{n} AS SELECT 1 AS id, 2 AS spare" for n in range(1000)))
    log = log_of(sandbox, "large_log", "SELECT id FROM many.m998")
    made = [
        compare(hook, a_relation="wide", b_query=select(lambda n: int(n == 998)), primary_key="id"),
        check_usage(hook, models=["many.*"], columns="all", **log),
    ]
    take_profile(hook, **profiles)
    sandbox.run("CREATE OR REPLACE TABLE wide AS SELECT 'x' AS id")
    take_profile(hook, **profiles)
    return {result.kind: result for result in (*made, detect_drift(hook, **profiles))}


@pytest.mark.parametrize(
    ("kind", "section", "name"),
    [("compare", "#columns", "c998"), ("usage", "#models", "many.m998"), ("drift", "#changes", "main.wide.c998")],
)
def test_all_of_a_thousand_are_shown_and_one_is_found_by_typing(show, large, kind, section, name):
    page = show(large[kind])
    assert page.locator(section).bounding_box()["height"] > 15_000
    page.fill(f"{section} input", f" {name.upper()}")
    assert [row[0] for row in cells(page, f"{section} tbody tr:not([hidden])")] == [name]
    assert page.inner_text(f"{section} output") == f"1 of 1000 match “{name.upper()}”"


def test_past_a_thousand_rows_columns_are_still_named_by_verdict(show, large):
    page = show(large["usage"])
    assert page.locator("#columns details tbody tr").count() == 1000
    first, last = (page.locator("#columns details").nth(place) for place in (0, -1))
    assert first.locator("summary code").inner_text() == "many.m998"
    assert last.locator("p").text_content() == "unknown id, spare"


def test_wide_samples_are_cut_and_say_so(show, sandbox):
    a, b = (
        f"SELECT n AS id, {', '.join(f'{v} AS c{n}' for n in range(60))} FROM range({v + 1}) AS t (n)" for v in (1, 2)
    )
    page = show(compare(sandbox.hook, a_query=a, b_query=b, primary_key="id"))
    assert [row[:2] for row in cells(page, "#modified tbody tr")][59::51] == [["0", "c59"], ["1", "and 10 more"]]
    assert "with 50 of 60 columns" in page.inner_text("#added summary")


@pytest.mark.parametrize("kind", ["compare", "usage", "drift", "change_audit", "profile", "profile_history", "accept"])
def test_a_page_can_be_drawn_after_each_cut(marked_up, kind):
    result = marked_up[kind]
    title = f"<title>{escape(result.summary.splitlines()[0])}</title>"
    for cut in result.cuts:
        result = result.after(cut)
        assert title in as_html(result.to_dict())


def test_an_abridged_page_says_what_is_missing_and_claims_no_silence(show, large):
    usage = large["usage"]
    smallest = reduce(Result.after, usage.cuts, usage).to_dict()
    page = show(usage.abridged(len(json.dumps(smallest))).to_dict())
    assert "left out: queries_by_day" in page.inner_text(".warnings")
    assert cells(page, "#models tbody tr")[-1][:3] == ["many.m998", "used", "left out"]
    assert "unused spare" in page.inner_text("#columns details[open]")
