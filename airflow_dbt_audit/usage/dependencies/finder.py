"""Turn SQL, code and lists of names into dependencies on the known tables and columns."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables, is_function
from airflow_dbt_audit.sql_analysis.mentions import mentioned_tables
from airflow_dbt_audit.sql_analysis.models import BuildReads, read_build
from airflow_dbt_audit.sql_analysis.statements import StatementReader
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog

_WORD = re.compile(r"[\w$]+")
#: In these ways code can take a whole row without naming its columns.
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


class DependantSql(NamedTuple):
    """A dependant runs this SQL."""

    dependant: Dependant
    sql: str
    namespace: Namespace
    #: Its owner is built anew from it, and so just loses a column that only a ``*`` passes on.
    is_rebuilt: bool = False
    #: It is already known to need these tables.
    declared: Collection[Relation] = ()
    #: This column is removed together with the dependant.
    spared: TableOrColumn | None = None
    #: A doubt says why all that it reads is only perhaps needed.
    doubt: str | None = None
    #: This is false for a test or the like, which does not miss a column that only a ``*`` brings to its output.
    keeps_rows: bool = True


#: A source of dependencies gives them outright, or gives SQL that is parsed at the end.
Found = Dependency | DependantSql
#: A dependency on this stands for one on every undecided model and column.
_ANYTHING = TableOrColumn(Relation("", "", ""))


def on_anything(dependant: Dependant, doubt: str) -> list[Dependency]:
    """Say that nothing tells what a dependant reads."""
    # If people read a view that is not dbt's, the log raises this doubt. If they do not, nothing runs it.
    return [] if dependant.kind == "view" else [Dependency(_ANYTHING, dependant, doubt)]


class DependencyFinder:
    """This finder reads names, code and SQL. SQL is parsed only if it mentions something that is undecided."""

    def __init__(self, catalog: ModelCatalog) -> None:
        self._reader = StatementReader(catalog.dialect, catalog.tables)
        self.known, self.lexer, self.label = self._reader.known, self._reader.lexer, catalog.label
        self._opaque, self._functions = catalog.opaque_views, KnownTables(catalog.dialect, catalog.functions)
        self._model_of = {table: model.relation for model in catalog.models for table in model.stored}
        self.all_words = self.known.words

    def model_of(self, table: Relation) -> Relation:
        """Return the model that a shard belongs to. Any other table is its own."""
        return self._model_of.get(table, table)

    def find(self, name: str, namespace: Namespace) -> tuple[Relation, ...]:
        """Return the known tables that a name, as SQL spells it, means or might mean."""
        with suppress(InputError):
            return self.known.find(self.known.names.split(name), namespace).relations
        return ()

    def words_of(self, undecided: Iterable[TableOrColumn]) -> TableWords:
        """Return the words of the undecided tables, and of all functions."""
        models = {item.relation for item in undecided}
        tables = (table for table in self.known.tables if self.model_of(table) in models or is_function(table))
        return TableWords(tables, self.known.names)

    def mentioned_in(self, sql: str) -> set[Relation]:
        return set(map(self.model_of, self.all_words.mentioned_in(sql)))

    def read(self, sql: str, namespace: Namespace) -> BuildReads:
        return read_build(sql, self._reader, namespace)

    def columns(self, relation: Relation | None) -> Sequence[str]:
        return self.known.tables[relation].columns if relation in self.known.tables else ()

    def on_columns(self, dependant: Dependant, relation: Relation, doubt: str | None = None) -> list[Dependency]:
        """Make a dependant need every column of a table."""
        return [Dependency(TableOrColumn(relation, column), dependant, doubt) for column in self.columns(relation)]

    def on_named(
        self, dependant: Dependant, relation: Relation, text: str, doubt: str | None = None
    ) -> Iterator[Dependency]:
        """Make a dependant need the columns of a table whose names stand in a text."""
        lowered = text.lower()
        words = set(_WORD.findall(lowered))
        for column in self.columns(relation) if words else ():
            name = column.lower()
            if name in words or (not _WORD.fullmatch(name) and name in lowered.replace('""', '"')):
                yield Dependency(TableOrColumn(relation, column), dependant, doubt)

    def in_code(
        self, dependant: Dependant, code: str, tables: Iterable[Relation] = (), doubt: str | None = None
    ) -> Iterator[Dependency]:
        """Search code in any language, and the functions that it calls, for names. It is known to use ``tables``."""
        called_in = self._functions.called_in
        functions = sorted(reachable(called_in(code).relations, lambda each: called_in(self._body(each)).relations))
        text = "\n;".join([code, *map(self._body, functions)])
        plain = re.sub(r'["`]', "", text.lower())
        doubts: dict[Relation, str | None] = dict.fromkeys(tables, doubt)
        # Code fails without a table that it only writes to, too.
        for relation in mentioned_tables(_WRITES_TO.sub("from ", text), self.known, Namespace(None)).relations:
            if f"{relation.schema}.{relation.name}".lower() in plain:
                doubts[relation] = doubt
            elif not re.search(rf"\b{re.escape(relation.name.lower())}\s+as\s*\(", plain):
                doubts.setdefault(relation, doubt or _BARE_NAME)
        for relation, own in doubts.items():
            yield Dependency(TableOrColumn(relation), dependant, own)
            yield from self.on_named(dependant, relation, text, own)
            if _WHOLE_ROW.search(plain):
                yield from self.on_columns(dependant, relation, own or _TAKES_ROWS)
        if not self._opaque.isdisjoint(functions):
            yield from on_anything(dependant, _HIDDEN)

    def resolve(
        self, found: Sequence[Found], undecided: Collection[TableOrColumn], defined: set[Relation]
    ) -> Iterator[Dependency]:
        """Parse the SQL that matters, and yield all dependencies. The own SQL of the ``defined`` tables is known."""
        queries = [each for each in found if isinstance(each, DependantSql)] if undecided else []
        parsed = self._in_queries(queries, undecided, self._opaque - defined)
        for each in chain((each for each in found if isinstance(each, Dependency)), parsed):
            for relation, column in undecided if each.item == _ANYTHING else [each.item]:
                if column is not None or self.model_of(relation) != each.dependant.owner:
                    yield each._replace(item=TableOrColumn(self.model_of(relation), column))

    def _in_queries(
        self, queries: list[DependantSql], undecided: Collection[TableOrColumn], hidden: Set[Relation]
    ) -> Iterator[Dependency]:
        """The ``*`` of one model may lead to the columns of another, whose readers then matter too."""
        tables = {item.relation for item in undecided if item.column is None}
        with_columns = {item.relation for item in undecided if item.column is not None}

        def matters(query: DependantSql, named: set[Relation]) -> bool:
            if any(map(is_function, named)) or named & hidden:
                return True
            return bool(named.union(query.declared) & with_columns or (named & tables).difference(query.declared))

        waiting = [(query, self.mentioned_in(query.sql)) for query in queries]
        while due := [query for query, named in waiting if matters(query, named)]:
            waiting = [pair for pair in waiting if not matters(*pair)]
            for query in due:
                reads = self.read(query.sql, query.namespace)
                yield from self._in_query(query, reads, hidden)
                if query.is_rebuilt and query.dependant.owner and reads.passes:
                    with_columns.add(query.dependant.owner)

    def _in_query(self, query: DependantSql, reads: BuildReads, hidden: Set[Relation]) -> Iterator[Dependency]:
        dependant, unsure = query.dependant, query.doubt or _UNSETTLED
        for relation, sure in reads.tables:
            yield Dependency(TableOrColumn(relation), dependant, query.doubt if sure else unsure)
            if is_function(relation):
                yield from self.in_code(dependant, relation.name, doubt=_IN_FUNCTION)
            elif relation in hidden and sure:
                yield from on_anything(dependant, _HIDDEN)
        for relation in set(query.declared).difference(table for table, _ in reads.tables):
            yield from self.on_columns(dependant, relation, _NOT_IN_SQL)
        for columns, doubt in ((reads.needs, query.doubt), (reads.might_need, unsure)):
            yield from (
                Dependency(TableOrColumn(*column), dependant, doubt) for column in columns if column != query.spared
            )
        outputs = self.columns(dependant.owner) if query.is_rebuilt else ()
        names = {self.known.key(Part(name, quoted=True)): name for name in outputs}
        for column, key in reads.passes if query.keeps_rows else ():
            yield Dependency(TableOrColumn(*column), dependant, query.doubt, names.get(key or ""))

    def _body(self, function: Relation) -> str:
        return self._functions.tables[function].definition or ""
