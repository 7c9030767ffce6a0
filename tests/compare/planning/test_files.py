"""A CSV or Parquet file is one side, and reading it never makes different values equal."""

import duckdb
import pytest
from upath import UPath

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import AuditError, InputError
from tests.compare.comparing import conflicts, statuses

COLUMNS = "id int, code text, amount decimal(8, 2), day date, seen timestamptz, ok boolean"
ROWS = [
    (1, "007", "1234.50", "2025-01-31", "2025-01-31 12:00:00+00:00", True),
    (2, "", "0.25", "2025-02-01", "2025-02-01 00:00:00+00:00", False),
    (3, None, None, None, None, None),
]
CSV = """id,code,amount,day,seen,ok
1,007,1234.5,2025-01-31,2025-01-31 13:00:00+01,true
2,"",0.25,2025-02-01,2025-02-01T00:00:00Z,f
3,,,,\\N,
"""


@pytest.fixture
def against(duckdb_warehouse, tmp_path):
    """Compares a CSV of this text with the table of ROWS."""
    table = duckdb_warehouse.create_table("t", COLUMNS, ROWS)

    def run(text, **options):
        (path := tmp_path / "export [1].CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
        return compare(duckdb_warehouse.hook, a_relation=table, b_file=path, primary_key="id", **options).to_dict()

    return run


def test_a_csv_is_read_as_the_other_sides_types(warehouse, tmp_path):
    table, details = warehouse.create_table("t", COLUMNS, ROWS), f"{warehouse.schema}.details"
    (path := tmp_path / "t.csv").write_text(CSV.replace("0.25", "0.26"))
    result = compare(warehouse.hook, a_file=str(path), b_relation=table, primary_key="id", details_table=details)
    assert (conflicts(result.to_dict()), result.warnings) == ({"amount": 1}, ())
    assert warehouse.hook.fetch(f"SELECT COUNT(*) FROM {details}") == [(1,)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("id,code", " ID , Code "),
        CSV.replace(",", ";").replace("1234.5", "1.234,50").replace("0.25", "0,25"),
        CSV.replace("1234.5", '"1\u00a0234,50"').replace("0.25", '"0,25"'),
        CSV.replace("1234.5", "1.2345E+03"),
        CSV.replace("1234.5", '" 1,234.50"'),
        CSV.replace(",2025-01-31,", ",31/01/2025,").replace(",2025-02-01,", ",1/2/2025,"),
        CSV.replace(",2025-01-31,", ",1/31/2025,").replace(",2025-02-01,", ",2/1/2025,"),
        CSV.replace("13:00:00+01", "13:00:00.000 +0100"),
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_result(against, text):
    assert against(text)["equal"] is True


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [
        ("007", "7", "code"),
        ('""', "", "code"),
        ("0.25", "0.2501", "amount"),
        ("0.25", "0.25000000000000000001", "amount"),
        (",2025-02-01,", ",2025-02-01 00:00:01,", "day"),
        (",2025-02-01,", ",2025-02-01 00:00:00.000000001,", "day"),
    ],
)
def test_what_a_cast_would_round_away_is_a_difference(against, old, new, column):
    assert conflicts(against(CSV.replace(old, new))) == {column: 1}


def test_a_key_is_not_rounded(against):
    assert statuses(against(CSV.replace("\n1,", "\n1.4,"))) == {"identical": 2, "added": 1, "removed": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("0.25", "n/a"), "'amount' .* holds 'n/a', which cannot be read as DECIMAL"),
        (CSV.replace("\n2,", "\n#2,"), "'id' .* holds '#2'"),
        (CSV.replace(",2025-01-31,", ",01/03/2025,").replace(",2025-02-01,", ",01/02/2025,"), "in two ways"),
        (CSV.replace("007", "é").encode("cp1252"), "UTF-8"),
        ("Orders,,,,,\n" + CSV, "Make the header the first row"),
        ("4\n" + CSV, "Make the header the first row"),
        (CSV + "4,x\n", "equally many fields"),
    ],
)
def test_what_cannot_be_read_is_named(against, text, message):
    with pytest.raises(InputError, match=message):
        against(text)


def test_an_error_does_not_quote_a_masked_value(against):
    with pytest.raises(AuditError, match="'amount'") as raised:
        against(CSV.replace("0.25", "secret"), mask_columns=["amount"])
    assert "secret" not in str(raised.value)


def test_the_parts_of_a_parquet_export_are_read_from_object_storage(duckdb_warehouse, tmp_path):
    folder = UPath("memory://bucket") / tmp_path.name
    for part in (1, 2):
        duckdb.sql(f"SELECT {part} AS id, 1.5 AS x").write_parquet(str(tmp_path / "part"))
        (folder / f"part-{part}.parquet").write_bytes((tmp_path / "part").read_bytes())
    (old := tmp_path / "old.csv").write_text("id,x\n1,1.50\n2,1.6\n")
    result = compare(duckdb_warehouse.hook, a_file=old, b_file=f"{folder}/part-*.parquet", primary_key="id")
    assert statuses(result.to_dict()) == {"identical": 1, "modified": 1}


def test_a_column_that_only_a_later_part_has_is_not_lost(duckdb_warehouse, tmp_path):
    (tmp_path / "1.csv").write_text("id\n1\n")
    (tmp_path / "2.csv").write_text("id,note\n2,x\n")
    result = compare(duckdb_warehouse.hook, a_file=tmp_path / "*.csv", b_query="SELECT 1 AS id UNION ALL SELECT 2")
    assert not result.passed


def test_intervals_and_bytes_are_read_as_postgres_writes_them(duckdb_warehouse, tmp_path):
    (path := tmp_path / "t.csv").write_text("span,bytes\n2 mons -1 days 02:00:00.5,\\x6162\n")
    query = "SELECT INTERVAL '2 months -1 day 02:00:00.5' AS span, 'ab'::BLOB AS bytes"
    assert compare(duckdb_warehouse.hook, a_query=query, b_file=path).equal


@pytest.mark.parametrize(("name", "message"), [("gone.csv", "does not exist"), ("t.xlsx", "must end in .csv")])
def test_a_wrong_path_is_refused(duckdb_warehouse, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        compare(duckdb_warehouse.hook, a_query="SELECT 1 AS id", b_file=tmp_path / name)
