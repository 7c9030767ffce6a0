"""Headless Chromium, kept off the network."""

import shutil
from contextlib import contextmanager

from tests.support import require

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    """A Playwright browser. It keeps an event loop running in this thread, so run DAGs before opening it."""
    from playwright.sync_api import sync_playwright

    program = require(shutil.which("chromium"), "Chromium (Debian: apt-get install chromium)")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


def cells(page, rows):
    """The text of each cell of the rows that a selector finds."""
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(rows).evaluate_all(read)


def widths(page, shapes):
    """How many pixels wide each shape is drawn."""
    return page.locator(shapes).evaluate_all("shapes => shapes.map(shape => shape.getBoundingClientRect().width)")
