"""The depth `checksum` must see what an engine's own hash functions are blind to."""

import pytest

from airflow_dbt_audit.compare import compare

#: Each has the rows of A and of B.
ALIKE_TO_A_WEAK_HASH = [
    ("(1::bigint)", "(4294967296::bigint)"),
    ("(0)", "(NULL::int)"),
    ("(1.5)", "(-1.5)"),
    ("(1.0, 1.0)", "(10000.0, 10000.0)"),
    ("(0.0, 0.0)", "(NULL::numeric, NULL::numeric)"),
    ("('NaN'::numeric)", "(0.0)"),
    ("(0::float8, NULL::float8, NULL::float8)", "(NULL::float8, 0::float8, NULL::float8)"),
    ("(0::float8, 0::float8, 0::float8)", "(NULL::float8, NULL::float8, NULL::float8)"),
    ("(TIMESTAMP '2000-01-01 00:00:00.000001')", "(TIMESTAMP '2000-01-01 01:11:34.967296')"),
    ("(1, 2)", "(2, 1)"),
    ("(1, 1)", "(2, 2)"),
    ("('a', 'a')", "('b', 'b')"),
    ("(1, 'a'), (2, 'b')", "(1, 'b'), (2, 'a')"),
    ("(true, false)", "(false, true)"),
]


@pytest.mark.parametrize(("a", "b"), ALIKE_TO_A_WEAK_HASH)
def test_postgres_tells_these_rows_apart(postgres_warehouse, a, b):
    assert (
        compare(postgres_warehouse.hook, a_query=f"VALUES {a}", b_query=f"VALUES {b}", depth="checksum").equal is False
    )
