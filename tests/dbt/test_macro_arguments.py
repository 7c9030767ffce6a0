"""What the macros do before they query anything."""

import pytest

from tests.dbt.macro_runner import CompilationError, Macros, Relation


def test_while_dbt_parses_they_give_plain_columns_and_query_nothing(duckdb_warehouse):
    macros = Macros(duckdb_warehouse, "no_such_table", execute=False)
    assert macros.safe_select_list_from_profiles("t", "a", ["id", "x y"]) == 'a.id AS id,\na."x y" AS "x y"'
    assert macros.missing_defaults_map("t", ["id"]) == {}
    assert macros.safe_source(Relation("raw.t"), "id") == "(SELECT src.id AS id FROM raw.t AS src)"
    assert macros.queries == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"used_columns": []}, "at least one column"),
        ({"used_columns": ["id", 3]}, "used_columns must be a name or a list of names"),
        ({"renames": ["a", "b"]}, "renames must be a dictionary"),
        ({"profile_src": "profiles.audit"}, "profile_src must be a pair"),
        ({"table_name": None}, "table_name must be"),
        ({"table_name": "a.b.c.d"}, "is not a name"),
        ({"table_name": "nul\0"}, "NUL character"),
    ],
)
def test_a_bad_argument_is_named(duckdb_warehouse, arguments, message):
    with pytest.raises(CompilationError, match=message):
        Macros(duckdb_warehouse, "no_such_table").missing_defaults_map(
            **{"table_name": "t", "used_columns": ["id"]} | arguments
        )


def test_the_subquery_form_refuses_text_which_would_hide_a_dependency(duckdb_warehouse):
    with pytest.raises(CompilationError, match=r"takes source\(...\) or ref"):
        Macros(duckdb_warehouse, "no_such_table").safe_source("raw.account", ["id"])
