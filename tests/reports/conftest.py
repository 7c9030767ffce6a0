"""Results of the real jobs, made once, and a browser to look at them."""

import pytest

from airflow_dbt_audit.reports.html import as_html
from tests.reports.browser import chromium
from tests.support.sandboxes.duckdb import DuckDBSandbox


@pytest.fixture(scope="module")
def sandbox():
    """One DuckDB file for a whole module."""
    sandbox = DuckDBSandbox(None)
    with sandbox.cleanup:
        sandbox.open()
        yield sandbox


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    """`show(result)` opens a result's file in Chromium. Any request, dialog or console message fails the test."""
    incidents = []
    context = browser.new_context()

    def open_page(result, width=1100, **media):
        path = tmp_path / "report.html"
        path.write_text(as_html(result) if isinstance(result, dict) else result.to_html(), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(**media)
        page.on("request", lambda request: request.url == path.as_uri() or incidents.append(request.url))
        for event in ("console", "dialog", "pageerror"):
            page.on(event, lambda incident: incidents.append(incident))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert incidents == []
