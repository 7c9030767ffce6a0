"""Read the tables of two schemas, and pair them by name."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.results.schema_compare import SchemaSide
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SchemaContents:
    side: SchemaSide
    #: This is the same on every connection to this very schema.
    identity: tuple[str, ...]
    tables: Mapping[str, Table]
    #: These are the tables' full names, as the warehouse wants them typed.
    relations: Mapping[str, str]
    #: These are the columns of the primary key constraints, by table.
    keys: Mapping[str, Sequence[str]]
    hides_tables: bool


class TablePair(NamedTuple):
    a: Table | None
    b: Table | None
    #: These tables of the other side differ from this one only in letter case, so that none could be chosen.
    rivals: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [table.relation.name for table in (self.a, self.b) if table]


def read_schema(warehouse: Warehouse, argument: str, text: str) -> SchemaContents:
    """Read a schema's tables, columns and keys, in a few queries whatever its size."""
    with warehouse.session():
        database, schema = _find_schema(Catalog(warehouse), argument, text)
        tables, spell = warehouse.tables(database, [schema]), warehouse.dialect.names.spell
        return SchemaContents(
            side=SchemaSide(spell(database, schema), warehouse.conn_id, warehouse.dialect.title),
            identity=(warehouse.dialect.name, *warehouse.identity(database), schema),
            tables={table.relation.name: table for table in tables},
            relations={table.relation.name: spell(*table.relation) for table in tables},
            keys=_primary_keys(warehouse, database, schema),
            hides_tables=warehouse.dialect.catalog.hides_tables,
        )


def _find_schema(catalog: Catalog, argument: str, text: str) -> tuple[str, str]:
    parts = catalog.rules.split(text)
    if len(parts) > 2 or any(part.wildcard for part in parts):
        raise InputError(f"{argument} must name one schema, as schema or database.schema, not {text!r}.")
    name = catalog.rules.parse(f"{text}.*")
    database = catalog.database_of(name)
    if not (found := catalog.schemas_of(name, catalog.schemas(database))):
        catalog.warehouse.require_all_schemas(database)
        hint = nearest(parts[-1].text, catalog.schemas(database))
        raise InputError(
            f"{argument} is {text!r}, but connection {catalog.warehouse.conn_id!r} has no such schema.{hint}"
        )
    return database, found[0]


def _primary_keys(warehouse: Warehouse, database: str, schema: str) -> dict[str, list[str]]:
    """Without its key, a table is still compared exactly, so a refusal here stops nothing."""
    keys = defaultdict(list)
    try:
        for table, column in warehouse.dialect.catalog.primary_keys(database, schema, warehouse):
            keys[table].append(column)
    except ConnectionLostError:
        raise
    except WarehouseError as error:
        log.warning("The primary keys of %s cannot be read. %s", schema, error)
    return dict(keys)


def pair_tables(a: Mapping[str, Table], b: Mapping[str, Table]) -> Iterator[TablePair]:
    """Pair the names that are the same, and then those that differ only in letter case, where that leaves no doubt."""
    yield from (TablePair(a[name], b[name]) for name in a.keys() & b.keys())
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((a.keys() - b.keys(), b.keys() - a.keys())):
        for name in sorted(names):
            groups[name.lower()][side].append(name)
    for in_a, in_b in groups.values():
        if len(in_a) == len(in_b) == 1:
            yield TablePair(a[in_a[0]], b[in_b[0]])
        else:
            yield from (TablePair(a[name], None, tuple(in_b)) for name in in_a)
            yield from (TablePair(None, b[name]) for name in in_b)
