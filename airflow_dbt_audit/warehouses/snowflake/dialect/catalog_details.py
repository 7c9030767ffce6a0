"""Find the full spelling of the types that Snowflake's COLUMNS view gives as one word.

https://docs.snowflake.com/en/sql-reference/info-schema/fields
https://docs.snowflake.com/en/sql-reference/info-schema/element_types
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column, Table
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.catalog import CatalogReader
from airflow_dbt_audit.warehouses.snowflake.dialect.types import TYPES, spelling

_STRUCTURED = ("OBJECT", "ARRAY", "MAP")
_TIMES = ("TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ")
_VIEW = "SELECT * FROM {database}.INFORMATION_SCHEMA.COLUMNS"
_PRECISIONS = """
SELECT table_name, column_name, data_type, datetime_precision FROM {database}.INFORMATION_SCHEMA.COLUMNS
WHERE table_schema = {schema} AND table_name IN ({names}) AND data_type IN ({times}) AND datetime_precision <> 9
"""
_TYPE = "data_type, dtd_identifier, character_maximum_length, numeric_precision, numeric_scale"
# Each row is a member of the type in its second field. The columns themselves are members of no type.
_MEMBERS = f"""
SELECT table_name, NULL AS holder, column_name AS member, ordinal_position AS place, {_TYPE}
FROM {{database}}.INFORMATION_SCHEMA.COLUMNS
WHERE table_schema = {{schema}} AND table_name IN ({{names}}) AND data_type IN ({{structured}})
UNION ALL
SELECT object_name, row_identifier, field_name, ordinal_position, {_TYPE}
FROM {{database}}.INFORMATION_SCHEMA.FIELDS WHERE object_schema = {{schema}} AND object_name IN ({{names}})
UNION ALL
SELECT object_name, collection_type_identifier, NULL, 1, {_TYPE}
FROM {{database}}.INFORMATION_SCHEMA.ELEMENT_TYPES WHERE object_schema = {{schema}} AND object_name IN ({{names}})
ORDER BY place
"""

_Row = Sequence[Any]


class FullTypes:
    """This asks about the tables of one database, a schema at a time, and only for the types that occur."""

    def __init__(self, builder: SqlBuilder, tables: Sequence[Table], reader: CatalogReader) -> None:
        self._builder, self._tables, self._reader = builder, tables, reader
        self._full: dict[tuple[str, str, str], str] = {}

    def tables(self) -> list[Table]:
        """Return the tables, each column with its full type."""
        for schema, names in self._having(_STRUCTURED).items():
            self._read_structured(schema, names)
        for schema, names in self._having(_TIMES).items():
            rows = self._fetch(_PRECISIONS, schema, names) if self._tells_precision else []
            self._full |= {(schema, table, column): f"{word}({digits})" for table, column, word, digits in rows}
        for schema, names in self._having(("VECTOR",)).items():
            for name in names:
                self._read_vectors(schema, name)
        return [self._completed(table) for table in self._tables] if self._full else list(self._tables)

    def _having(self, types: Sequence[str]) -> dict[str, list[str]]:
        names = defaultdict(list)
        for table in self._tables:
            if any(column.type.sql in types for column in table.columns):
                names[table.relation.schema].append(table.relation.name)
        return names

    @cached_property
    def _database(self) -> exp.Identifier:
        return self._builder.identifier(self._tables[0].relation.database)

    @cached_property
    def _tells_precision(self) -> bool:
        columns = self._reader.describe(self._builder.sql(_VIEW, database=self._database))
        return any(column.name == "DATETIME_PRECISION" for column in columns)

    def _fetch(self, template: str, schema: str, names: list[str]) -> list[_Row]:
        slots = {"database": self._database, "schema": schema, "structured": _STRUCTURED, "times": _TIMES}
        try:
            return list(self._reader.fetch(self._builder.sql(template, names=names, **slots)))
        except WarehouseError:
            # INFORMATION_SCHEMA refuses a filter that selects too much. Any other fault comes back for one table.
            if len(names) == 1:
                raise
        half = len(names) // 2
        return self._fetch(template, schema, names[:half]) + self._fetch(template, schema, names[half:])

    def _read_structured(self, schema: str, names: list[str]) -> None:
        members: dict[tuple[str, str | None], list[_Row]] = defaultdict(list)
        for row in self._fetch(_MEMBERS, schema, names):
            members[row[0], row[1]].append(row)

        def spelt(row: _Row) -> str:
            table, _, _, _, word, identifier, length, precision, scale = row
            if not (own := members.get((table, identifier)) if identifier else None):
                return spelling(word, length=length, precision=precision, scale=scale)
            inside = (f"{_key(member[2])} {spelt(member)}" if word == "OBJECT" else spelt(member) for member in own)
            return f"{word}({', '.join(inside)})"

        for name in names:
            self._full |= {(schema, name, row[2]): spelt(row) for row in members.get((name, None), ())}

    def _read_vectors(self, schema: str, name: str) -> None:
        """No view tells a vector's element type and dimension."""
        relation = self._tables[0].relation._replace(schema=schema, name=name)
        rows = self._reader.fetch(f"DESCRIBE TABLE {self._builder.render(self._builder.table(relation))}")
        self._full |= {(schema, name, column): full for column, full, *_ in rows if full.startswith("VECTOR")}

    def _completed(self, table: Table) -> Table:
        def completed(column: Column) -> Column:
            listed = column.type.sql
            full = self._full.get((*table.relation[1:], column.name), listed)
            return column if full == listed else column._replace(type=replace(TYPES(full), listed_as=listed))

        return replace(table, columns=tuple(map(completed, table.columns)))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else '"' + name.replace('"', '""') + '"'
