"""Redraws the pictures in the docs: python -m tests.reports.pictures [folder]"""

import sys
from pathlib import Path

from tests.reports import scenes
from tests.reports.browser import chromium
from tests.support import ROOT
from tests.support.environment import isolate
from tests.support.sandboxes.duckdb import DuckDBSandbox


def draw(folder=ROOT / "docs" / "images"):
    isolate()
    sandbox = DuckDBSandbox(None)
    with sandbox.cleanup:
        sandbox.open()
        usage = scenes.shop_usage(sandbox)
        pictures = {
            "compare": (scenes.changed_orders(sandbox), "#modified"),
            "drift": (scenes.shop_drift(sandbox, usage), "main"),
            "usage": (usage, "main"),
        }
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1040, "height": 400})
        for name, (result, last) in pictures.items():
            page.set_content(result.to_html())
            box = page.locator(last).bounding_box()
            clip = {"x": 0, "y": 0, "width": 1040, "height": box["y"] + box["height"]}
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True, clip=clip)


if __name__ == "__main__":
    draw(*sys.argv[1:])
