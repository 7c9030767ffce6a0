"""Run one job in a task, with only the arguments that the user gave."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

from airflow_dbt_audit.hooks import AuditHook
from airflow_dbt_audit.jobs import Job, with_paths
from airflow_dbt_audit.operators.argument_types import Options, Text
from airflow_dbt_audit.operators.base import ResultTask
from airflow_dbt_audit.versions import Context, ObjectStoragePath

_Init = TypeVar("_Init", bound=Callable[..., None])


class JobTask(ResultTask):
    """This task runs its ``job``. A subclass's ``__init__`` names each of the job's arguments, and keeps it."""

    job: ClassVar[Job]

    def __new__(cls, *_: Any, **kwargs: Any) -> Self:
        # By the time of __init__, Airflow has mixed default_args with the task's own arguments.
        task = super().__new__(cls)
        vars(task)["_own_names"] = frozenset(kwargs)
        return task

    def __init__(self, *, conn_id: Text, hook_params: Options | None = None, **kwargs: Any) -> None:
        super().__init__(conn_id=conn_id, hook_params=hook_params, **kwargs)
        self._own_names: frozenset[str]
        self._given_names: frozenset[str] = frozenset()
        self._inherited_templates: frozenset[str] = frozenset()
        self._result: Any = None

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:  # type: ignore[override]
        """Begin a mapped task, as in Airflow. A wrong argument is refused while the DAG is parsed."""
        given = {name: kwargs[name] for name in cls.job.fields if name in kwargs}
        cls.check_early(cls.job.model, given, to_come=cls.job.fields.keys() - given.keys())
        return super().partial(**kwargs)

    def given_arguments(self) -> dict[str, Any]:
        """Return the job's arguments that the user gave, or set on the task later. The job fills in the others."""
        values = {name: getattr(self, name) for name in self.job.fields}
        given = {
            name: each for name, each in values.items() if name in self._given_names or each != self.job.default(name)
        }
        return self.job.without_foreign(given, self._inherited_templates)

    def get_result(self, context: Context) -> Any:
        self._result = self.job.run(self.hook, with_paths(self.given_arguments(), ObjectStoragePath))
        return self._result

    def on_kill(self) -> None:
        for hook in [value for value in vars(self).values() if isinstance(value, AuditHook)]:
            hook.cancel()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Tell the OpenLineage provider what the task read and asserted. It also asks after a failure."""
        from airflow_dbt_audit.operators.lineage import lineage

        return lineage(self._result, self.hook, vars(self).get("b_hook"))


def takes_job_arguments(init: _Init) -> _Init:
    """Decorate the ``__init__`` that names a job's arguments, to check them and to note which of them were given.

    The body of an ``__init__`` cannot tell ``depth="rows"`` from its default. This wrapper can, and Airflow calls it
    with all that came from the DAG, ``default_args``, ``partial``, ``expand`` or a subclass.
    """

    @wraps(init)
    def check_and_init(task: JobTask, **kwargs: Any) -> None:
        job = task.job
        given = {name: kwargs.pop(name) for name in job.fields if name in kwargs}
        inherited = (given.keys() & kwargs["default_args"].keys()) - task._own_names
        templates = {name for name in inherited if task.is_pending(given[name])}
        given = job.without_foreign(given, inherited - templates)
        task.check_early(job.model, {**job.defaults, **given})
        init(task, **given, **kwargs)
        task._given_names, task._inherited_templates = frozenset(given), frozenset(templates)

    return cast(_Init, check_and_init)
