"""What only the Python function has. The cases that it shares with the dbt macros are in tests/dbt."""

import json
import logging

import pytest

from airflow_dbt_audit.arguments.safe_select import SafeSelectArguments
from airflow_dbt_audit.drift import safe_select, take_profile
from airflow_dbt_audit.errors import InputError, WarehouseError
from tests.support.manifests import moved_to, shop_manifest

#: A snapshot takes seconds on the BigQuery emulator, where tests/dbt checks the same SQL against one set of profiles.
QUICK_TO_PROFILE = ("duckdb", "postgres", "snowflake")


class Account:
    """A source table that is profiled each time it changes."""

    def __init__(self, sandbox):
        self.sandbox, self.profile_table = sandbox, sandbox.relation("profiles")

    def becomes(self, columns, *rows):
        self.sandbox.create_table("account", columns, rows)
        self.profile()

    def profile(self):
        take_profile(self.sandbox.hook, profile_table=self.profile_table, tables=self.sandbox.relation("account"))

    def select(self, *used_columns, table_name="account", **options):
        return safe_select(
            self.sandbox.hook,
            profile_table=self.profile_table,
            table_name=table_name,
            used_columns=used_columns,
            **options,
        )

    def rows(self, sql):
        return [tuple(row) for row in self.sandbox.rows(sql)]

    def described(self, query):
        return [(column.name, column.type) for column in self.sandbox.hook.describe(query)]


@pytest.mark.warehouses(*QUICK_TO_PROFILE)
def test_a_filter_on_a_column_works_while_it_is_gone_and_reads_it_again_once_it_is_back(warehouse):
    account = Account(warehouse)

    def kept():
        return account.rows(
            f"SELECT id FROM ({account.select('id', 'gone').query}) AS t WHERE NOT COALESCE(gone, FALSE)"
        )

    account.becomes("id int, gone boolean", (1, True))
    assert kept() == []
    account.becomes("id int", (1,))
    assert kept() == [(1,)]
    account.becomes("id int, gone boolean", (1, True))
    assert kept() == []


@pytest.mark.warehouses(*QUICK_TO_PROFILE)
def test_defaults_have_the_base_profiles_names_and_types_even_when_the_table_is_missing(warehouse):
    account, used = Account(warehouse), ("id", "amt", "from")
    account.becomes('id int, amt decimal(8, 2), "from" text')
    whole = account.described(account.select(*used).query)
    account.becomes("id int")
    assert account.described(account.select(*used).query) == whole
    warehouse.drop_table("account")
    account.profile()
    empty = account.select(*used, allow_missing_table="True")
    assert account.described(empty.query) == whole
    assert (empty.table_missing, account.rows(empty.query)) == (True, [])
    with pytest.raises(InputError, match="Required columns are missing"):
        account.select(*used, allow_missing_table=True, required_columns=["id"])


def test_substitutions_are_logged_and_reported(duckdb_warehouse, caplog):
    account = Account(duckdb_warehouse)
    account.becomes("id int, tel text, n tinyint")
    assert not account.select("id").has_findings
    account.becomes("id int, phone text")
    with caplog.at_level(logging.WARNING):
        result = account.select("id", "tel", "n", alias="a", renames={"tel": "phone"}, column_defaults={"n": 300})
    assert result.select_list == 'a."id" AS "id",\na."phone" AS "tel",\nCAST(NULL AS TINYINT) AS "n"'
    assert list(result.warnings) == [
        "main.account: column 'tel' is read from 'phone'.",
        "main.account: column 'n' is missing, so it is CAST(NULL AS TINYINT). Its default does not fit the type.",
    ]
    assert caplog.messages[-2:] == list(result.warnings)
    assert result.datasets == ([("warehouse", "main", "account")], [])
    assert (result.passed, result.has_findings) == (True, True)
    assert result.summary.splitlines()[0] == "main.account: 1 of 3 used columns missing."
    assert [column["status"] for column in result.to_dict()["columns"]] == ["present", "renamed", "missing"]
    assert result.select_list in result.to_text()
    assert "| n | missing | CAST(NULL AS TINYINT) |" in result.to_markdown()


def test_a_thousand_columns_take_no_more_statements_than_one_and_are_never_cut(duckdb_warehouse):
    account, names = Account(duckdb_warehouse), [f"c{number}" for number in range(1000)]
    account.becomes(", ".join(f"{name} int" for name in names))
    sent = duckdb_warehouse.statements
    sent.clear()
    account.select("c0")
    for_one = len(sent)
    result = account.select(*names)
    assert len(sent) == 2 * for_one
    smaller = result.abridged(len(json.dumps(result.to_dict())) - 1).to_dict()
    assert (smaller["select_list"], smaller["query"], smaller["columns"]) == (result.select_list, result.query, [])


def test_a_source_call_names_the_table(duckdb_warehouse, tmp_path):
    account = Account(duckdb_warehouse)
    account.becomes("id int")
    manifest = moved_to(duckdb_warehouse, shop_manifest(), tmp_path / "manifest.json")
    assert account.select("id", table_name="source('sfdc', 'account')", manifest=manifest).table == "main.account"


def test_a_mistyped_table_gets_the_nearest_profiled_names(duckdb_warehouse):
    account = Account(duckdb_warehouse)
    account.becomes("id int")
    with pytest.raises(InputError, match=r"Nearest: main\.account"):
        account.select("id", table_name="acount")


def test_without_a_profile_table_there_is_no_current_profile_and_nothing_is_created(duckdb_warehouse):
    with pytest.raises(InputError, match="no current profile"):
        Account(duckdb_warehouse).select("id")
    assert duckdb_warehouse.rows("SHOW TABLES") == []


def test_a_permission_error_is_not_a_missing_table(postgres_warehouse):
    from airflow_dbt_audit.hooks import get_audit_hook

    account = Account(postgres_warehouse)
    account.becomes("id int")
    with pytest.raises(WarehouseError, match="permission denied"):
        safe_select(
            get_audit_hook(postgres_warehouse.connect_as("safe_select_stranger")),
            profile_table=account.profile_table,
            table_name="account",
            used_columns=["id"],
            allow_missing_table=True,
        )


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"used_columns": []}, "at least one column"),
        ({"used_columns": ["id", 3]}, "must be text"),
        ({"table_name": " "}, "table_name must be text"),
        ({"table_name": "source('a', 'b')"}, "needs manifest"),
        ({"defaults": {"varchar": "x"}}, "must be one of default_varchar"),
        ({"column_defaults": {"id": [1]}}, "A default must be"),
        ({"renames": ["a", "b"]}, "must be a dictionary"),
        ({"allow_missing_table": "perhaps"}, "allow_missing_table must be"),
    ],
)
def test_bad_arguments_are_refused_while_the_dag_is_parsed(known, message):
    with pytest.raises(InputError, match=message):
        SafeSelectArguments.check({"profile_table": "p", "table_name": "t", "used_columns": "id", **known})
