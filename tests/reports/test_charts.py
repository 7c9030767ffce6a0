"""The arithmetic behind the pictures."""

from datetime import date

import pytest

from airflow_dbt_audit.reports.charts import Slice, Timeline, percent, stacked
from airflow_dbt_audit.reports.views.compare_samples import pieces


@pytest.mark.parametrize(
    ("part", "whole", "text"),
    [
        (0, 0, "0.00%"),
        (0, 5, "0.00%"),
        (1, 10**9, "<0.01%"),
        (1, 3, "33.33%"),
        (10**18 - 1, 10**18, ">99.99%"),
        (5, 5, "100.00%"),
    ],
)
def test_only_none_and_all_read_as_0_and_100_percent(part, whole, text):
    assert percent(part, whole) == text


def test_a_bar_leaves_out_empty_shares_and_leaves_room_for_blank_ones():
    parts = [Slice("a", 1, "good"), Slice("b", 0, "bad"), Slice("c", 1, "warn"), Slice("", 2, None)]
    assert [(share.label, start, width) for share, start, width in stacked(parts)] == [("a", 0, 25), ("c", 25, 25)]


def test_days_that_share_a_slot_are_added_up():
    year = Timeline(date(2025, 1, 1), date(2025, 12, 31))
    assert (year.days_per_slot, year.slots) == (6, 61)
    assert year.columns({"2025-01-01": 3, "2025-01-06": 1, "2025-12-31": 2}) == (
        "M0.1 100v-100h.8V100zM60.1 100v-50h.8V100z"
    )


@pytest.mark.parametrize(
    ("value", "other", "expected"),
    [
        ("aaa", "aa", ("aa", "a", "")),
        ("aa", "aaa", ("aa", "", "")),
        ("1.50", "2.50", ("", "1", ".50")),
        ("1", 1, ("", "1", "")),
    ],
)
def test_a_value_is_cut_around_its_difference(value, other, expected):
    assert pieces(value, other) == expected
