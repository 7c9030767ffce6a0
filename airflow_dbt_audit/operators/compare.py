"""The operator that compares two tables or queries."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.hooks import AuditHook, get_b_hook
from airflow_dbt_audit.operators.base import AuditOperator


class CompareOperator(AuditOperator):
    """Compares old side A with new side B. Takes the arguments of :func:`airflow_dbt_audit.compare.compare`.

    :param b_conn_id: B's connection, where it differs from ``conn_id``.
    :param b_hook_params: ``hook_params`` for that connection.
    """

    job = jobs.COMPARE
    template_fields: Sequence[str] = (*AuditOperator.template_fields, "b_conn_id", "b_hook_params")
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers = {"a_query": "sql", "b_query": "sql", "where": "sql"}  # noqa: RUF012

    def __init__(
        self, *, b_conn_id: str | None = None, b_hook_params: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.b_conn_id = b_conn_id
        self.b_hook_params = b_hook_params

    @cached_property
    def b_hook(self) -> AuditHook | None:
        """The hook for B, unless ``hook`` serves both sides."""
        return get_b_hook(self.conn_id, self.b_conn_id, mapping("b_hook_params", self.b_hook_params))

    def _arguments(self) -> dict[str, Any]:
        return {**super()._arguments(), "b_hook": self.b_hook}
