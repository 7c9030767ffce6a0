"""Arguments as people type them and as templates render them."""

from datetime import UTC, date, datetime, timedelta

import pytest

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.errors import InputError

MIDNIGHT = datetime(2026, 1, 5, tzinfo=UTC)
SPELLINGS_OF_MIDNIGHT = [
    date(2026, 1, 5),
    datetime(2026, 1, 5),
    "2026-01-05\n",
    "20260105",
    "2026/1/5",
    "2026-01-05t00:00:00z",
    "2026-01-05 00:00 UTC",
    "2026-01-05T01:00:00+01:00",
    "2026-01-05 0:00",
    "20260105T010000+0100",
    "2026-01-04 16:00:00.000 -0800",
]


@pytest.mark.parametrize(
    ("read", "value", "expected"),
    [
        (arguments.flag, "False", False),
        (arguments.flag, " YES\r\n", True),
        (arguments.flag, 0, False),
        (arguments.number, " 0.5 ", 0.5),
        (arguments.whole_number, "1e3", 1000),
        (arguments.names, "a, b", ("a, b",)),
        (arguments.names, None, ()),
        (arguments.mapping, None, {}),
        (arguments.duration, "90", timedelta(seconds=90)),
        *((arguments.instant, spelling, MIDNIGHT) for spelling in SPELLINGS_OF_MIDNIGHT),
    ],
)
def test_a_value_is_read_however_it_is_spelt(read, value, expected):
    assert read("argument", value) == expected


@pytest.mark.parametrize(
    ("read", "values"),
    [
        (arguments.flag, ["maybe", "", None, 2]),
        (arguments.number, ["nan", "inf", "1e999", -1, "1,5", True, None, "{{ params.n }}"]),
        (arguments.whole_number, [1.5, "two", 10**400, "1.000"]),
        (arguments.text, ["", " \n", None, 7, b"bytes"]),
        (arguments.names, [7, {"a": 1}, ["a", ""], [["a"]], b"bytes", "['a', 'b']", '["a"]', "[]"]),
        (arguments.mapping, ["a=1", [("a", 1)], {1: "a"}]),
        (arguments.duration, ["1 day", timedelta(seconds=-1), timedelta.max]),
        (arguments.instant, ["05/01/2026", "2026-02-30", "yesterday", 2026, "0001-01-01T00:00+01:00"]),
        (arguments.instant, ["2026-01-05+02:00", "1711111111111", "2026-01-05 2:00 PM", "2026-01-05 02:00 CET"]),
    ],
)
def test_a_bad_value_is_refused_under_the_arguments_name(read, values):
    for value in values:
        with pytest.raises(InputError, match="the_argument"):
            read("the_argument", value)


def test_a_wrong_choice_lists_the_right_ones():
    assert arguments.choice("time_unit", " Day ", ["day", "hour"]) == "day"
    with pytest.raises(InputError, match="time_unit must be one of day, hour, not 'week'"):
        arguments.choice("time_unit", "week", ["day", "hour"])


@pytest.mark.parametrize(("value", "cause"), [("a\0b", "NUL"), ("caf\udce9", "not UTF-8")])
def test_text_that_no_driver_can_send_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        arguments.text("argument", value)
