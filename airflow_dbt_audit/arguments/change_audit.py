"""These models hold the arguments of a change audit."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from airflow_dbt_audit.arguments.base import Arguments, Names, read_by
from airflow_dbt_audit.arguments.expect import read_expect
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


def _selectors(argument: str, value: Any) -> tuple[str, ...]:
    return arguments.names(argument, None if isinstance(value, str) and not value.strip() else value)


def _expectations(argument: str, value: Any) -> dict[str, Any]:
    """Read ``{name or pattern: expect}``. A bare ``expect`` is for all models."""
    given = arguments.mapping(argument, value)
    is_bare = given.keys() & {"columns", "where"} and not any(isinstance(each, Mapping) for each in given.values())
    by_pattern = {"*": given} if is_bare else given
    return {pattern: _as_json(read_expect(f"{argument}[{pattern!r}]", each)) for pattern, each in by_pattern.items()}


def _as_json(expect: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: list(value) if key == "columns" else value for key, value in (expect or {}).items()}


Selectors = Annotated[Sequence[str], read_by(_selectors)]


class ChangePlanArguments(Arguments):
    """These are the arguments of ``plan_change_audit`` and ``ChangeAuditTaskGroup``."""

    a_manifest: Any
    """This is the path of production's manifest.json."""
    b_manifest: Any
    """This is the path of the manifest.json with the change."""
    select: Selectors = ()
    """Of the models that the change touches, only those that these dbt selectors mean are compared, such as
    ``orders+``, ``tag:finance`` or ``path:models/marts``. The others are listed as skipped."""
    exclude: Selectors = ()
    """The models that these dbt selectors mean are listed but not compared."""
    expect: Annotated[Mapping[str, Any] | None, read_by(_expectations)] = None
    """With ``{name or pattern: {"columns": [...], "where": "..."}}``, those differences are intended. They pass, and
    so does what only inherits from them. It takes the place of a model's ``expect`` in ``meta.audit``."""
    include_models: Names = ()
    """These models are compared, with their descendants, even if they did not change. Give names or patterns, such as
    ``stg_*`` or ``orders.v2``."""
    exclude_models: Names = ()
    """These models are listed but not compared. Give names or patterns. Their descendants are still compared."""
    model_options: Annotated[Mapping[str, Mapping[str, Any]] | None, read_by(_model_options)] = None
    """With ``{name or pattern: {argument: value}}``, those models' comparisons get further arguments, as plain JSON.
    Later entries win, but masks add up."""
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
