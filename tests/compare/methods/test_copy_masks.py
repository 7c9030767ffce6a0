"""Across connections, masked values never reach the worker's disk, and the counts stay what they were."""

import struct
import tempfile

import pytest

from airflow_dbt_audit.compare import compare, job

SECRET, AMOUNT = "078-05-1120", 987654321987
ROWS = f"""
SELECT id, '{SECRET}/' || NULLIF(id - id % 2, 0) AS ssn, '{SECRET}' || CASE WHEN id = 7 THEN {{0}} ELSE 0 END AS note,
  {AMOUNT} + id + CASE WHEN id IN (8, 9) THEN {{0}} * (id - 7) ELSE 0 END AS amount
FROM generate_series({{0}}, 20) AS t (id)
"""
COUNTS = ("equal", "rows", "row_counts", "null_keys", "repeated_keys", "columns")


@pytest.fixture
def on_disk(tmp_path, monkeypatch, duckdb_warehouse, postgres_warehouse):
    """All that the scratch directory holds once the rows are compared, before and after its log is folded in."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen, read = bytearray(), job._compare_aligned

    def look():
        seen.extend(b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()))

    def watched(data, *arguments):
        found = read(data, *arguments)
        look()
        data.warehouse.execute("CHECKPOINT scratch")
        look()
        return found

    monkeypatch.setattr(job, "_compare_aligned", watched)
    return seen


@pytest.mark.parametrize(
    "options",
    [
        {"primary_key": "id"},
        {"primary_key": "ssn"},
        {"primary_key": "ssn || id"},
        {"primary_key": "id", "tolerance": {"amount": 1}},
        {"primary_key": "id", "event_time": "amount"},
    ],
    ids=["values", "repeated key", "key expression", "tolerance", "event_time"],
)
def test_masked_values_stay_off_the_disk(postgres_warehouse, duckdb_warehouse, on_disk, options):
    def run(**more):
        on_disk.clear()
        sides = {"a_query": ROWS.format(0), "b_query": ROWS.format(1), "b_hook": duckdb_warehouse.hook}
        result = compare(postgres_warehouse.hook, **sides, **options, **more).to_dict()
        traces = [SECRET.encode(), struct.pack("<q", AMOUNT + 12), str(AMOUNT + 12).encode()]
        return {key: result[key] for key in COUNTS}, [trace in on_disk for trace in traces]

    counts, traces = run()
    assert counts["equal"] is False
    assert traces[:2] == [True, True]
    # A masked column's sums would give its values away.
    counts["columns"] = [{**column, "sums": None} for column in counts["columns"]]
    assert run(mask_columns=["ssn", "note", "amount"]) == (counts, [False, False, False])
