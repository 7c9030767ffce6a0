"""Metabase's background scans are no reads, and no query that a person asked for is taken for one."""

import pytest

from airflow_dbt_audit.usage.logs.background_scans import scan_certainty
from tests.usage.query_logs import BOUNDS, ago, built, by_name, check, create_log, create_models, pick, query

BARE, NAMED = "-- Metabase\n", "-- Metabase:: userID: 7 queryType: MBQL queryHash: 4f\n"
REMARK = '\n\n-- {"client":"Metabase","context":null,"queryType":"query","userId":null,"cardId":null}'
FINGERPRINT = 'SELECT "t"."id" AS "id", SUBSTRING("t"."note", 1, 1234) AS "substring12" FROM "s"."t" LIMIT 10000'
NUMBERS = 'SELECT "t"."id" AS "id", "t"."from" AS "from" FROM "s"."t" LIMIT 10000'
VALUES = 'SELECT "t"."id" AS "id" FROM "s"."t" GROUP BY "t"."id" ORDER BY "t"."id" ASC LIMIT 1000'


@pytest.mark.parametrize(
    ("text", "certainty"),
    [
        (BARE + FINGERPRINT, "sure"),
        (FINGERPRINT.replace('"', "`"), "sure"),
        (BARE.replace("\n", "\r\n") + FINGERPRINT.lower() + ";", "sure"),
        (
            'SELECT CASE WHEN 50000 < LENGTH(CAST("t"."j" AS TEXT)) THEN NULL ELSE "t"."j" END FROM "t" LIMIT 500',
            "sure",
        ),
        (BARE + FINGERPRINT.replace(", 1, 1234", ",1,1234").replace('"', ""), "sure"),
        (NUMBERS + REMARK, "sure"),
        (VALUES + REMARK, "likely"),
        (BARE + NUMBERS, "likely"),
        (BARE + VALUES, "likely"),
        (BARE + NUMBERS.replace("10000", "$1"), "likely"),
        (NUMBERS, None),
        (NAMED + FINGERPRINT, None),
        (NAMED + VALUES, None),
        (VALUES + REMARK.replace('"userId":null', '"userId":7'), None),
        (VALUES + REMARK.replace('"cardId":null', '"cardId":3'), None),
        (BARE + NUMBERS.replace("10000", "2000"), None),
        (BARE + FINGERPRINT.replace(" LIMIT", ' WHERE "t"."id" = 3 LIMIT'), None),
        (BARE + FINGERPRINT.replace('"t"."id" AS', "(SELECT max(id) FROM s.u) AS"), None),
        (f"{BARE}{FINGERPRINT}; select id from s.u limit 10000", None),
        ("select substring(note, 1, 1234) from s.t limit 10000", None),
    ],
)
def test_only_what_no_person_sends_is_surely_a_scan(text, certainty):
    assert scan_certainty(text) == certainty


def scans_of(warehouse, **arguments):
    def on(table, text):
        columns = text.replace('"t".', "").replace(', "from" AS "from"', "").replace('"s"."t"', f"{{s}}.{table}")
        return [
            query(columns.replace('"id"', "id").replace('"note"', "note").replace('"substring12"', alias), days)
            for days in (1, 1.1, 40)
        ]

    names, alias = ["scanned", "listed", "asked", "guest"], warehouse.quote("substring12")
    rows = [
        *(row for name in names for row in on(name, BARE + FINGERPRINT)),
        *on("listed", BARE + VALUES),
        *on("asked", NAMED + FINGERPRINT),
        *on("guest", BARE + FINGERPRINT.replace("10000", "2000")),
    ]
    log_table = create_log(warehouse, [*BOUNDS, *built(*names), *rows])
    return check(warehouse, models=create_models(warehouse, *names), log_table=log_table, **arguments)


def test_scans_are_set_aside_and_shown(warehouse):
    result = scans_of(warehouse)

    assert pick(by_name(result), "verdict", "user_queries", "background_scans", "last_queried_at") == {
        "scanned": ("unused", 0, 2, None),
        "listed": ("unknown", 0, 4, None),
        "asked": ("used", 2, 2, ago(1).isoformat()),
        "guest": ("used", 2, 2, ago(1).isoformat()),
    }
    assert "set ignore_scans to likely" in result.summary
    assert "Set aside 10 background scans" in result.summary


@pytest.mark.parametrize(("ignore_scans", "verdict"), [("likely", "unused"), ("none", "used")])
def test_the_user_may_settle_what_scans_are(duckdb_warehouse, ignore_scans, verdict):
    found = pick(by_name(scans_of(duckdb_warehouse, ignore_scans=ignore_scans)), "verdict")
    assert found == {"scanned": verdict, "listed": verdict, "asked": "used", "guest": "used"}
