"""Find, create, upgrade and read our own tables in a user's warehouse. ``writes`` changes them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column, Relation, Table
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import AccessDeniedError, Cause, InputError, WarehouseError
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Row


@dataclass(frozen=True)
class TableDefinition:
    """A definition says which columns one of our tables has."""

    #: Messages call the table this, such as ``profile table``.
    purpose: str
    #: Names in lower case are stored as if typed without quotes, and all others exactly.
    columns: Mapping[str, Kind | ColumnType]
    #: An existing table may lack these columns. They read as NULL until :meth:`StoredTable.create` adds them.
    optional: Collection[str] = ()


class StoredTable:
    """A stored table is one of ours, and need not exist yet. An existing table with other columns is refused."""

    def __init__(self, catalog: Catalog, relation: Relation, definition: TableDefinition, found: Table | None) -> None:
        self.catalog, self.relation, self.definition = catalog, relation, definition
        self.warehouse, self.dialect = catalog.warehouse, catalog.warehouse.dialect
        self._match_columns(found)

    @classmethod
    def open(cls, catalog: Catalog, name: str, definition: TableDefinition) -> StoredTable:
        """Look up the table that a user named. Nothing is written."""
        found = catalog.find(name)
        relation = found.relation if found else catalog.new_relation(catalog.parse(name))
        if max(len(relation.schema.encode()), len(relation.name.encode())) > catalog.rules.max_bytes:
            raise InputError(
                f"The name of the {definition.purpose}, {name!r}, has a part of more than "
                f"{catalog.rules.max_bytes} bytes. Choose a shorter one."
            )
        return cls(catalog, relation, definition, found)

    def companion(self, suffix: str, definition: TableDefinition) -> StoredTable:
        """Look up the table ``<name>__<suffix>`` beside this one. Nothing is written."""
        relation = self.companion_relation(suffix)
        return StoredTable(self.catalog, relation, definition, self._look_up(relation))

    def companion_relation(self, suffix: str) -> Relation:
        """Return a companion's name. One that would be too long is cut, and kept unique by a hash."""
        rules, stem, ending = self.catalog.rules, self.relation.name.encode(), f"__{suffix}"
        if len(stem) + len(ending) > rules.max_bytes:
            ending = f"_{hashlib.sha256(stem).hexdigest()[:8]}{ending}"
            stem = stem[: rules.max_bytes - len(ending)]
        return self.relation._replace(name=stem.decode(errors="ignore") + rules.fold(ending))

    @property
    def exists(self) -> bool:
        return self.found is not None

    @property
    def is_complete(self) -> bool:
        return not self._missing_columns()

    @property
    def label(self) -> str:
        return self.catalog.label(self.relation)

    def has(self, column: str) -> bool:
        """Tell whether the table has one of its defined columns yet."""
        return column in self._columns

    def stored_name(self, column: str) -> str:
        """Return a column's name as the warehouse has or would have it."""
        if column in self._columns:
            return self._columns[column].name
        return self.catalog.rules.fold(column) if column == column.lower() else column

    def kind(self, column: str) -> Kind:
        """Return the kind of value to write. Whether a time has a zone is up to whoever made the table."""
        wanted = _kind(self.definition.columns[column])
        return self._columns[column].type.kind if wanted in MOMENTS and self.has(column) else wanted

    def template(self, sql: str, /, **slots: Any) -> Any:
        """Fill a template that has the slot ``{table}`` and a slot for each column, such as ``{profile_name}``."""
        return self.dialect.template(sql, **self._slots(sql) | slots)

    def _slots(self, sql: str) -> dict[str, Any]:
        columns = {name: self.column(name) for name in self.definition.columns if f"{{{name}}}" in sql}
        return {"table": self.relation, **columns}

    def column(self, name: str) -> exp.Expr:
        """Return a column, or a typed NULL if the table lacks it."""
        if self.exists and not self.has(name):
            return self.dialect.cast(exp.null(), self.definition.columns[name])
        return self.dialect.identifier(self.stored_name(name))

    def sql(self, template: str, /, **slots: Any) -> str:
        """Fill a :meth:`template` and render it."""
        return self.dialect.sql(template, **self._slots(template) | slots)

    def fetch(self, template: str, /, **slots: Any) -> list[Row]:
        """Run a :meth:`template`. A table that does not exist has no rows."""
        return self.warehouse.fetch(self.sql(template, **slots)) if self.exists else []

    def create(self) -> None:
        """Create the schema, the table and the columns that are lacking. Call it outside any transaction."""
        if self.is_complete:
            return
        with self.warehouse.write_lock(self.relation):
            self.refresh()
            if not self.exists:
                self._create_schema()
                self.define([self.dialect.storage.create_table(self.relation, self._missing_columns())])
            if missing := self._missing_columns():
                self.define(self.dialect.storage.add_columns(self.relation, missing))

    def define(self, statements: list[str]) -> None:
        """Run statements that create the table or complete it."""
        self._run_ddl(statements, self._is_complete_now)
        self.refresh()

    def refresh(self) -> None:
        """Look again, since another run may have created or upgraded the table."""
        self.catalog.forget_schemas()
        self._match_columns(self._look_up(self.relation))

    def check_version(self, version: int | None, known: int) -> None:
        """Refuse rows that a later release wrote in a format of its own."""
        if version is not None and version > known:
            raise InputError(
                f"The {self.definition.purpose} {self.label} has format version {version}, and this release reads "
                f"up to {known}. Upgrade airflow-provider-dbt-audit."
            )

    def _is_complete_now(self) -> bool:
        self.refresh()
        return self.is_complete

    def _missing_columns(self) -> dict[str, Kind | ColumnType]:
        return {self.stored_name(name): kind for name, kind in self.definition.columns.items() if not self.has(name)}

    def _create_schema(self) -> None:
        database, schema, _ = self.relation

        def exists() -> bool:
            self.catalog.forget_schemas()
            return schema in self.catalog.schemas(database)

        # IF NOT EXISTS alone would need the right to create schemas even where there is one.
        if schema not in self.catalog.schemas(database):
            self._run_ddl([self.dialect.storage.create_schema(database, schema)], exists)

    def _run_ddl(self, statements: list[str], is_done: Callable[[], bool]) -> None:
        """Ignore a failure if the work is done, since IF NOT EXISTS still fails when two sessions race."""
        try:
            for statement in statements:
                self.warehouse.execute(statement)
        except WarehouseError as error:
            if is_done():
                return
            if isinstance(error, AccessDeniedError):
                raise AccessDeniedError(
                    f"{error.reason} (To set up the {self.definition.purpose} {self.label}, the role must be "
                    "allowed to create tables in that schema, and own the table if it exists.)",
                    connection=error.connection,
                    cause=Cause.CANNOT_CREATE_TABLE,
                ) from error
            raise

    def _look_up(self, relation: Relation) -> Table | None:
        if relation.schema not in self.catalog.schemas(relation.database):
            return None
        tables = self.warehouse.tables(relation.database, [relation.schema], [relation.name])
        exact = [
            table for table in tables if table.relation == relation or not self.catalog.rules.tables_case_sensitive
        ]
        return next(iter(exact), None)

    def _match_columns(self, found: Table | None) -> None:
        self.found = found
        self._columns: dict[str, Column] = {}
        if found is None:
            return
        exact = {column.name: column for column in found.columns}
        any_case = {column.name.lower(): column for column in found.columns}
        for name, wanted in self.definition.columns.items():
            column = exact.get(name) or any_case.get(name.lower())
            if column is None and name not in self.definition.optional:
                self._refuse(f"it has no column {name}")
            if column is not None and not _holds(column.type.kind, _kind(wanted)):
                self._refuse(f"its column {name} is {column.type.sql}, not {_kind(wanted)}")
            if column is not None:
                self._columns[name] = column

    def _refuse(self, reason: str) -> None:
        raise InputError(f"{self.label} exists, but is not a {self.definition.purpose}: {reason}. Name another table.")


def _kind(wanted: Kind | ColumnType) -> Kind:
    return wanted if isinstance(wanted, Kind) else wanted.kind


def _holds(actual: Kind, wanted: Kind) -> bool:
    return actual is wanted or {actual, wanted} <= NUMBERS or {actual, wanted} <= MOMENTS
