"""Estimate from dbt's run results what the log does not tell about a model's builds."""

from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean
from typing import Any

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.arguments import instant
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import Node
from airflow_dbt_audit.dbt.run_results import RunResults, load_run_results, run_results_beside
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage.costs.from_log import BuildCost


class RecordedRuns:
    """These are the run results that the user gave, or else those beside the manifest."""

    def __init__(self, arguments: UsageArguments, manifest: Manifest | None) -> None:
        self._are_given = bool(arguments.run_results)
        runs = [load_run_results(path) for path in arguments.run_results or ()]
        self.warnings = [
            f"The run results of dbt {run.command} do not tell how long a build takes. Give those of dbt build or run."
            for run in runs
            if not run.builds("model")
        ]
        if manifest and not runs:
            # Nobody asked for this file, so one that dbt is just writing must not fail the check.
            with suppress(InputError):
                runs += filter(None, [run_results_beside(manifest)])
        self._runs = list({run.invocation_id or id(run): run for run in runs}.values())

    def complete(self, cost: BuildCost, node: Node, window: UsageArguments) -> BuildCost:
        """Take the mean of the recorded builds for each build in the window."""
        if not (runs := [run for run in self._runs if self._built(run, node)]):
            return cost
        entries = [run.results[node.unique_id] for run in runs]
        builds = cost.builds and max(cost.builds, sum(_is_within(run, window) for run in runs))
        # A log may lack dbt's statements, and a run that ended just now may lie after the window's end.
        builds = builds or sum(_is_within(run, window, open_ended=True) for run in runs)
        seconds = _estimate((entry.get("execution_time") for entry in entries), builds)
        billed = _estimate(((entry.get("adapter_response") or {}).get("bytes_billed") for entry in entries), builds)
        if cost.seconds is None and seconds is not None:
            cost = cost._replace(builds=builds, seconds=seconds, source="run_results")
        return cost._replace(bytes_billed=billed) if cost.bytes_billed is None else cost

    def _built(self, run: RunResults, node: Node) -> bool:
        entry = run.results.get(node.unique_id, {})
        # The file beside the manifest may be left from a build of another target.
        is_same_table = self._are_given or entry.get("relation_name") in (None, node.relation)
        return run.builds(node.kind) and entry.get("status") == "success" and is_same_table


def _is_within(run: RunResults, window: UsageArguments, *, open_ended: bool = False) -> bool:
    at = instant("generated_at in run_results", run.generated_at or window.end)
    return at >= window.start and (open_ended or at <= window.end)


def _estimate(figures: Iterable[Any], builds: int) -> float | None:
    known = [figure for figure in figures if isinstance(figure, int | float)]
    return fmean(known) * builds if known else None
