"""Connect to BigQuery with an Airflow connection."""

import json
from collections.abc import Mapping
from typing import Any

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from google.cloud.bigquery import QueryJobConfig

from airflow_dbt_audit.hooks.login import AirflowLogin


class BigQueryLogin(AirflowLogin):
    """``BigQueryHook`` makes Google's client, but leaves the connection's settings for jobs to its caller."""

    @property
    def settings(self) -> Mapping[str, Any]:
        hook = self._hook()
        config = QueryJobConfig.from_api_repr({"query": {}, **_as_object(hook.api_resource_configs)})
        config.labels, config.priority = {**config.labels, **_as_object(hook.labels)}, hook.priority
        return {"location": hook.location, "default_query_job_config": config}

    def _connect(self, **overrides: Any) -> Any:
        hook = self._hook()
        return hook.get_client(project_id=hook.project_id, **overrides)

    def _hook(self) -> Any:
        return self.official(BigQueryHook)(gcp_conn_id=self.name, use_legacy_sql=False)

    def lineage_namespace(self) -> str:
        return "bigquery"


def _as_object(field: str | dict[str, Any]) -> dict[str, Any]:
    """Airflow's connection form stores these fields as JSON text."""
    return json.loads(field) if isinstance(field, str) else field
