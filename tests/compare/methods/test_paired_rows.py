"""Postgres pairs two tables in two halves of their keys. No key may fall between the halves, or into both."""

import pytest

from airflow_dbt_audit.compare import compare
from tests.compare.comparing import conflicts, statuses

pytestmark = pytest.mark.warehouses("postgres")

EXPECTED = {"identical": 2700, "modified": 300, "added": 1, "removed": 1}
#: Each has a key in A and the equal key in B, as SQL over the number n.
KEYS = {
    "integer": ("n", "n"),
    "negative": ("-n", "-n::bigint"),
    "huge": ("9223372036854775807 - n", "9223372036854775807 - n"),
    "around zero": ("n - 1500", "n - 1500"),
    "integer and decimal": ("n", "n::numeric(10, 2)"),
    "decimal": ("n::numeric(10, 1)", "n::numeric(10, 3)"),
    "signed zero": ("(1500 - n)::float8", "-(n - 1500)::float8"),
    "text": ("'k' || n", "('k' || n)::char(9)"),
    "interval": ("n * INTERVAL '1 day'", "n * INTERVAL '24 hours'"),
    "money": ("n::money", "n::money"),
    "json": ("JSON_BUILD_OBJECT('n', n, 'm', 1)", "JSON_BUILD_OBJECT('m', 1.0, 'n', n)"),
}


def create(warehouse, a_key="n", b_key="n", kind="TABLE"):
    warehouse.run(
        f"CREATE {kind} a AS SELECT {a_key} AS id, n % 7 AS part, 0 AS v FROM GENERATE_SERIES(0, 3000) AS n",
        f"CREATE {kind} b AS SELECT {b_key} AS id, n % 7 AS part, (n % 10 = 0)::int AS v"
        " FROM GENERATE_SERIES(1, 3001) AS n",
    )


def compared(warehouse, **arguments):
    """The result, and the statement that paired the rows."""
    result = compare(warehouse.hook, a_relation="a", b_relation="b", explain=False, **arguments).to_dict()
    return result, next(sql for sql in warehouse.statements if "FULL JOIN" in sql)


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("key", [["id"], ["part", "id"], ["id", "part"]], ids="+".join)
def test_each_key_is_paired_once(warehouse, keys, key):
    create(warehouse, *keys)

    result, pairing = compared(warehouse, primary_key=key)

    assert (statuses(result), conflicts(result)) == (EXPECTED, {"v": 300})
    assert result["samples"]["identical"]
    assert pairing.count("FULL JOIN") == 2


def test_a_view_is_computed_once(warehouse):
    create(warehouse, kind="VIEW")

    result, pairing = compared(warehouse, primary_key="id")

    assert (statuses(result), pairing.count("FULL JOIN")) == (EXPECTED, 1)


def test_the_middle_of_a_masked_key_stands_in_no_statement(warehouse):
    create(warehouse, "n + 7770000", "n + 7770000")
    assert "7771500" in compared(warehouse, primary_key="id")[1]
    warehouse.statements.clear()

    result, _ = compared(warehouse, primary_key="id", mask_columns="id")

    assert statuses(result) == EXPECTED
    assert "7771500" not in "".join(warehouse.statements)
