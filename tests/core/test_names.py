"""Names as people type them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dbt_audit.core.names import MAX_NAME_LENGTH, NameRules, Part, match_name
from airflow_dbt_audit.errors import InputError

LOWER, UPPER = NameRules(fold=str.lower), NameRules(fold=str.upper)
BACKTICKS = NameRules(quote="`", quotes_hold_paths=True)


def stored(rules, text):
    return [rules.stored(part) for part in rules.split(text)]


@pytest.mark.parametrize(
    ("rules", "text", "parts"),
    [
        (LOWER, " Raw . Orders\r\n", ["raw", "orders"]),
        (UPPER, 'db."Raw".orders', ["DB", "Raw", "ORDERS"]),
        (LOWER, '"a.b"."say ""hi"""', ["a.b", 'say "hi"']),
        (LOWER, '"x; DROP TABLE y --"', ["x; DROP TABLE y --"]),
        (BACKTICKS, "`my-project.raw.Orders`", ["my-project", "raw", "Orders"]),
        (BACKTICKS, "my-project.`raw`.orders", ["my-project", "raw", "orders"]),
    ],
)
def test_a_name_is_split_and_folded_by_the_warehouses_rules(rules, text, parts):
    assert stored(rules, text) == parts


@pytest.mark.parametrize("text", ["", " ", ".", "a.", ".a", "a..b", '"open', '""', 'a"b"', '"a"b', "a.b.c.d"])
def test_what_is_not_a_name_says_what_to_write(text):
    with pytest.raises(InputError, match=r"schema\.table"):
        LOWER.parse(text)


def test_an_empty_part_inside_backticks_is_refused():
    with pytest.raises(InputError, match="empty"):
        BACKTICKS.parse("`project..orders`")


def test_an_over_long_name_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="longer than") as raised:
        LOWER.parse("x" * (MAX_NAME_LENGTH + 1))
    assert len(str(raised.value)) < 200


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([LOWER, UPPER]), st.lists(st.text("aB .\"`\\%*\n'ß日", min_size=1), min_size=1, max_size=3))
def test_any_stored_name_can_be_spelt_and_read_back(rules, names):
    assert stored(rules, rules.spell(*names)) == names
    assert not rules.parse(rules.spell(*names)).wildcard


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("orders", ["ORDERS"]),
        ('"orders"', ["orders"]),
        ("items", ["Items"]),
        ('"items"', []),
        ("sf_*", ["SF_A", "sf_[b]"]),
        ("sf_[?]", ["sf_[b]"]),
        ('"sf_*"', []),
        ("*a" * 40 + "*b", []),
    ],
)
def test_a_part_picks_what_the_warehouse_would_else_the_only_fit(text, expected):
    [part] = UPPER.split(text)
    assert UPPER.pick(part, ["ORDERS", "orders", "Items", "SF_A", "sf_[b]", "sfx", "a" * 200]) == expected


def test_a_name_that_fits_two_spellings_is_an_error():
    with pytest.raises(InputError, match="'ItemS' or 'Items'"):
        UPPER.pick(Part("items"), ["Items", "ItemS"])


@pytest.mark.parametrize(
    ("typed", "found"), [("id", "id"), ("ID", "ID"), (" unit cost\r\n", "Unit Cost"), ('"Unit Cost"', "Unit Cost")]
)
def test_a_column_matches_exactly_else_loosely(typed, found):
    assert match_name(typed, ["id", "ID", "Unit Cost"], where="t") == found


def test_an_unknown_column_lists_the_nearest_first():
    with pytest.raises(InputError, match=r"no column 'amout' in orders\. Nearest: AMOUNT,"):
        match_name("amout", ["ID", "NOTE", "AMOUNT", "TOWN"], where="orders")
