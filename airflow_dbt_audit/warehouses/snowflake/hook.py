"""Connect to Snowflake with an Airflow connection."""

from collections.abc import Mapping
from typing import Any

from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

from airflow_dbt_audit.hooks.login import AirflowLogin


class SnowflakeLogin(AirflowLogin):
    """``SnowflakeHook`` takes arguments that replace the connection's extras."""

    @property
    def settings(self) -> Mapping[str, Any]:
        # Early releases of the provider stored the account under this name.
        return {"account": super().settings.get("extra__snowflake__account"), **super().settings}

    def _connect(self, **overrides: Any) -> Any:
        return self.official(SnowflakeHook)(snowflake_conn_id=self.name, **overrides).get_conn()

    def lineage_namespace(self) -> str:
        hook = self.official(SnowflakeHook)(snowflake_conn_id=self.name)
        return f"snowflake://{hook.get_openlineage_database_info(self.fields).authority}"
