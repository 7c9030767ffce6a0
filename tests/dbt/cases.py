"""The one table of cases that `safe_select` and the dbt macros must both pass, and the warehouse that it is about."""

import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

from airflow_dbt_audit.drift import accept_profile, take_profile

HOSTILE = "it's \"x\" \\' %s {{ 1 }} {% raw %} -- */ /* ; $$ é\n\\"
#: BigQuery allows few marks in a column's name, and fakesnow cannot create one with an apostrophe.
ODD_NAMES = {"bigquery": "é % # & 'x'", "snowflake": 'é "x" \\ % {{ 1 }} */ --\n;'}
ODD_NAME = "é \"x\" 'y' \\ % {{ 1 }} */ --\n;"
ODD = "<odd name>"


class Case(NamedTuple):
    table_name: str
    used_columns: list
    #: The query's only row, or None for no rows, or a pattern that the error must match.
    expected: tuple | str | None
    #: The keys of missing_defaults.
    defaulted: tuple = ()
    options: dict = {}  # noqa: RUF012


ALL_GONE = ["memo", "amt", "day", "stamp", "instant", "gone", "doc"]
CASES = {
    "present_columns_keep_the_given_order": Case("account", ["name", "id"], ("Ann", 1)),
    "names_in_any_case_with_stray_blanks": Case(" Account ", [" NAME", "Id "], ("Ann", 1)),
    "each_category_has_a_typed_default": Case(
        "account",
        ALL_GONE,
        ("__MISSING__", 0, date(1900, 1, 1), datetime(1900, 1, 1), datetime(1900, 1, 1, tzinfo=UTC), False, None),
        tuple(ALL_GONE),
    ),
    "a_reserved_word_is_quoted": Case("account", ["id", "amt", "from"], (1, 0, "__MISSING__"), ("amt", "from")),
    "an_added_column_is_read": Case("account", ["phone"], ("555",)),
    "a_retyped_column_is_not_cast": Case("account", ["code"], ("x7",)),
    "a_change_of_case_reads_the_real_column": Case("account", ["NetSales"], (9,)),
    "defaults_by_category": Case(
        "account",
        ["memo", "amt", "day", "gone"],
        ("", -1, date(2000, 2, 29), True),
        ("memo", "amt", "day", "gone"),
        {
            "defaults": {
                "default_varchar": "",
                "default_numeric": "-1",
                "default_date": "2000-02-29",
                "default_boolean": "True",
            }
        },
    ),
    "a_columns_own_default_wins": Case(
        "account",
        ["amt", "memo", "instant", "name"],
        (Decimal("1.25"), None, datetime(2020, 1, 1, 10, tzinfo=UTC), "Ann"),
        ("amt", "memo", "instant"),
        {"column_defaults": {"AMT": 1.25, "memo": None, "instant": "2020-01-01T12:00+02:00", "name": "unused"}},
    ),
    "a_default_that_does_not_fit_is_null": Case(
        "account",
        ["amt", "day", "gone"],
        (None, None, None),
        ("amt", "day", "gone"),
        {"column_defaults": {"amt": 1e40, "day": "2023-02-29", "gone": "1 OR 1=1"}},
    ),
    "hostile_names_and_defaults_stay_text": Case(
        "hostile",
        [ODD, f"{ODD} gone"],
        (5, HOSTILE),
        (f"{ODD} gone",),
        {"defaults": {"default_varchar": HOSTILE}},
    ),
    "a_hostile_table_name_stays_text": Case("x' OR 'a'='a \\", ["id"], "no current profile"),
    "a_missing_required_column_fails": Case(
        "account",
        ["id", "amt", "memo"],
        "Required columns are missing .*: 'amt'.",
        (),
        {"required_columns": ["id", "amt"]},
    ),
    "a_present_required_column_passes": Case(
        "account", ["id", "memo"], (1, "__MISSING__"), ("memo",), {"required_columns": "id"}
    ),
    "a_rename_is_not_guessed": Case("account", ["tel"], ("__MISSING__",), ("tel",)),
    "a_confirmed_rename_is_read_and_counts_as_present": Case(
        "account", ["tel"], ("555",), (), {"renames": {"tel": "phone"}, "required_columns": ["tel"]}
    ),
    "a_column_that_is_there_beats_its_rename": Case("account", ["name"], ("Ann",), (), {"renames": {"name": "title"}}),
    "a_rename_to_nothing_fails": Case("account", ["tel"], "no column 'fone'", (), {"renames": {"tel": "fone"}}),
    "an_old_name_that_was_never_profiled_is_read_from_its_successor": Case(
        "account", ["mobile"], ("555",), (), {"renames": {"Mobile": "phone"}, "required_columns": ["mobile"]}
    ),
    "renames_are_followed_in_a_chain": Case(
        "account", ["tel", "cell"], ("555", "555"), (), {"renames": {"tel": "cell", "cell": "phone"}}
    ),
    "a_loop_of_renames_ends_in_a_default": Case(
        "account", ["amt"], (0,), ("amt",), {"renames": {"amt": "old", "old": "amt"}}
    ),
    "a_never_profiled_name_whose_successor_has_gone_gets_its_default": Case(
        "account", ["total"], (0,), ("total",), {"renames": {"total": "amt"}}
    ),
    "a_mistyped_old_name_does_not_become_a_default": Case(
        "account", ["tel"], "no column '(?i:tell)'", (), {"renames": {"tell": "phone"}}
    ),
    "an_unused_rename_of_another_environment_does_no_harm": Case(
        "account", ["id"], (1,), (), {"renames": {"mobile": "phone"}}
    ),
    "an_accepted_rename_is_read": Case("account", ["mail"], ("a@b",), (), {"required_columns": ["mail"]}),
    "a_calls_own_rename_beats_the_accepted_one": Case(
        "account", ["mail"], ("555",), (), {"renames": {"mail": "phone"}}
    ),
    "the_word_null_gives_typed_nulls": Case("account", ALL_GONE, (None,) * 7, tuple(ALL_GONE), {"defaults": " NULL"}),
    "a_columns_own_default_beats_the_word_null": Case(
        "account", ["amt", "memo"], (2, None), ("amt", "memo"), {"defaults": "null", "column_defaults": {"amt": 2}}
    ),
    "another_word_for_defaults_fails": Case("account", ["id"], "or the word 'null'", (), {"defaults": "zero"}),
    "a_retired_column_is_still_defaulted": Case("account", ["old"], (0,), ("old",)),
    "an_unknown_column_fails": Case("account", ["id", "nmae"], "no column 'nmae' in any schema profile"),
    "a_default_for_an_unknown_column_fails": Case(
        "account", ["id"], "no column 'x'", (), {"column_defaults": {"x": 1}}
    ),
    "a_repeated_column_fails": Case("account", ["id", "ID"], "twice"),
    "an_unprofiled_table_fails": Case("nothing", ["id"], "no current profile"),
    "an_absent_current_profile_fails": Case("account", ["id"], "no current profile", (), {"current_profile": "next"}),
    "without_a_base_the_current_columns_are_read": Case("account", ["id"], (1,), (), {"base_profile": "none"}),
    "a_fresh_profile_passes": Case("account", ["id"], (1,), (), {"max_profile_age": 3600}),
    "a_stale_profile_fails": Case("account", ["id"], "older than max_profile_age", (), {"max_profile_age": 0.001}),
    "an_ambiguous_bare_name_fails": Case("twin", ["id"], "ambiguous: it could mean .*(?i:twin) or "),
    "a_schema_tells_twins_apart": Case("<other>.twin", ["id", "extra"], (2, 0), ("extra",)),
    "a_twins_columns_are_its_own": Case("<schema>.twin", ["extra"], "no column 'extra'"),
    "a_missing_table_fails": Case("returns", ["id"], "is missing.*allow_missing_table"),
    "a_missing_table_gives_no_rows_on_request": Case(
        "returns", ["id", "amt"], None, ("id", "amt"), {"allow_missing_table": True}
    ),
}
#: Snowflake's catalog does not tell an object's fields.
STRUCT_CASES = {
    "a_struct_field_is_a_column": Case("nested", ["addr.zip", "addr.town"], (7, "__MISSING__"), ("addr.town",)),
    "a_field_in_an_array_fails": Case("nested", ["lines.n"], "inside the array"),
}


class Scene:
    """Sources that were profiled, then drifted, and were profiled again."""

    def __init__(self, sandbox):
        self.sandbox, self.other = sandbox, sandbox.new_schema()
        self.odd = ODD_NAMES.get(sandbox.name, ODD_NAME)
        self.profile_table = sandbox.relation("profiles", sandbox.new_schema())
        self._before()
        self._profile()
        self._after()
        self._profile()
        account = sandbox.relation("account")
        renames = {f"{account}.mail": "email"}
        accept_profile(sandbox.hook, profile_table=self.profile_table, tables=account, columns="old", renames=renames)

    def _profile(self):
        take_profile(self.sandbox.hook, profile_table=self.profile_table, schemas=[self.sandbox.schema, self.other])

    def _odd(self, ending=""):
        return '"{}"'.format((self.odd + ending).replace('"', '""'))

    def _before(self):
        create = self.sandbox.create_table
        create(
            "account",
            'id int, name text, "NetSales" int, code int, tel text, old int, memo varchar(3), amt decimal(8, 2),'
            ' "from" text, day date, stamp timestamp, instant timestamptz, gone boolean, doc json, mail text',
        )
        create("hostile", f"{self._odd()} int, {self._odd(' gone')} text")
        create("returns", "id int, amt decimal(8, 2)")
        create("twin", "id int", [(1,)])
        create("twin", "id int, extra int", schema=self.other)
        create("nested", "addr struct(zip int, town text), lines struct(n int)[]")

    def _after(self):
        create = self.sandbox.create_table
        create(
            "account",
            'id int, name text, "netsales" int, code text, phone text, email text',
            [(1, "Ann", 9, "x7", "555", "a@b")],
        )
        create("hostile", f"{self._odd()} int", [(5,)])
        self.sandbox.drop_table("returns")
        create("twin", "id int", [(2,)], schema=self.other)
        if self.sandbox.name == "postgres":
            # A column's composite type changes in place.
            self.sandbox.run("ALTER TYPE struct_0 DROP ATTRIBUTE town", "INSERT INTO nested VALUES (ROW(7), NULL)")
        else:
            create("nested", "addr struct(zip int), lines struct(n int)[]", [({"zip": 7}, [])])

    def cases(self):
        """The cases, with this warehouse's names filled in."""
        names = {"<schema>": self.sandbox.schema, "<other>": self.other, ODD: self.odd}

        def filled(text):
            return re.sub("<[a-z ]+>", lambda slot: names[slot[0]], text)

        return {
            name: case._replace(
                table_name=filled(case.table_name),
                used_columns=list(map(filled, case.used_columns)),
                defaulted=tuple(map(filled, case.defaulted)),
            )
            for name, case in (CASES | STRUCT_CASES).items()
        }


def as_jinja(value):
    """Jinja reads JSON, but for null, and a string may hold braces of any kind."""
    return re.sub(r"([:,] |\[)null\b", r"\1none", json.dumps(value))


def unmarked(sql):
    """A macro's SQL without the comments around its select list."""
    return re.sub(r"/\* safe_select \w{8} .* \*/\n|\n/\* end safe_select \w{8} \*/", "", sql)
