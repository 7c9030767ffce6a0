"""Postgres's defaults for missing columns, whose types may have been dropped with them."""

import re
from collections.abc import Sequence

from airflow_dbt_audit.warehouse.dialect.defaults import DefaultsSql

#: The commonest of Postgres's own types are not worth a query.
_BUILT_IN = re.compile(
    r"(boolean|smallint|integer|bigint|numeric|real|double precision|text|character( varying)?|date|uuid|jsonb?|bytea"
    r"|time(stamp)?(\(\d\))? with(out)? time zone)(\([-\d, ]+\))?(\[\])*",
    re.IGNORECASE,
)
_DROPPED = "SELECT spelling FROM (VALUES ({rows})) AS types (spelling) WHERE TO_REGTYPE(spelling) IS NULL"


class PostgresDefaultsSql(DefaultsSql):
    """Enums, row types and extensions' types are known only by name."""

    def dropped_types(self, spellings: Sequence[str]) -> str | None:
        named = [[spelling] for spelling in spellings if not _BUILT_IN.fullmatch(spelling)]
        return self.builder.sql(_DROPPED, rows=self.builder.rows(named)) if named else None
