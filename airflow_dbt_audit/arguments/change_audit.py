"""These models hold the arguments of a change audit."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from airflow_dbt_audit.arguments.base import Arguments, Names, read_by
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.errors import InputError

_SET_BY_THE_PLAN = frozenset(
    {"a_relation", "b_relation", "a_query", "b_query", "a_file", "b_file", "a_manifest", "b_manifest"}
)


def _model_options(argument: str, value: Any) -> dict[str, dict[str, Any]]:
    by_pattern = arguments.mapping(argument, value).items()
    options = {pattern: arguments.mapping(f"{argument}[{pattern!r}]", given) for pattern, given in by_pattern}
    if fixed := sorted(_SET_BY_THE_PLAN & {name for given in options.values() for name in given}):
        raise InputError(f"{argument} cannot set {', '.join(fixed)}: both sides come from the manifests.")
    return options


class ChangePlanArguments(Arguments):
    """These are the arguments of ``plan_change_audit`` and ``ChangeAuditTaskGroup``."""

    a_manifest: Any
    """This is the path of production's manifest.json."""
    b_manifest: Any
    """This is the path of the manifest.json with the change."""
    include_models: Names = ()
    """These models are compared, with their descendants, even if they did not change. Give names or patterns, such as
    ``stg_*`` or ``orders.v2``."""
    exclude_models: Names = ()
    """These models are listed but not compared. Give names or patterns. Their descendants are still compared."""
    model_options: Annotated[Mapping[str, Mapping[str, Any]] | None, read_by(_model_options)] = None
    """With ``{name or pattern: {argument: value}}``, those models' comparisons get further arguments, as plain JSON.
    Later entries win."""
    run_results: Any = None
    """This is the path of the run_results.json of B's build. Give a list if several commands built it; the latest
    result of a model counts. The default is the file beside ``b_manifest``."""

    @property
    def run_results_paths(self) -> Sequence[Any]:
        paths = [] if self.run_results is None else self.run_results
        return paths if isinstance(paths, list | tuple) else [paths]


class ChangeAuditArguments(ChangePlanArguments):
    """These are the arguments of ``run_change_audit``."""

    b_hook: Any = None
    """B's tables are read through this hook, where they are on another connection."""
    threads: Annotated[int, read_by(arguments.whole_number, minimum=1)] = 4
    """This many models are compared at once, each on a connection of its own."""
