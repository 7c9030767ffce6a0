"""Tell the reader of a change audit what to do next about a model that differs."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from airflow_dbt_audit.core.arguments import names
from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.fan_out import Plan
from airflow_dbt_audit.results.compare import CompareResult

_DATE_TYPE = re.compile(r"(date|timestamp)[\w ()]*", re.IGNORECASE)


def rows_command(plan: Plan, planned: Mapping[str, Any], outcome: CompareResult) -> str | None:
    """Return the command that shows a model's differing rows, with the audit's key, left-out columns and masks."""
    if "manifests" not in plan:
        return None
    given, columns = plan["comparisons"][planned["map_index"]], [entry.column_name for entry in outcome.schema]
    a, b = (plan["manifests"][side]["path"].removeprefix(f"{Path.cwd()}/") for side in "ab")
    is_state = Path(a).name == "manifest.json" and "://" not in a
    words = ["airflow-dbt-audit", "compare", planned["model"]]
    words += ["--state", str(Path(a).parent)] if is_state else ["--a-manifest", a]
    words += [] if Path(b).parts[-2:] == ("target", "manifest.json") else ["--b-manifest", b]
    for argument in ("primary_key", "exclude_columns", "mask_columns"):
        # An expression is left out, since it may quote a masked value.
        if named := [name for name in names(argument, given.get(argument)) if find_name(name, columns)]:
            words += [f"--{argument.replace('_', '-')}", ",".join(named)]
    return shlex.join(words)


def data_moved_warning(moved: Sequence[tuple[str, CompareResult]]) -> str:
    """Say how to cut both sides to the same moment. Each model is given by its name and its comparison."""
    warning = (
        f"The data seems to have moved under {listing([name for name, _ in moved])}: the two sides were built from "
        "different source rows. To compare the same moment, build production's code into a schema of its own right "
        "after the change, and audit against that build's manifest."
    )
    times = [(name, column) for name, outcome in moved if (column := next(_event_times(outcome), None))]
    if not times:
        return warning
    options = json.dumps({name: {"event_time": column} for name, column in times[:3]})
    return f"{warning} Or leave out the rows that only one side can have yet, with model_options={options}."


def _event_times(outcome: CompareResult) -> Iterator[str]:
    """Yield the times by which rows that arrived later can be cut off. One that sets those rows apart is first."""
    if outcome.window or not outcome.row_counts or outcome.row_counts.a == outcome.row_counts.b:
        return
    changing = {column.column_name for column in outcome.columns or () if column.has_difference}
    times = [
        entry.column_name
        for entry in outcome.schema
        if entry.type_match and _DATE_TYPE.fullmatch(entry.a_type or "") and not entry.excluded
        if entry.column_name not in changing
    ]
    segments = (each.segment for each in outcome.explanations or () if each.status == "added" and each.segment)
    yield from (name for segment in segments for name in segment.columns if name in times)
    yield from times if len(times) == 1 else ()
