"""Find the known tables and views by name, as the warehouse would find them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.rows import UNKNOWN_ROWS, Origin, OutputColumn, Rows, merged_by_name
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_MOST_NAMES = 10_000
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
#: This matches the last word of a name that a bracket follows.
_CALL = re.compile(r"""(?<![\w$])([\w$]++)["`]?\s*+\(""")


@dataclass(frozen=True)
class KnownTable:
    """A known table or view has every name as the catalog stores it."""

    relation: Relation
    columns: Sequence[str] = ()
    #: The definition is a view's SELECT, or its whole CREATE VIEW statement.
    definition: str | None = None
    #: The definition's bare names are looked for here, if not in the view's own schema.
    namespace: Namespace | None = None
    #: A partial table may have more columns than these.
    partial: bool = False

    @property
    def search_path(self) -> Namespace:
        return self.namespace or Namespace(self.relation.database, (self.relation.schema,))


def is_function(relation: Relation) -> bool:
    """A function is known under its name with ``()``. Its definition is its body, in any language."""
    return relation.name.endswith("()")


class TableMatch(NamedTuple):
    """A match holds the known tables that a name means, or if not ``sure``, might mean."""

    relations: tuple[Relation, ...] = ()
    sure: bool = True


class KnownTables:
    """This index finds known tables by their names."""

    def __init__(self, dialect: Dialect, tables: Iterable[KnownTable]) -> None:
        self.names = dialect.names
        self.rules = dialect.reading
        self.tables = {table.relation: table for table in tables}
        self.databases = {relation.database.lower() for relation in self.tables}
        #: The keys are in lower case.
        self.by_name: dict[str, list[Relation]] = defaultdict(list)
        for relation in self.tables:
            self.by_name[relation.name.lower()].append(relation)
        self._schemas = {relation.schema for relation in self.tables}
        self._rows: dict[TableMatch, Rows] = {}
        # A log's queries use the same few names again and again.
        remembered = lru_cache(maxsize=_MOST_NAMES)
        self._key, self._find = remembered(self._key_of), remembered(self._search)
        self._functions: dict[str, list[Relation]] = defaultdict(list)
        for function in filter(is_function, self.tables):
            for word in _CALL.findall(function.name.lower()):
                self._functions[word].append(function)

    def key(self, part: Part) -> str:
        """Return the name of a column, alias or common table expression, as the warehouse compares it."""
        if self.rules.quotes_may_fold and part.text not in self._unfolded_columns:
            part = Part(part.text)
        return self._key(part, self.names.columns_case_sensitive)

    @cached_property
    def words(self) -> TableWords:
        return TableWords(self.tables, self.names)

    @cached_property
    def column_keys(self) -> frozenset[str]:
        return frozenset(self.key(Part(name, quoted=True)) for table in self.tables.values() for name in table.columns)

    @cached_property
    def _unfolded_columns(self) -> frozenset[str]:
        return frozenset(
            name for each in self.tables.values() for name in each.columns if self.names.fold(name) != name
        )

    def _key_of(self, part: Part, case_sensitive: bool) -> str:
        if not case_sensitive:
            return part.text.lower()
        stored = self.names.stored(part)
        if stored.isascii():
            return stored[: self.names.max_bytes]
        # Whether letters beyond ASCII are folded may depend on the encoding, so their case never counts.
        lowered = _NOT_ASCII.sub(lambda letters: letters[0].lower(), stored)
        return lowered.encode(errors="replace")[: self.names.max_bytes].decode(errors="ignore")

    def _means(self, part: Part, stored: str) -> bool:
        sensitive = self.names.tables_case_sensitive
        return self._key(part, sensitive) == self._key(Part(stored, quoted=True), sensitive)

    def find(self, path: Sequence[Part], namespace: Namespace) -> TableMatch:
        """Return what ``table``, ``schema.table`` or ``database.schema.table`` means in a session."""
        match = self._find(tuple(path), namespace)
        if self.rules.quotes_may_fold and not match.relations:
            # The query succeeded, so a quoted name that no table has was folded.
            return self._find(tuple(Part(part.text) for part in path), namespace)
        return match

    def _search(self, path: tuple[Part, ...], namespace: Namespace) -> TableMatch:
        *outer, table = path
        named = self._named(table)
        if not named or len(outer) > 2:
            return TableMatch()
        if len(outer) == 2:
            return TableMatch(self._within(named, *outer))
        local = [each for each in named if (namespace.database or each.database).lower() == each.database.lower()]
        if outer:
            found = tuple(each for each in local if self._means(outer[0], each.schema))
            return _in_one_database(found) if found else self._under_database(named, outer[0], namespace)
        return self._along_search_path(local, namespace.schemas)

    def _named(self, table: Part) -> list[Relation]:
        same = self.by_name.get(self._key(table, case_sensitive=True).lower(), ())
        named = [relation for relation in same if self._means(table, relation.name)]
        if not named and table.text.endswith("*"):
            return [relation for relation in self.tables if relation.name.startswith(table.text[:-1])]
        if not named and self.names.has_shards and (whole := sharded_name(Relation("", "", table.text))):
            # A shard that has expired since is read as the newest one.
            shards = sorted(each for each in self.tables if (own := sharded_name(each)) and own.name == whole.name)
            return list({each[:2]: each for each in shards}.values())
        return named

    def _within(self, named: list[Relation], database: Part, schema: Part) -> tuple[Relation, ...]:
        if not schema.text:
            schema = Part(self.rules.default_schema or "", quoted=True)
        return tuple(
            each
            for each in named
            if database.text.lower() == each.database.lower() and self._means(schema, each.schema)
        )

    def _under_database(self, named: list[Relation], database: Part, namespace: Namespace) -> TableMatch:
        if not self.rules.database_as_schema:
            return TableMatch()
        there = [each for each in named if self._means(database, each.database)]
        return self._along_search_path(there, (*namespace.schemas, self.rules.default_schema or ""))

    def _along_search_path(self, named: list[Relation], schemas: Sequence[str]) -> TableMatch:
        if not schemas:
            return TableMatch(tuple(named), sure=False)
        for schema in (*schemas, self.rules.default_schema or ""):
            # A log that someone fills by hand may spell the session's schema in another case.
            spelt = str if schema in self._schemas else str.lower
            if found := tuple(each for each in named if spelt(each.schema) == spelt(schema)):
                return _in_one_database(found)
        return TableMatch()

    def called_in(self, text: str) -> TableMatch:
        """Return the functions, of whatever schema, that have the name of one that the text calls."""
        words = self._functions.keys() & _CALL.findall(text.lower()) if self._functions else ()
        return TableMatch(tuple(function for word in words for function in self._functions[word]))

    def functions_named(self, name: str) -> TableMatch:
        """Return the functions of one name, in whatever schema."""
        return TableMatch(tuple(self._functions.get(name.lower(), ())))

    def everything(self) -> TableMatch:
        """Return what a name that is computed might mean."""
        return TableMatch(tuple(self.tables), sure=False)

    def rows(self, match: TableMatch) -> Rows:
        """Return the columns that the matched tables offer."""
        if match not in self._rows:
            parts = [self._own_rows(self.tables[relation], match.sure) for relation in match.relations]
            self._rows[match] = merged_by_name(parts if parts and match.sure else [*parts, UNKNOWN_ROWS])
        return self._rows[match]

    def _own_rows(self, table: KnownTable, sure: bool) -> Rows:
        fields = tuple(
            OutputColumn(self.key(Part(column, quoted=True)), frozenset({Origin(table.relation, column, sure)}))
            for column in table.columns
        )
        partial = table.partial or not fields
        return Rows(fields, partial, unknown=partial)


def _in_one_database(found: tuple[Relation, ...]) -> TableMatch:
    return TableMatch(found, sure=len({relation.database for relation in found}) == 1)
