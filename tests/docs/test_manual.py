"""The manual says what the product does: its outputs, messages, paths and reference are the real ones."""

import ast
import re
from pathlib import Path

import pytest

from scripts import reference
from tests.docs.examples import BLOCK, MANUAL, TUTORIAL, WITH_EXAMPLES, play, scratch_folder
from tests.support import ROOT

PACKAGE = ROOT / "airflow_dbt_audit"
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", ROOT / "example_dags/README.md"]


def name_of(page):
    return str(page.relative_to(ROOT))


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def texts_in(source):
    """Return each string of a module, with `...` for the values that an f-string fills in."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "..." for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_examples_run_and_print_what_the_page_shows(page):
    with scratch_folder(page):
        assert page.read_text() == play(page, {}), "To rewrite the outputs, run: make manual"


def test_the_tutorials_dag_passes_in_airflow_and_writes_its_report(run_dag):
    variables = {}
    with scratch_folder(TUTORIAL):
        play(TUTORIAL, variables)
        assert run_dag(variables["dag"]).states == {"compare_orders": "success"}
        assert "amount within 0.5" in Path("orders.html").read_text()


def test_the_reference_is_current():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "To rewrite the reference, run: make manual"


def test_each_message_in_troubleshooting_is_in_the_source():
    quoted = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    source = "\n".join(text for path in PACKAGE.rglob("*.py") for text in texts_in(path.read_text()))
    assert quoted
    assert [message for message in quoted if message.strip(". ") not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_row_of_a_table_is_on_one_line(page):
    rows = re.findall(r"^\| .*", BLOCK.sub("", page.read_text()), re.MULTILINE)
    assert [row for row in rows if not row.endswith("|")] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


def test_the_paths_in_the_contributors_guide_exist():
    paths = re.findall(
        r"`([\w./-]+(?:/|\.py|\.txt|\.toml|\.html|\.sql|\.yml))`", (ROOT / "CONTRIBUTING.md").read_text()
    )
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())] == []
