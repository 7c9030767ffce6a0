"""Redraws the pictures in the docs: python -m tests.reports.pictures [folder]"""

import sys
from pathlib import Path

from tests.reports import scenes
from tests.reports.browser import chromium
from tests.support import ROOT
from tests.support.environment import isolate
from tests.support.sandboxes.duckdb import DuckDBSandbox

# The README has room for the first samples only.
CROPPED = "#modified ~ section, #reports"


def draw(folder=ROOT / "docs" / "images"):
    isolate()
    sandbox = DuckDBSandbox(None)
    with sandbox.cleanup:
        sandbox.open()
        usage = scenes.shop_usage(sandbox)
        results = [scenes.changed_orders(sandbox), scenes.shop_drift(sandbox, usage), usage]
        results = [scenes.payments_in_yen(sandbox), *results[1:], scenes.nights(sandbox, *results)]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1040, "height": 400})
        for result in results:
            page.set_content(result.to_html())
            page.locator(CROPPED).evaluate_all("parts => parts.forEach(part => part.remove())")
            page.screenshot(path=Path(folder, f"{result.kind}.png"), full_page=True)


if __name__ == "__main__":
    draw(*sys.argv[1:])
