"""The Snowflake client works with snowflake-connector-python."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

from requests import RequestException
from snowflake.connector import errors
from snowflake.connector.constants import FIELD_ID_TO_NAME

from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow
from airflow_dbt_audit.warehouse.dialect.policies import Policies
from airflow_dbt_audit.warehouses.snowflake.dialect import SnowflakeDialect, catalog
from airflow_dbt_audit.warehouses.snowflake.dialect.types import spelling
from airflow_dbt_audit.warehouses.snowflake.policies import find_policies

# These hold whatever the account's, user's or connection's defaults are.
_SESSION_PARAMETERS = {
    "QUERY_TAG": TAG,
    # We quote every name as it is stored.
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "AUTOCOMMIT": True,
    # A limit here would cut a catalog or a query log short without a word.
    "ROWS_PER_RESULTSET": 0,
    # This stops the statement of a worker that is killed outright.
    "ABORT_DETACHED_QUERY": True,
}
_CANCEL = "SELECT SYSTEM$CANCEL_ALL_QUERIES({session})"
# Snowflake does not say whether an object is absent or only not granted.
_DENIED = frozenset({2003, 2043, 3001})
_LOGIN_REFUSED = "28000"
# Before 4.7.2 the connector gives every refused login the state of a failed connection, and later ones still do so
# for a locked user. The release notes of its version 4.7.2 say so.
_NOT_CONNECTED = "08001"
_REFUSAL = re.compile(
    r"password|token|authenticat|locked|disabled|not allowed|not authorized|not granted", re.IGNORECASE
)
# These are an internal error, and too long or too many waits for a lock.
_BUSY = frozenset({603, 625})
_TOO_MUCH_DATA = 90030


@dataclass(eq=False, kw_only=True)
class SnowflakeClient(Warehouse):
    """This client keeps the connection's session parameters, but for the few that our statements rely on."""

    #: These replace the connection's virtual warehouse and role.
    warehouse: str | None = None
    role: str | None = None

    dialect: ClassVar[SnowflakeDialect] = SnowflakeDialect()
    # The official hook fetches OAuth tokens with requests.
    driver_errors = (errors.Error, RequestException)

    def _connect(self, parameters: Mapping[str, Any] = _SESSION_PARAMETERS) -> Any:
        chosen = {name: value for name, value in {"warehouse": self.warehouse, "role": self.role}.items() if value}
        return self.login.connect(session_parameters={**self._login_parameters(), **parameters}, **chosen)

    def _login_parameters(self) -> dict[str, Any]:
        return {name.upper(): value for name, value in (self.login.settings.get("session_parameters") or {}).items()}

    def _interrupt(self) -> None:
        self._send(marked(self.dialect.sql(_CANCEL, session=self._session.connection.session_id)))

    def _translate(self, error: Exception) -> WarehouseError:
        return self._error(_error_kind(error), getattr(error, "raw_msg", None) or str(error))

    def execute(self, sql: str) -> None:
        # A new schema becomes the session's own, where a bare name in the user's SQL would then be looked up. USE
        # could not undo that for a session that had none. https://docs.snowflake.com/en/sql-reference/sql/create-schema
        with self.session(), self._connected(self._connect) if sql.startswith("CREATE SCHEMA") else nullcontext():
            super().execute(sql)

    def describe(self, query: str) -> list[Column]:
        with self.session():
            fields = self._call(self._session.connection.cursor().describe, marked(query))
        return [Column(field.name, self.dialect.parse_type(_spelling(field))) for field in fields]

    def policies(self, query: str) -> Policies:
        with self.session():
            return find_policies(self, query)

    def identity(self, database: str) -> tuple[str, ...]:
        account = self.login.settings.get("account") or self.conn_id
        return ".".join(filter(None, [account, self.login.settings.get("region")])).lower(), database

    def namespace(self) -> Namespace:
        ((database, schema),) = self.fetch(catalog.NAMESPACE)
        return Namespace(database, (schema,) if schema else ())

    def schemas(self, database: str) -> list[str]:
        query = self.dialect.sql(catalog.SCHEMAS, database=self.dialect.identifier(database))
        return [name for (name,) in self.fetch(query)]

    def quotes_ignore_case(self) -> bool:
        # Our own session has the setting off, so it is looked up where the user's other sessions get it.
        if (value := self._login_parameters().get("QUOTED_IDENTIFIERS_IGNORE_CASE")) is not None:
            return str(value).lower() == "true"
        with self.session(), self._connected(lambda: self._connect({"QUERY_TAG": TAG})):
            return any(str(value).lower() == "true" for _, value, *_ in self.fetch(catalog.QUOTES_IGNORE_CASE))

    def _catalog_rows(self, database: str, schemas: Sequence[str], names: Sequence[str] | None) -> list[CatalogRow]:
        return [row for schema in schemas for row in self._schema_rows(database, schema, names)]

    def _schema_rows(self, database: str, schema: str, names: Sequence[str] | None) -> list[CatalogRow]:
        try:
            return list(super()._catalog_rows(database, [schema], names))
        except _TooMuchDataError:
            sql = self.dialect.catalog
            tables = self.fetch(sql.table_names(database, schema, names))
            return [sql.row(row) for (table,) in tables for row in self.fetch(sql.columns_of(database, schema, table))]


class _TooMuchDataError(WarehouseError):
    """INFORMATION_SCHEMA wants a narrower filter."""


def _error_kind(error: Exception) -> type[WarehouseError]:
    number, state = getattr(error, "errno", None), getattr(error, "sqlstate", "")
    if number in _DENIED or state == _LOGIN_REFUSED:
        return AccessDeniedError
    if type(error) is errors.DatabaseError and state == _NOT_CONNECTED and _REFUSAL.search(str(error)):
        return AccessDeniedError
    if number == _TOO_MUCH_DATA:
        return _TooMuchDataError
    refused = isinstance(error, errors.ProgrammingError | errors.IntegrityError | errors.DataError)
    return WarehouseError if refused and number not in _BUSY and not state.startswith("08") else ConnectionLostError


def _spelling(field: Any) -> str:
    name = FIELD_ID_TO_NAME[field.type_code]
    if name == "FIXED" and field.scale is None:
        # The connector gives this code to every type that it does not know, such as DECFLOAT.
        return "UNKNOWN"
    return spelling(name, length=field.internal_size, precision=field.precision, scale=field.scale)
