"""Resolve typed names and patterns against a warehouse's catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from airflow_dbt_audit.core.names import Name, Part, nearest
from airflow_dbt_audit.core.tables import Namespace, Relation, Table
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.protocol import Warehouse

#: Past this many names it is cheaper to read whole schemas than to filter them.
_MAX_FILTERED_NAMES = 200


class Catalog:
    """Name resolution for one run of a job. Schema lists are remembered; tables are read afresh each time."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.rules = warehouse.dialect.names
        self._databases: dict[str, str] = {}
        self._schemas: dict[str, list[str]] = {}

    @cached_property
    def namespace(self) -> Namespace:
        return self.warehouse.namespace()

    def label(self, relation: Relation) -> str:
        """A relation as people read and type it; the database appears only if it is not the connection's."""
        return self.rules.spell(*(relation[1:] if relation.database == self.namespace.database else relation))

    def table(self, text: str) -> Table:
        """The one table or view that a name means. A miss is an error that lists the nearest names."""
        return self.find(text) or self.missing(self.parse(text))

    def find(self, text: str) -> Table | None:
        """The one table or view that a name means, if it exists."""
        return next(iter(self.match([self.parse(text)])[0]), None)

    def parse(self, text: str) -> Name:
        """Read the name of one relation."""
        name = self.rules.parse(text)
        if name.wildcard:
            raise InputError(f"{text!r} is a pattern, but one table is needed. Quote a name that holds * or ?.")
        return name

    def match(self, names: Sequence[Name]) -> list[list[Table]]:
        """For each name or pattern, the tables that it means, from one bulk read per database."""
        wanted: dict[str, dict[str, None]] = defaultdict(dict)
        for name in names:
            database = self.database_of(name)
            wanted[database].update(dict.fromkeys(self.schemas_of(name, self.schemas(database))))
        few = len(names) <= _MAX_FILTERED_NAMES and not any(name.table.wildcard for name in names)
        only = sorted({name.table.text for name in names}) if few else None
        found = {
            table.relation: table
            for database, schemas in wanted.items()
            for table in self.warehouse.tables(database, list(schemas), only)
        }
        return [[found[relation] for relation in chosen] for chosen in self.select(names, found, self._schemas)]

    def select(
        self, names: Sequence[Name], relations: Iterable[Relation], all_schemas: dict[str, list[str]] | None = None
    ) -> list[list[Relation]]:
        """For each name or pattern, which of the given relations it means; they need not exist any more."""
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
                for table in sorted(self.rules.pick(name.table, by_schema[schema]))
            ]
            # Along a search path, the first schema that has the name hides the others.
            selected.append(fitting if name.wildcard else fitting[:1])
        return selected

    def target(self, text: str) -> Relation:
        """The relation that a name means if it exists, and otherwise the one that creating it would make."""
        table = self.find(text)
        return table.relation if table else self.unmade(self.parse(text))

    def unmade(self, name: Name) -> Relation:
        """The relation that creating a table of this name would make."""
        database = self.database_of(name)
        existing = self.schemas_of(name, self.schemas(database))
        schema = existing[0] if existing else self.rules.stored(self._schema_parts(name)[0])
        return Relation(database, schema, self.rules.stored(name.table))

    def schemas(self, database: str) -> list[str]:
        """The schemas of a database."""
        if database not in self._schemas:
            self._schemas[database] = self.warehouse.schemas(database)
        return self._schemas[database]

    def forget_schemas(self) -> None:
        """Call after creating a schema."""
        self._schemas.clear()

    def database_of(self, name: Name) -> str:
        """The stored name of the database that a name points into."""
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
        if stored not in self._databases:
            self._databases[stored] = self.warehouse.database(stored)
        return self._databases[stored]

    def schemas_of(self, name: Name, schemas: Collection[str]) -> list[str]:
        """Which of the schemas a name may point into, in the order in which they are searched."""
        return [schema for part in self._schema_parts(name) for schema in self.rules.pick(part, schemas)]

    def _schema_parts(self, name: Name) -> list[Part]:
        if name.schema:
            return [name.schema]
        if not self.namespace.schemas:
            raise InputError(f"The connection has no default schema. Write {name.text!r} as schema.table.")
        return [Part(schema, quoted=True) for schema in dict.fromkeys(self.namespace.schemas)]

    def missing(self, name: Name) -> Table:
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
