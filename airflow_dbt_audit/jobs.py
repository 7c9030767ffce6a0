"""The jobs as operators and the command line see them: a function, its arguments and their early check."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from airflow_dbt_audit import compare, drift, usage
from airflow_dbt_audit.arguments.compare import check_arguments as check_compare
from airflow_dbt_audit.arguments.drift import check_arguments as check_drift
from airflow_dbt_audit.arguments.drift import check_profile_arguments
from airflow_dbt_audit.arguments.usage import check_arguments as check_usage
from airflow_dbt_audit.doctor.job import check_arguments as check_doctor
from airflow_dbt_audit.doctor.job import doctor
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.protocol import Warehouse


@dataclass(frozen=True)
class Job:
    """A job's function. Its signature and docstring are the only list of its arguments."""

    function: Callable[..., Any]
    #: Refuses what is sure to be wrong, given the known arguments and the names of those still to come.
    check: Callable[[Mapping[str, Any], Collection[str]], None]
    #: Where a caller's defaults differ from the function's.
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def with_defaults(self, **defaults: Any) -> "Job":
        """The same job with other defaults."""
        return replace(self, defaults=defaults)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The arguments other than hooks, for which callers take connection ids."""
        return {
            name: parameter.replace(default=self.defaults.get(name, parameter.default))
            for name, parameter in inspect.signature(self.function).parameters.items()
            if not name.endswith("hook")
        }

    @cached_property
    def descriptions(self) -> dict[str, str]:
        """What the docstring says of each argument."""
        described = re.findall(r":param (\w+):(.*?)(?=\n:|\n\n|\Z)", inspect.getdoc(self.function) or "", re.DOTALL)
        return {name: " ".join(text.split()) for name, text in described}

    def takes(self, name: str, value: Any, others: Collection[str]) -> bool:
        """Whether an argument may have that value, in a call that also has the other arguments."""
        try:
            self.check({name: value}, set(others) - {name})
        except InputError:
            return False
        return name in self.parameters

    def run(self, hook: Warehouse, arguments: Mapping[str, Any]) -> Any:
        """Call the function, with manifests and log files in object storage opened through Airflow's connections."""
        # Not imported above: the command line must set Airflow's environment before Airflow loads.
        from airflow_dbt_audit.core.files import locate

        located = {
            name: locate(name, path) for name, path in arguments.items() if name.endswith(("manifest", "_files"))
        }
        return self.function(hook, **{**arguments, **located})


COMPARE = Job(compare.compare, check_compare)
PROFILE = Job(drift.take_profile, check_profile_arguments)
DETECT = Job(drift.detect_drift, check_drift)
ACCEPT = Job(drift.accept_profile, check_drift)
HISTORY = Job(drift.profile_history, check_drift)
SAFE_SELECT = Job(drift.safe_select, check_drift)
USAGE = Job(usage.check_usage, check_usage)
MODEL_USAGE = USAGE.with_defaults(fail_on="models")
COLUMN_USAGE = USAGE.with_defaults(fail_on="columns", columns="all")
SNAPSHOT_LOG = Job(usage.snapshot_query_log, check_usage)
DOCTOR = Job(doctor, check_doctor)
_OF_OPERATORS = (COMPARE, PROFILE, DETECT, ACCEPT, SAFE_SELECT, MODEL_USAGE, COLUMN_USAGE, SNAPSHOT_LOG)


def is_for_another_job(job: Job, name: str, value: Any, others: Collection[str]) -> bool:
    """Whether a job refuses a value that another takes under the same name, as with ``fail_on="breaking"``."""
    return not job.takes(name, value, others) and any(
        (name, value) in other.defaults.items()
        if other.function is job.function
        else other.takes(name, value, other.parameters)
        for other in _OF_OPERATORS
    )
