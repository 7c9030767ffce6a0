"""The plan of the comparisons that a project declares."""

import json
import shutil

import pytest

from airflow_dbt_audit.nightly.plan import plan_comparisons
from tests.operators.test_nightly import PROJECT
from tests.support.manifests import manifest_of


@pytest.mark.parametrize(
    ("status", "written_at", "is_compared"),
    [("error", "02:30", False), ("skipped", "02:30", False), ("success", "02:30", True), ("error", "01:30", True)],
)
def test_a_model_that_dbt_failed_in_this_run_is_not_compared(tmp_path, status, written_at, is_compared):
    results = {
        "metadata": {"generated_at": f"2026-01-01T{written_at}:00Z"},
        "results": [{"unique_id": "model.shop.new", "status": status}],
    }
    (tmp_path / "run_results.json").write_text(json.dumps(results))
    plan = plan_comparisons(manifest=shutil.copy(manifest_of(PROJECT), tmp_path), started_at="2026-01-01 02:00")
    assert [each["table"] for each in plan["comparisons"]] == ["new"] * is_compared
    assert [each["status"] for each in plan["refused"]] == ["not_built"] * (not is_compared)
