"""Tell whether dbt built each model of a change. One that it did not may still have a table from an earlier push."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dbt_audit.change_audit.compiled_sql import adds_to_its_table, response_keeps_table, statement_keeps_table
from airflow_dbt_audit.dbt.definitions import Definition, same_line_ends
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.run_results import RunResults, load_run_results, run_results_beside
from airflow_dbt_audit.dbt.target_folder import COPY_SECONDS, logged_statuses, statement_file

#: dbt 2.0 says "reused" of a table that it found to be up to date.
_BUILT = ("success", "pass", "warn", "reused")
_OUTCOMES = {
    "error": "failed to build it",
    "skipped": "skipped it",
    "partial success": "built only some of its batches",
    "started": "never finished it",
}
_NOT_SELECTED = (
    "dbt did not select it. Add it to the build. If another command built it, give that command's results too, in "
    "run_results."
)


class BuildStatus(NamedTuple):
    """A status holds what is known of one model's build."""

    #: This is None if nothing tells.
    is_built: bool | None
    #: This says why the model counts as not built.
    detail: str | None = None
    #: This is true if dbt set out to build it, and failed or skipped it.
    was_tried: bool = False
    #: This is true if dbt only added to a table that was there, or refreshed it by its old query.
    is_added_to: bool = False


class BuildEvidence:
    """The evidence is what dbt left beside B's manifest, or the run results that the user names."""

    def __init__(self, a: Manifest, b: Manifest, nodes: Mapping[str, Definition], paths: Sequence[Any]) -> None:
        self._production, self._manifest, self._nodes = a, b, nodes
        runs = [load_run_results(path) for path in paths] or (run_results_beside(b),)
        # Production's own results may have come along with its manifest.
        production_ids = {a.invocation_id} - {b.invocation_id, None}
        found = [run for run in runs if run and run.invocation_id not in production_ids]
        self._runs = sorted(found, key=lambda run: run.generated_at, reverse=True)
        self._user_named_results = bool(paths)

    def status(self, node: Definition, planned: Collection[str]) -> BuildStatus:
        """Return what became of a node. ``planned`` are the unique ids of all that had to be built."""
        build = next(self._by_results(node), BuildStatus(None))
        if build.is_built is None and (detail := self._by_manifest(node) or self._by_run_files(node, planned)):
            return BuildStatus(False, detail)
        if build.is_built is None and (failure := _failure(self._logged.get(node.unique_id, "success"))):
            return failure
        return build._replace(is_added_to=build.is_added_to or self._ran_on_its_table(node))

    def _by_results(self, node: Definition) -> Iterator[BuildStatus]:
        """Yield what each dbt command tells, the latest first."""
        runs = [run for run in self._runs if self._is_current(run)]
        for run in runs:
            result = run.results.get(node.unique_id)
            if result and result.get("relation_name") in (None, node.entry.get("relation_name")):
                if run.command == "clone":
                    yield BuildStatus(False, "dbt cloned it from another environment, and did not build it.")
                elif run.builds(node.kind):
                    yield self._by_result(node, run, result)
        # A command that came before the manifest may have been about something else.
        about_this = (run for run in runs if self._user_named_results or self._wrote_manifest(run))
        if any(run.builds(node.kind) and not run.is_retry for run in about_this):
            yield BuildStatus(False, _NOT_SELECTED)

    def _by_result(self, node: Definition, run: RunResults, result: Mapping[str, Any]) -> BuildStatus:
        if failure := _failure(result["status"]):
            return failure
        built = BuildStatus(
            True, is_added_to=adds_to_its_table(node) or response_keeps_table(node, result.get("adapter_response"))
        )
        if self._wrote_manifest(run):
            return built
        if (ran := result.get("compiled_code")) and node.compiled is not None:
            if self._undeferred(node, ran) == self._undeferred(node, node.compiled):
                return built
            if _compiles_alike_each_time(node):
                return BuildStatus(False, "dbt last built it from other SQL than the manifest holds. Build it again.")
        return BuildStatus(self._user_named_results or None)

    def _wrote_manifest(self, run: RunResults) -> bool:
        return run.invocation_id in (None, self._manifest.invocation_id)

    def _is_current(self, run: RunResults) -> bool:
        """Results are left over if the manifest is from a later build, whose own were not copied or never written."""
        written = str(self._manifest.content["metadata"].get("generated_at"))
        return (
            self._user_named_results or self._wrote_manifest(run) or not self._kinds_run or run.generated_at > written
        )

    def _by_manifest(self, node: Definition) -> str | None:
        """A manifest that a build wrote has the path of each statement that dbt ran."""
        is_partial = any(run.is_retry and self._wrote_manifest(run) for run in self._runs)
        if node.kind in self._kinds_run and not (
            is_partial or node.entry.get("build_path") or node.entry.get("compiled")
        ):
            return "The build that wrote the manifest skipped it or did not select it. See dbt's log."
        return None

    @cached_property
    def _kinds_run(self) -> set[str]:
        return {node.kind for node in self._nodes.values() if node.entry.get("build_path") and node.kind != "operation"}

    @cached_property
    def _logged(self) -> Mapping[str, str]:
        """A model that failed leaves its SQL in target/run like any other, so only the log outlasts the results."""
        return {} if self._user_named_results else logged_statuses(self._manifest)

    def _ran_on_its_table(self, node: Definition) -> bool:
        file = None if self._user_named_results else statement_file(self._manifest, "run", node.entry)
        return bool(file and file.is_file() and statement_keeps_table(node, file.read_text(errors="replace")))

    def _by_run_files(self, node: Definition, planned: Collection[str]) -> str | None:
        """dbt test and dbt docs generate overwrite a build's results, but leave what it ran in target/run."""
        if not self._has_run_files or not (file := self._run_file(node)):
            return None
        if not file.is_file():
            return "dbt has never run it in this target folder: it was skipped, or not selected."
        expected = self._undeferred(node, node.compiled or "") if _compiles_alike_each_time(node) else ""
        if expected not in self._undeferred(node, file.read_text(errors="replace")):
            return "dbt last ran other SQL for it than the manifest holds. Build it again."
        for parent in self._stored_parents(node):
            built = self._run_file(parent) if parent.unique_id in planned else None
            if built and built.is_file() and built.stat().st_mtime > file.stat().st_mtime + COPY_SECONDS:
                return f"dbt has not run it since it ran {parent.label}, which it reads. Build it again."
        return None

    def _stored_parents(self, node: Definition) -> Iterator[Definition]:
        for parent in (self._nodes[key] for key in sorted(node.parent_ids) if key in self._nodes):
            yield from self._stored_parents(parent) if parent.config.get("materialized") == "ephemeral" else [parent]

    @cached_property
    def _has_run_files(self) -> bool:
        """Tell whether B was built in this folder, and not only another target."""
        return not self._user_named_results and any(
            # Some adapters build under a longer name, and rename.
            str(node.entry.get("relation_name")).rstrip('"`') in file.read_text(errors="replace")
            for node in self._nodes.values()
            if (file := self._run_file(node)) and file.is_file()
        )

    def _run_file(self, node: Definition) -> Path | None:
        is_plain = node.config.get("materialized") in ("view", "table", "incremental") and not node.is_python
        is_batched = node.config.get("incremental_strategy") == "microbatch"
        return statement_file(self._manifest, "run", node.entry) if is_plain and not is_batched else None

    def _undeferred(self, node: Definition, sql: str) -> str:
        """Under --defer, dbt reads production's table in place of one that it did not build."""
        for old, new in self._parent_relations(node):
            sql = sql.replace(old, new)
        return same_line_ends(sql)

    def _parent_relations(self, node: Definition) -> Iterator[tuple[str, str]]:
        for parent in self._stored_parents(node):
            old, new = self._production.nodes.get(parent.unique_id), parent.entry.get("relation_name")
            if old and old.relation and new:
                yield old.relation, new


def _failure(status: str) -> BuildStatus | None:
    if status.startswith(_BUILT):
        return None
    outcome = _OUTCOMES.get(status, f"gave it the status {status[:40]!r}")
    return BuildStatus(False, f"dbt {outcome}, so its table does not hold this change. See dbt's log.", was_tried=True)


def _compiles_alike_each_time(node: Definition) -> bool:
    return node.config.get("materialized") in ("view", "table") and not (node.body.reads_clock or node.body.queries)
