"""What many nights of counts amount to. No warehouse is needed."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import chain

import pytest

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.contents.json_keys import KeyCounts
from airflow_dbt_audit.drift.contents.profile_update import ScannedTable, with_contents
from airflow_dbt_audit.drift.contents.scan import ContentScan
from airflow_dbt_audit.drift.contents.watch import Watch
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.profiles.contents import TableContents
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect

ACCEPT = object()


def nights(scans, hours=24):
    """The changes after each night, against the first night or the last `ACCEPT`."""
    base = current = None
    seen = []
    for night, scan in enumerate(scans):
        if scan is ACCEPT:
            base = current
            continue
        at = datetime(2026, 1, 5, tzinfo=UTC) + night * timedelta(hours=hours)
        table = TableProfile(Relation("db", "raw", "t"), "table", (ProfiledColumn("c", "JSON"),), at)
        current = with_contents(
            table, current, ScannedTable(Watch(not (scan.filled or scan.keys), (), (), (), ()), scan)
        )
        current = current._replace(contents=TableContents.read(current.contents.text, "t"))
        base = base or current
        changes = Grader(DuckDBDialect()).changes("t", base, current)
        seen.append(" ".join(f"{each.column or ''} {each.change}".strip().removeprefix("table_") for each in changes))
    return seen


def sized(*counts):
    return nights([count if count is ACCEPT else ContentScan(count, {}, {}, {}) for count in counts])


@pytest.mark.parametrize(
    ("counts", "last"),
    [
        ([100, 0, 20, 100], ["emptied", "shrank", ""]),
        ([1000, 700, 490, 600], ["", "shrank", ""]),
        ([3, 1, 0], ["", "emptied"]),
        ([1000, 100, ACCEPT, 110, 0, 120], ["", "emptied", ""]),
        ([1000, 0, ACCEPT, 300, 0], ["", "emptied"]),
        ([900, 100, 950, 90, 980, 110, 0], ["", "emptied"]),
        ([1, 2, 3, 4, 4, 4, 4, 5], ["", "stalled", "stalled", ""]),
        ([1, 2, 3, 4, 4, 4, ACCEPT, 4], ["stalled", ""]),
        ([1, 2, 3, 4, 5, 5, 5, 6, 7, 8, 9, 10, 10, 10, 11], [""] * 8),
        ([5] * 10, [""] * 10),
    ],
)
def test_a_table_is_held_against_its_own_history(counts, last):
    assert sized(*counts)[-len(last) :] == last


@pytest.mark.parametrize(
    ("counts", "first"),
    [
        ([(10**9, 10**9), (10**9 + 3000, 10**9)], 1),
        ([(10**6, 600_000), (10**6 + 3000, 600_000)], 1),
        ([(100, 100), (104, 100), (108, 100), (112, 100)], 3),
        ([(1000, 900), (1000, 800), (1000, 600), (1000, 400)], 3),
        ([(10_000, 10_000), (10_000, 7000)], 1),
        ([(10_000, 10_000), (13_000, 11_000)], 1),
        ([(10_000, 10_000), (20_000, 17_000)], None),
        ([(1000, 50), (4000, 50)], None),
        ([(1000, 900), (2000, 1500), (500, 380)], None),
        ([(10**6, 500_000), (10**6 + 100, 499_800), (10**6 + 200, 500_300)], None),
    ],
)
def test_nulls_are_judged_by_what_the_new_rows_hold(counts, first):
    seen = nights([ContentScan(total, {"c": filled}, {}, {}) for total, filled in counts])
    assert next((night for night, changes in enumerate(seen) if changes == "c nulls_rose"), None) == first


def documents(loads):
    counts = (KeyCounts.of(0, [(json.dumps(each), 1) for each in load]) for load in loads)
    return nights([ContentScan(1, {}, {}, {"c": each}) for each in counts])


@pytest.mark.parametrize("is_appended", [True, False])
def test_optional_and_rare_keys_and_maps_by_id_are_no_news(is_appended):
    chance = random.Random(7)

    def document(night):
        maps = {
            "by_number": {str(night * 7 + 1): {"a": 1}, f"2026-01-{night + 1:02}": 1, f"cus_{1000 + night}": 1},
            "by_user": {f"user_{chance.randrange(8) + night * 8}": 1},
            "by_name": {"".join(chance.choices("ghijklmn", k=6)): 1},
        }
        optional = {"promo": 1} if night % 2 == 0 and chance.random() < 0.4 else {}
        rare = {f"debug_{'abcdefghijkl'[night]}": {"a": 1}} if chance.random() < 0.005 else {}
        return {"id": chance.choice([1, 1.5]), "note": chance.choice([None, "x"]), **maps, **optional, **rare}

    loads = [[document(night) for _ in range(300)] for night in range(12)]
    assert set(documents([chain(*loads[: n + 1]) for n in range(12)] if is_appended else loads)) == {""}


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({"a": {"b": 1, "c": 1}}, {"a": {"c": 1}}, "c.a.b key_missing"),
        ({"a": {"b": 1}}, {"a": "text"}, "c.a key_type_changed"),
        ({"@type": 1, "me@example.com": 1}, {"you@example.com": 1}, 'c."@type" key_missing'),
        ({"a": 1}, {"a": None}, "c.a key_missing"),
        ({"a": 1}, '{"a": 1}', "c key_type_changed"),
        ([{"line1": 1}], [{"line1": 1, "line2": 1, "a.b": 1}], 'c.line2 key_added c."a.b" key_added'),
    ],
)
def test_a_table_of_one_row_is_enough(before, after, changes):
    assert documents([[before], [after]]) == ["", changes]
