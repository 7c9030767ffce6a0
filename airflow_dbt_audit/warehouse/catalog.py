"""Resolve typed names and patterns against a warehouse's catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NoReturn

from airflow_dbt_audit.core.names import Name, Part, nearest
from airflow_dbt_audit.core.shards import sharded_tables
from airflow_dbt_audit.core.tables import Namespace, Relation, Table
from airflow_dbt_audit.errors import AccessDeniedError, InputError, WarehouseError
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.view_columns import with_current_columns

#: Past this many names it is cheaper to read whole schemas than to filter them.
_MAX_FILTERED_NAMES = 200


class Catalog:
    """A catalog resolves names for one run of a job. It remembers lists of schemas, but never tables."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.rules = warehouse.dialect.names
        self._databases: dict[str, str] = {}
        self._schemas: dict[str, list[str]] = {}

    @cached_property
    def namespace(self) -> Namespace:
        return self.warehouse.namespace()

    def label(self, relation: Relation) -> str:
        """Spell a relation as people type it. The database appears only if it is not the connection's."""
        return self.rules.spell(*(relation[1:] if relation.database == self.namespace.database else relation))

    def table(self, text: str) -> Table:
        """Return the one table or view that a name means, with the columns and types that it has now.

        A miss is an error that lists the nearest names, and so is a view that cannot be read.
        """
        table = self.find(text) or self.raise_not_found(self.parse(text))
        [table] = with_current_columns(self.warehouse, [table], self.warehouse.dialect.catalog.stale_types)
        if fault := table.unreadable:
            raise (AccessDeniedError if fault.denied else WarehouseError)(
                f"Connection {self.warehouse.conn_id!r} cannot read the {table.kind} {self.label(table.relation)}: "
                f"{fault.reason}"
            )
        return table

    def find(self, text: str) -> Table | None:
        """Return the one table or view that a name means, if it exists, as the catalog lists it."""
        return next(iter(self.listed([self.parse(text)], shards_as_one=True)[0]), None)

    def parse(self, text: str) -> Name:
        """Read the name of one relation."""
        name = self.rules.one(self.rules.parse(text))
        if name.wildcard:
            raise InputError(f"{text!r} is a pattern, but one table is needed. Quote a name that holds * or ?.")
        return name

    def match(self, names: Sequence[Name], *, shards_as_one: bool = False) -> list[list[Table]]:
        """Do as :meth:`listed` does, but give each view the columns that it returns now, or mark it ``unreadable``."""
        matches = self.listed(names, shards_as_one=shards_as_one)
        distinct = {table.relation: table for tables in matches for table in tables}
        actual = dict(zip(distinct, with_current_columns(self.warehouse, distinct.values()), strict=True))
        return [[actual[table.relation] for table in tables] for tables in matches]

    def listed(self, names: Sequence[Name], *, shards_as_one: bool = False) -> list[list[Table]]:
        """Return the tables that each name or pattern means, from one bulk read per database.

        :param shards_as_one: give the table ``events_*`` in place of the shards that a pattern matches.
        """
        found = self._read(names)
        if not (shards_as_one and self.rules.has_shards):
            return [[found[relation] for relation in chosen] for chosen in self.select(names, found, self._schemas)]
        whole = sharded_tables(found.values())
        found |= sharded_tables(found.values(), {name.table.text for name in names})
        matches = []
        for name, chosen in zip(names, self.select(names, found, self._schemas), strict=True):
            # Some of a table's shards, such as events_2026*, are a table only for the name that asks for them.
            tables = [
                found[each]
                for each in chosen
                if not found[each].shards or each in whole or each.name == name.table.text
            ]
            covered = {table.relation._replace(name=shard) for table in tables for shard in table.shards}
            matches.append([table for table in tables if table.relation not in covered])
        return matches

    def _read(self, names: Sequence[Name]) -> dict[Relation, Table]:
        wanted: dict[str, dict[str, None]] = defaultdict(dict)
        for name in names:
            database = self.database_of(name)
            schemas = self.schemas_of(name, self.schemas(database))
            if not schemas or (name.schema and name.schema.wildcard):
                self.warehouse.require_all_schemas(database)
            wanted[database].update(dict.fromkeys(schemas))
        patterns = any(name.table.wildcard or (self.rules.has_shards and "*" in name.table.text) for name in names)
        few = len(names) <= _MAX_FILTERED_NAMES and not patterns
        only = sorted({self.rules.cut(name.table.text) for name in names}) if few else None
        return {
            table.relation: table
            for database, schemas in wanted.items()
            for table in self.warehouse.tables(database, list(schemas), only)
        }

    def select(
        self, names: Sequence[Name], relations: Iterable[Relation], all_schemas: dict[str, list[str]] | None = None
    ) -> list[list[Relation]]:
        """Tell which of the given relations each name or pattern means. They need not exist any more."""
        index: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for relation in relations:
            index[relation.database][relation.schema].add(relation.name)
        selected = []
        for name in names:
            database = self.database_of(name)
            by_schema = index[database]
            fitting = [
                Relation(database, schema, table)
                for schema in self.schemas_of(name, (all_schemas or {}).get(database) or list(by_schema))
                for table in sorted(self._pick(name.table, by_schema[schema]))
            ]
            # Along a search path, the first schema that has the name hides the others.
            selected.append(fitting if name.wildcard else fitting[:1])
        return selected

    def new_relation(self, name: Name) -> Relation:
        """Return the relation that creating a table of this name would make."""
        if self.rules.has_shards and "*" in name.table.text:
            raise InputError(f"{name.text!r} is a pattern, but the name of one table to write is needed.")
        database = self.database_of(name)
        existing = self.schemas_of(name, self.schemas(database))
        schema = existing[0] if existing else self.rules.stored(self._schema_parts(name)[0])
        return Relation(database, schema, self.rules.stored(name.table))

    def schemas(self, database: str) -> list[str]:
        """List the schemas of a database."""
        if database not in self._schemas:
            self._schemas[database] = self.warehouse.schemas(database)
        return self._schemas[database]

    def forget_schemas(self) -> None:
        """Forget the lists of schemas, since one may have been created."""
        self._schemas.clear()

    def database_of(self, name: Name) -> str:
        """Return the stored name of the database that a name points into."""
        if name.database is None:
            if self.namespace.database is None:
                # Snowflake logs in without a word where the role may not use the connection's database.
                raise InputError(
                    f"The connection has no default database that its role may use. Grant USAGE on it, or write "
                    f"{name.text!r} with all three parts."
                )
            return self.namespace.database
        if name.database.wildcard:
            raise InputError(f"In {name.text!r}, the database cannot be a pattern. List each database.")
        stored = self.rules.stored(name.database)
        if self.rules.may_fold_quoted and not name.database.exact and stored != self.rules.fold(stored):
            stored = self._quoted_database(stored)
        if stored not in self._databases:
            self._databases[stored] = self.warehouse.database(stored)
        return self._databases[stored]

    def _quoted_database(self, text: str) -> str:
        folded = self.rules.fold(text)
        return folded if folded == self.namespace.database or self._quotes_ignore_case else text

    def schemas_of(self, name: Name, schemas: Collection[str]) -> list[str]:
        """Tell which of the schemas a name may point into, in the order in which they are searched."""
        return [schema for part in self._schema_parts(name) for schema in self._pick(part, schemas)]

    def _pick(self, part: Part, stored_names: Collection[str]) -> list[str]:
        """Only where both "orders" and ORDERS exist does it take the warehouse's setting to tell which is meant."""
        picked = self.rules.pick(part, stored_names)
        if not self.rules.may_fold_quoted or part.exact or part.wildcard:
            return picked
        folded = self.rules.fold(part.text)
        return [folded] if picked != [folded] and folded in stored_names and self._quotes_ignore_case else picked

    @cached_property
    def _quotes_ignore_case(self) -> bool:
        return self.warehouse.quotes_ignore_case()

    def _schema_parts(self, name: Name) -> list[Part]:
        if name.schema:
            return [name.schema]
        if not self.namespace.schemas:
            raise InputError(f"The connection has no default schema. Write {name.text!r} as schema.table.")
        return [Part(schema, quoted=True, exact=True) for schema in dict.fromkeys(self.namespace.schemas)]

    def raise_not_found(self, name: Name) -> NoReturn:
        """Raise the error for a name that matches nothing."""
        database = self.database_of(name)
        schemas = self.schemas_of(name, self.schemas(database))
        if name.schema and not schemas:
            hint = f" It has no schema {name.schema.text!r}.{nearest(name.schema.text, self.schemas(database))}"
        else:
            neighbours = (self.label(table.relation) for table in self.warehouse.tables(database, schemas))
            hint = nearest(name.text, neighbours)
        unseen = " that its role can see" if self.warehouse.dialect.catalog.hides_tables else ""
        raise InputError(f"Connection {self.warehouse.conn_id!r} has no table or view {name.text!r}{unseen}.{hint}")
