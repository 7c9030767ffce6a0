"""How a comparison's result is made to fit an XCom. Counts of rows and the verdict always stay."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from airflow_dbt_audit.reports.document import plural
from airflow_dbt_audit.results.base import Cut

_FEW_SAMPLES = 3
_FEW_COLUMNS = 100

Plain = dict[str, Any]


def _keep_samples(most: int) -> Callable[[Plain], None]:
    def cut(result: Plain) -> None:
        for samples in (result["samples"] or {}).values():
            del samples[most:]

    return cut


def _drop_buckets(result: Plain) -> None:
    for column in result["columns"] or ():
        column["values"] = None


def _keep_changed_schema(result: Plain) -> None:
    result["schema"] = [entry for entry in result["schema"] if not entry["type_match"]]


def _keep_differing_columns(result: Plain) -> None:
    result["columns"] = result["columns"] and [column for column in result["columns"] if column["has_difference"]]


def _keep_few_waivers(result: Plain) -> None:
    of_columns = [waiver for waiver in result["waivers"] if waiver["kind"] in ("excluded_column", "tolerance")]
    if rest := Counter(waiver["kind"] for waiver in of_columns[_FEW_COLUMNS:]):
        others = [waiver for waiver in result["waivers"] if waiver["kind"] not in ("excluded_column", "tolerance")]
        fates = {"excluded_column": "left out", "tolerance": "within a tolerance"}
        counted = [
            {"kind": kind, "column_name": None, "detail": f"{plural(count, 'more column')} {fates[kind]}"}
            for kind, count in rest.items()
        ]
        result["waivers"] = [*others, *of_columns[:_FEW_COLUMNS], *counted]


def _keep_few_columns(result: Plain) -> None:
    _keep_few_waivers(result)
    del result["schema"][_FEW_COLUMNS:]
    if result["columns"]:
        result["columns"] = sorted(result["columns"], key=lambda column: -column["conflicting_values"])[:_FEW_COLUMNS]


CUTS = (
    Cut(f"all but {_FEW_SAMPLES} samples of each status", _keep_samples(_FEW_SAMPLES)),
    Cut("the samples", _keep_samples(0)),
    Cut("each column's values", _drop_buckets),
    Cut("the schema of columns whose types match", _keep_changed_schema),
    Cut("the counts of columns without a difference", _keep_differing_columns),
    Cut(f"all but {_FEW_COLUMNS} columns", _keep_few_columns),
)
