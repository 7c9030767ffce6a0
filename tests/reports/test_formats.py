"""Text, Markdown and HTML are drawn from one view, for a result or for any dictionary that a release stored."""

import json
import re
from html import unescape

import pytest

from airflow_dbt_audit.reports import render
from airflow_dbt_audit.reports.blocks import GridColumn
from airflow_dbt_audit.reports.views import VIEWS
from airflow_dbt_audit.reports.views.change_audit import ChangeAuditView
from airflow_dbt_audit.results.kinds import RESULT_TYPES, as_result
from tests.results.stored import STORED

FORMATS = ("text", "markdown", "html")


def words(report):
    return set(re.findall(r"[^\W_]+", unescape(report).lower()))


def test_every_kind_has_a_view():
    assert VIEWS.keys() == RESULT_TYPES.keys()


@pytest.mark.parametrize("name", STORED)
def test_the_formats_agree_on_every_stored_result(name):
    text, markdown, page = (render(STORED[name], each) for each in FORMATS)

    assert text.splitlines()[0] == STORED[name]["summary"].splitlines()[0]
    assert words(text) == words(markdown)
    # The page draws shares as bars where there are few rows, so only whole numbers are looked for.
    figures = set(re.findall(r"(?<![\d.,])\d[\d,]*\d(?![\d.,%])", text))
    assert {figure for figure in figures if figure not in page} == set()


@pytest.mark.parametrize("format_name", [*FORMATS, "json"])
def test_a_result_and_its_dictionary_give_the_same_report(format_name):
    result = as_result(STORED["0.2.0 usage"])
    assert render(result, format_name) == render(json.loads(json.dumps(result.to_dict())), format_name)


def test_a_column_that_is_added_to_a_view_shows_in_every_format(monkeypatch):
    columns, added = ChangeAuditView._columns, GridColumn("Node", lambda model: model.unique_id)
    monkeypatch.setattr(ChangeAuditView, "_columns", lambda view: [*columns(view), added])

    for format_name in FORMATS:
        assert "model.shop.orders" in render(STORED["0.2.0 change_audit"], format_name)


def test_a_column_whose_last_read_was_cut_is_not_said_to_be_unread():
    whole, cut = (render(STORED[name], "text") for name in ("0.2.0 usage", "0.2.0 usage after 1 cuts"))
    assert "none seen" in whole
    assert "none seen" not in cut
