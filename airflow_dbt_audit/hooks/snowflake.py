"""Snowflake."""

from typing import Any

from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook
from snowflake.connector import errors
from snowflake.connector.constants import FIELD_ID_TO_NAME

from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.dialects.snowflake import SnowflakeDialect, catalog
from airflow_dbt_audit.dialects.snowflake.types import spelling
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks.base import AuditHook

# We quote every name as it is stored, and rely on single statements committing themselves.
_SESSION_PARAMETERS = {"QUERY_TAG": TAG, "QUOTED_IDENTIFIERS_IGNORE_CASE": False, "AUTOCOMMIT": True}
_CANCEL = "SELECT SYSTEM$CANCEL_ALL_QUERIES({session})"
# Snowflake does not say whether an object is absent or only not granted.
_DENIED = frozenset({2003, 2043, 3001})


class SnowflakeAuditHook(AuditHook):
    """Snowflake, over ``SnowflakeHook``.

    :param warehouse: the virtual warehouse to use instead of the connection's.
    :param role: the role to use instead of the connection's.
    """

    dialect = SnowflakeDialect()
    client_errors = (errors.Error,)

    def __init__(self, conn_id: str, *, warehouse: str | None = None, role: str | None = None) -> None:
        super().__init__(conn_id)
        self.warehouse, self.role = warehouse, role

    def _connect(self) -> Any:
        # Parameters given to the official hook replace the connection's own, so those are carried over.
        own = self.get_connection(self.conn_id).extra_dejson.get("session_parameters") or {}
        return SnowflakeHook(
            snowflake_conn_id=self.conn_id,
            warehouse=self.warehouse,
            role=self.role,
            session_parameters={name.upper(): value for name, value in own.items()} | _SESSION_PARAMETERS,
        ).get_conn()

    def _send(self, sql: str) -> Any:
        return self._client.cursor().execute(sql)

    def _interrupt(self) -> None:
        self._send(marked(self.dialect.sql(_CANCEL, session=self._client.session_id)))

    def _translate(self, error: Exception) -> WarehouseError:
        message = getattr(error, "raw_msg", None) or str(error)
        if not isinstance(error, errors.ProgrammingError | errors.IntegrityError | errors.DataError):
            return self._error(ConnectionLostError, message)
        return self._error(AccessDeniedError if error.errno in _DENIED else WarehouseError, message)

    def describe(self, query: str) -> list[Column]:
        with self.session():
            fields = self._call(self._client.cursor().describe, marked(query))
        return [Column(field.name, self.dialect.parse_type(_spelling(field))) for field in fields]

    def namespace(self) -> Namespace:
        ((database, schema),) = self.fetch(catalog.NAMESPACE)
        return Namespace(database, (schema,) if schema else ())

    def schemas(self, database: str) -> list[str]:
        query = self.dialect.sql(catalog.SCHEMAS, database=self.dialect.identifier(database))
        return [name for (name,) in self.fetch(query)]


def _spelling(field: Any) -> str:
    name = FIELD_ID_TO_NAME[field.type_code]
    return spelling(name, length=field.internal_size, precision=field.precision, scale=field.scale)
