"""What every operator and the sensor share: take a job's arguments, run it, publish, and pass or fail."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.hooks import AuditHook, get_audit_hook
from airflow_dbt_audit.jobs import Job, is_for_another_job
from airflow_dbt_audit.operators.notifying import Notifier, listed, notify
from airflow_dbt_audit.operators.outcome import passed_or_failed, published, reporting_errors
from airflow_dbt_audit.operators.templating import TemplatedTask
from airflow_dbt_audit.plugin.link import EXTRA_LINKS
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.versions import Context


class AuditTask(TemplatedTask):
    """A task that runs one job. A subclass that sets ``job`` takes the job's arguments, all templated.

    :param conn_id: the Airflow connection to the warehouse.
    :param hook_params: further arguments for :func:`airflow_dbt_audit.hooks.get_audit_hook`.
    :param notifiers: Airflow notifiers, or functions of the context, to call when there are findings.
    :param report_path: where to write the report, on the worker or in object storage.
    """

    job: ClassVar[Job]
    template_fields: Sequence[str] = ("conn_id", "hook_params", "report_path")
    operator_extra_links = EXTRA_LINKS
    ui_color = "#dcebe6"
    _result: Result | None = None
    _own_arguments: frozenset[str]

    def __new__(cls, *_: Any, **kwargs: Any) -> Self:
        # By the time of __init__, Airflow has mixed default_args with the task's own arguments.
        task = super().__new__(cls)
        vars(task)["_own_arguments"] = frozenset(kwargs)
        return task

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "job" in vars(cls):
            cls.template_fields = tuple(dict.fromkeys([*cls.template_fields, *cls.job.parameters]))
            cls.__init__ = _also_taking(cls.__init__, cls.job.parameters)  # type: ignore[method-assign]

    def __init__(
        self,
        *,
        conn_id: str,
        hook_params: Mapping[str, Any] | None = None,
        notifiers: Notifier | Sequence[Notifier] | None = None,
        report_path: Any = None,
        **kwargs: Any,
    ) -> None:
        given = {name: kwargs.pop(name) for name in self.job.parameters if name in kwargs}
        inherited = (given.keys() & (kwargs.get("default_args") or {}).keys()) - self._own_arguments
        given = self._for_this_job(given, {name for name in inherited if not self._is_pending(given[name])})
        self._check_early(given)
        super().__init__(**kwargs)
        self._inherited_templates = {name for name in inherited & given.keys() if self._is_pending(given[name])}
        self.conn_id = conn_id
        self.hook_params = hook_params
        self.notifiers = listed(notifiers)
        self.report_path = report_path
        for name, parameter in self.job.parameters.items():
            setattr(self, name, given.get(name, parameter.default))

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:  # type: ignore[override]
        """As in Airflow, and a wrong argument is refused while the DAG is parsed."""
        given = {name: kwargs[name] for name in cls.job.parameters if name in kwargs}
        cls._check_early(given, to_come=set(cls.job.parameters) - set(given))
        return super().partial(**kwargs)

    @classmethod
    def _check_early(cls, given: Mapping[str, Any], to_come: set[str] | None = None) -> None:
        pending = {name for name, value in given.items() if cls._is_pending(value)} | (to_come or set())
        known = {**cls.job.defaults, **given}
        cls.job.check({name: value for name, value in known.items() if name not in pending}, pending)

    @classmethod
    def _for_this_job(cls, given: Mapping[str, Any], inherited: set[str]) -> dict[str, Any]:
        """The arguments, less those from ``default_args`` whose values only another job understands."""
        present = {name for name, value in {**cls.job.defaults, **given}.items() if value is not None}
        return {
            name: value
            for name, value in given.items()
            if name not in inherited or not is_for_another_job(cls.job, name, value, present)
        }

    @classmethod
    def _is_pending(cls, value: Any) -> bool:
        """Whether Airflow replaces the value, or a part of it, before the task runs."""
        if isinstance(value, str):
            return "{{" in value or "{%" in value or value.endswith(tuple(cls.template_ext))
        if isinstance(value, Mapping | list | tuple | set):
            return any(map(cls._is_pending, value.values() if isinstance(value, Mapping) else value))
        return callable(value) or hasattr(value, "resolve")

    @cached_property
    def hook(self) -> AuditHook:
        """The hook for ``conn_id``."""
        return get_audit_hook(self.conn_id, **mapping("hook_params", self.hook_params))

    def on_kill(self) -> None:
        for hook in [value for value in vars(self).values() if isinstance(value, AuditHook)]:
            hook.cancel()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """What the task read and asserted, for the OpenLineage provider, which also calls this after a failure."""
        from airflow_dbt_audit.operators.lineage import lineage

        return lineage(self._result, self.hook, vars(self).get("b_hook"))

    def _arguments(self) -> dict[str, Any]:
        rendered = {name: getattr(self, name) for name in self.job.parameters}
        defaults = {name: parameter.default for name, parameter in self.job.parameters.items()}
        return defaults | self._for_this_job(rendered, self._inherited_templates)

    def _run(self) -> Any:
        self._result = self.job.run(self.hook, self._arguments())
        return self._result


class AuditOperator(AuditTask):
    """Runs the job once."""

    def execute(self, context: Context) -> dict[str, Any]:
        with reporting_errors(self, context):
            result = self._run()
            with published(self, result, context) as plain:
                self._announce(result, plain, context)
        return passed_or_failed(plain)

    def _announce(self, result: Any, plain: dict[str, Any], context: Context) -> None:
        if result.has_findings:
            notify(self.notifiers, context, plain)


def _also_taking(init: Callable[..., None], parameters: Mapping[str, inspect.Parameter]) -> Callable[..., None]:
    """Name a job's arguments in the signature, from which Airflow learns what ``default_args`` and ``expand`` fill."""

    def __init__(self: AuditTask, **kwargs: Any) -> None:
        init(self, **kwargs)

    *named, rest = inspect.signature(init).parameters.values()
    merged = {parameter.name: parameter for parameter in (*named, *parameters.values(), rest)}
    __init__.__signature__ = inspect.Signature(list(merged.values()))  # type: ignore[attr-defined]
    return __init__
