"""List the jobs that operators and commands run. A job's code and model are imported only when needed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.core.paths import as_path
from airflow_dbt_audit.errors import InputError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from airflow_dbt_audit.arguments.base import Arguments
    from airflow_dbt_audit.dbt.project import DbtProject
    from airflow_dbt_audit.warehouse.client import Warehouse

#: An argument whose name ends so names a file, or several.
PATH_ENDINGS = ("manifest", "_file", "_files", "run_results", "previous_result")


@dataclass(frozen=True)
class Job:
    """A job is a public function with the model of its arguments."""

    #: This names the function as ``package:function``, under ``airflow_dbt_audit``.
    function_name: str
    #: This names the model as ``module:Class``, under ``airflow_dbt_audit.arguments``.
    model_name: str
    #: An operator may have other defaults than the function.
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def model(self) -> type["Arguments"]:
        return resolve_name(f"airflow_dbt_audit.arguments.{self.model_name}")

    @cached_property
    def fields(self) -> dict[str, "FieldInfo"]:
        """Return the arguments other than hooks, for which operators and commands take connection ids."""
        return {name: each for name, each in self.model.model_fields.items() if not name.endswith("hook")}

    def default(self, name: str) -> Any:
        """Return an argument's default as a signature shows it, where None stands for an empty list or mapping."""
        default = self.defaults.get(name, self.model.model_fields[name].default)
        return None if default in ((), {}) else default

    def run(self, hook: "Warehouse | DbtProject", given: Mapping[str, Any]) -> Any:
        """Run the job. An operator's own defaults do not count as given, so that a project's settings come first."""
        arguments = self.model.read({**self.defaults, **given})
        arguments.model_fields_set.difference_update(self.defaults.keys() - given.keys())
        return resolve_name(f"airflow_dbt_audit.{self.function_name}").on_arguments(hook, arguments)

    def accepts(self, name: str, value: Any, others: Collection[str]) -> bool:
        """Tell whether an argument may have that value, in a call that also has the other arguments."""
        try:
            self.model.check({name: value}, set(others) - {name})
        except InputError:
            return False
        return True

    def without_foreign(self, given: Mapping[str, Any], inherited: Collection[str]) -> dict[str, Any]:
        """Drop the inherited values that only another job understands, as a comparison does ``fail_on="breaking"``."""
        present = {name for name, value in {**self.defaults, **given}.items() if value is not None}

        def is_foreign(name: str, value: Any) -> bool:
            if self.fields[name].is_required() or self.accepts(name, value, present):
                return False
            return any(
                (name, value) in other.defaults.items()
                if other.model is self.model
                else other.accepts(name, value, other.fields)
                for other in _SHARING_DEFAULT_ARGS
            )

        return {name: value for name, value in given.items() if not (name in inherited and is_foreign(name, value))}


COMPARE = Job("compare:compare", "compare:CompareArguments")
CHANGE_AUDIT = Job("compare:run_change_audit", "change_audit:ChangeAuditArguments")
COMPARE_SCHEMAS = Job("compare:compare_schemas", "schema_compare:SchemaCompareArguments")
PROFILE = Job("drift:take_profile", "drift:ProfileArguments")
DETECT = Job("drift:detect_drift", "drift:DriftArguments")
DRIFT_ALERT = replace(DETECT, defaults={"fail_on": "never"})
ACCEPT = Job("drift:accept_profile", "drift:AcceptArguments")
HISTORY = Job("drift:profile_history", "drift:HistoryArguments")
SAFE_SELECT = Job("drift:safe_select", "safe_select:SafeSelectArguments")
USAGE = Job("usage:check_usage", "usage:UsageArguments")
MODEL_USAGE = replace(USAGE, defaults={"fail_on": "models"})
COLUMN_USAGE = replace(USAGE, defaults={"fail_on": "columns", "columns": "all"})
SNAPSHOT_LOG = Job("usage:snapshot_query_log", "usage:LogSnapshotArguments")
DOCTOR = Job("doctor:doctor", "doctor:DoctorArguments")
INIT = Job("init:init_project", "init:InitArguments")
OVERVIEW = Job("history:overview", "history:OverviewArguments")
STORE = Job("history:store_result", "history:NamedCheckArguments")
_SHARING_DEFAULT_ARGS = (COMPARE, PROFILE, DETECT, ACCEPT, SAFE_SELECT, MODEL_USAGE, COLUMN_USAGE, SNAPSHOT_LOG)


def with_paths(arguments: Mapping[str, Any], url_path: Callable[[str], Any]) -> dict[str, Any]:
    """Turn the arguments that name files into paths. Airflow's class lets ``s3://conn_id@...`` find its connection."""

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [convert(name, each) for each in value]
        return as_path(name, text(name, value), url_path=url_path) if isinstance(value, str) else value

    return {name: convert(name, value) if name.endswith(PATH_ENDINGS) else value for name, value in arguments.items()}
