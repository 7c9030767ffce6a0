"""Turn SQL, code and lists of names into dependencies on the known tables and columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables
from airflow_dbt_audit.sql_analysis.mentions import mentioned
from airflow_dbt_audit.sql_analysis.models import BuildReads, read_build
from airflow_dbt_audit.sql_analysis.statements import StatementReader
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency, Item
from airflow_dbt_audit.usage.logs.table_words import Keywords
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_WORD = re.compile(r"[\w$]+")
#: How code can take a whole row without naming its columns.
_WHOLE_ROW = re.compile(
    r"(?:select|distinct|returning|[,.])\s*+\*|%rowtype|\b(?:\w*json\w*|hstore)\s*+\(\s*+\w++\s*+\)"
    r"|\binsert\s++into\s[^(;]*?\b(?:values|select)\b|(?<!return )\b(?:new|old)\s*+(?:\)|::|is\b|<>|!=|=)"
)
_WRITES_TO = re.compile(r"\b(?:insert|merge)\s++into\s", re.IGNORECASE)
_UNSETTLED = "its SQL does not settle which tables and columns it needs"
_NOT_IN_SQL = "it depends on the table, but not in its compiled SQL, so a macro may read any column"
_TAKES_ROWS = "its code takes whole rows"
_BARE_NAME = "its code has the name, without a schema"
_IN_FUNCTION = "it calls a function whose body has the name"
_HIDDEN = "it uses a view or function whose definition this connection may not see, or that computes its SQL"


class Query(NamedTuple):
    """SQL that a dependant runs."""

    dependant: Dependant
    sql: str
    namespace: Namespace
    #: Whether its owner is built anew from it, and so just loses a column that only a ``*`` passes on.
    is_rebuilt: bool = False
    #: The tables that it is already known to need.
    declared: Collection[Relation] = ()
    #: A column that is removed together with the dependant.
    spared: Item | None = None
    #: Why all that it reads is only perhaps needed.
    doubt: str | None = None
    #: False for a test or the like, which does not miss a column that only a ``*`` brings to its output.
    keeps_rows: bool = True


class DependencyFinder:
    """Collects dependencies. A query is parsed only if it mentions something whose verdict is still open."""

    def __init__(self, dialect: Dialect, surroundings: Surroundings, models: Mapping[Relation, Relation]) -> None:
        """:param models: the model that each stored table belongs to, which for a shard is not the table itself."""
        self._reader = StatementReader(dialect, surroundings.tables)
        self.known, self.lexer = self._reader.known, self._reader.lexer
        self._opaque, self._models = surroundings.opaque_views, models
        self._functions = KnownTables(dialect, surroundings.functions)
        self._keywords = Keywords(self.known.tables)
        self._open_keywords = self._keywords
        self._undecided: Collection[Item] = ()
        self._queries: list[Query] = []
        self._found: list[Dependency] = []
        #: The tables and views whose own SQL is known, even if the catalog hides it.
        self.defined: set[Relation] = set()

    def find(self, name: str, namespace: Namespace) -> tuple[Relation, ...]:
        """The known tables that a name, as SQL spells it, means or might mean."""
        with suppress(InputError):
            return self.known.find(self.known.names.split(name), namespace).relations
        return ()

    def look_for(self, undecided: Collection[Item]) -> None:
        """Say which models and columns are not used, before anything is added."""
        self._undecided, open_models = undecided, {item.relation for item in undecided}
        self._open_keywords = Keywords(
            table for table in self.known.tables if self._models.get(table, table) in open_models or _is_function(table)
        )

    def is_relevant(self, sql: str) -> bool:
        """Whether a text may name a table on which a verdict is still open, or a function."""
        return bool(self._open_keywords.mentioned_in(sql))

    def read(self, sql: str, namespace: Namespace) -> BuildReads:
        """Parse a text now."""
        return read_build(sql, self._reader, namespace)

    def add(self, dependant: Dependant, item: Item, doubt: str | None = None, passed_as: str | None = None) -> None:
        """That a dependant needs a table or column, or might."""
        item = item._replace(relation=self._models.get(item.relation, item.relation))
        if item.column is not None or item.relation != dependant.owner:
            self._found.append(Dependency(item, dependant, doubt, passed_as))

    def add_own_test(self, test: Dependant, column: Item) -> None:
        """A test of one column, which is removed together with it."""
        self.add(test, column, passed_as=column.column)

    def add_columns(self, dependant: Dependant, relation: Relation, doubt: str | None = None) -> None:
        """The same for every column of a table."""
        for column in self._columns(relation):
            self.add(dependant, Item(relation, column), doubt)

    def add_named(self, dependant: Dependant, relation: Relation, text: str, doubt: str | None = None) -> None:
        """The same for the columns of a table whose names stand in a text."""
        lowered = text.lower()
        words = set(_WORD.findall(lowered))
        for column in self._columns(relation) if words else ():
            name = column.lower()
            if name in words or (not _WORD.fullmatch(name) and name in lowered.replace('""', '"')):
                self.add(dependant, Item(relation, column), doubt)

    def add_code(
        self, dependant: Dependant, code: str, tables: Iterable[Relation] = (), doubt: str | None = None
    ) -> None:
        """Code in any language, and the functions that it calls, are searched for names.

        :param tables: those that it is known to work on.
        """
        functions = self._called_by(code)
        text = "\n;".join([code, *(self._functions.tables[function].definition or "" for function in functions)])
        plain = re.sub(r'["`]', "", text.lower())
        doubts: dict[Relation, str | None] = dict.fromkeys(tables, doubt)
        # Code fails without a table that it only writes to, too.
        for relation in mentioned(_WRITES_TO.sub("from ", text), self.known, Namespace(None)).relations:
            if f"{relation.schema}.{relation.name}".lower() in plain:
                doubts[relation] = doubt
            elif not re.search(rf"\b{re.escape(relation.name.lower())}\s+as\s*\(", plain):
                doubts.setdefault(relation, doubt or _BARE_NAME)
        for relation, own in doubts.items():
            self.add(dependant, Item(relation), own)
            self.add_named(dependant, relation, text, own)
            if _WHOLE_ROW.search(plain):
                self.add_columns(dependant, relation, own or _TAKES_ROWS)
        if not self._opaque.isdisjoint(functions):
            self.might_need_anything(dependant, _HIDDEN)

    def add_query(self, query: Query) -> None:
        """SQL, which is parsed at the end."""
        self._queries.append(query)

    def finish(self) -> list[Dependency]:
        """All that was found. The ``*`` of one model may lead to those of others, whose readers then matter too."""
        tables = {item.relation for item in self._undecided if item.column is None}
        with_columns = {item.relation for item in self._undecided if item.column is not None}
        waiting = [(query, self.mentioned_in(query.sql)) for query in self._queries] if self._undecided else []
        while due := [pair for pair in waiting if self._matters(*pair, tables, with_columns)]:
            waiting = [pair for pair in waiting if not self._matters(*pair, tables, with_columns)]
            for query, _ in due:
                with_columns |= self._add_reads(query, self.read(query.sql, query.namespace))
        return self._found

    def mentioned_in(self, sql: str) -> set[Relation]:
        """The known tables that a text may name."""
        return {self._models.get(relation, relation) for relation in self._keywords.mentioned_in(sql)}

    def _matters(self, query: Query, named: set[Relation], tables: set[Relation], with_columns: set[Relation]) -> bool:
        leads_on = any(_is_function(relation) or self._is_hidden(relation) for relation in named)
        return bool(
            leads_on or named.union(query.declared) & with_columns or (named & tables).difference(query.declared)
        )

    def _add_reads(self, query: Query, reads: BuildReads) -> set[Relation]:
        """Returns the owner, if columns are passed on to it."""
        dependant, unsure = query.dependant, query.doubt or _UNSETTLED
        for relation, sure in reads.tables:
            self.add(dependant, Item(relation), query.doubt if sure else unsure)
            if _is_function(relation):
                self.add_code(dependant, relation.name, doubt=_IN_FUNCTION)
            elif self._is_hidden(relation) and sure:
                self.might_need_anything(dependant, _HIDDEN)
        for relation in set(query.declared).difference(table for table, _ in reads.tables):
            self.add_columns(dependant, relation, _NOT_IN_SQL)
        for columns, doubt in ((reads.needs, query.doubt), (reads.might_need, unsure)):
            for item in {Item(*column) for column in columns} - {query.spared}:
                self.add(dependant, item, doubt)
        owner = dependant.owner if query.is_rebuilt else None
        names = {self.known.key(Part(name, quoted=True)): name for name in self._columns(owner)}
        for column, key in reads.passes if query.keeps_rows else ():
            self.add(dependant, Item(*column), query.doubt, names.get(key or ""))
        return {owner} if owner and reads.passes else set()

    def _is_hidden(self, relation: Relation) -> bool:
        return relation in self._opaque and relation not in self.defined

    def might_need_anything(self, dependant: Dependant, doubt: str) -> None:
        """That nothing tells what a dependant reads."""
        # If people read a view that is not dbt's, the log raises this doubt. If they do not, nothing runs it.
        for item in self._undecided if dependant.kind != "view" else ():
            self.add(dependant, item, doubt)

    def _called_by(self, code: str) -> list[Relation]:
        called: dict[Relation, None] = {}
        waiting = [code]
        while waiting:
            new = [each for each in self._functions.called_in(waiting.pop()).relations if each not in called]
            called.update(dict.fromkeys(new))
            waiting += [self._functions.tables[function].definition or "" for function in new]
        return list(called)

    def _columns(self, relation: Relation | None) -> Collection[str]:
        return self.known.tables[relation].columns if relation in self.known.tables else ()


def _is_function(relation: Relation) -> bool:
    return relation.name.endswith("()")
