"""Connect to Postgres with a dbt target: https://docs.getdbt.com/docs/core/connect-data-platform/postgres-setup"""

from typing import Any

from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.hooks.dbt_login import DbtLogin
from airflow_dbt_audit.versions import postgres_drivers

_AS_THEY_ARE = ("host", "port", "user", "password", "sslmode", "connect_timeout", "keepalives_idle")


class PostgresDbtLogin(DbtLogin):
    @classmethod
    def read(cls, target: Target) -> dict[str, Any]:
        target.required("host")
        arguments = target.texts(*_AS_THEY_ARE, "role") | {"dbname": target.required("dbname")}
        for key, value in target.texts("sslcert", "sslkey", "sslrootcert").items():
            # With this word, libpq trusts the system's certificates.
            arguments[key] = value if value == "system" else target.path(value)
        if search_path := target.get("search_path"):
            arguments["options"] = "-c search_path=" + str(search_path).replace(" ", "\\ ")
        return arguments

    def connect(self, **overrides: Any) -> Any:
        arguments = {**self.arguments, **overrides}
        role = arguments.pop("role", None)
        connection = postgres_drivers()[0].connect(**arguments)
        if role:
            # dbt writes the role into its statement as it is, with the quotes that it may have.
            connection.cursor().execute(f"SET ROLE {role}")
            connection.commit()
        return connection
