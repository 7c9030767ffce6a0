"""Find the stored columns that an expression refers to."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables, TableMatch
from airflow_dbt_audit.sql_analysis.literal_marks import QUERY_START
from airflow_dbt_audit.sql_analysis.mentions import mentioned_tables
from airflow_dbt_audit.sql_analysis.rows import NOTHING, Origin, Origins, OutputColumn, Rows, Scope, doubted
from airflow_dbt_audit.sql_analysis.statement_reads import StatementReads
from airflow_dbt_audit.sql_analysis.unknown_functions import STRINGS, may_name_table, strings_handed_to
from airflow_dbt_audit.versions import dynamic_name

_IS_QUERY = re.compile(rf"{QUERY_START}.*\bfrom\s", re.IGNORECASE | re.DOTALL)
WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.MultitableInserts)
_LEAVES = frozenset({exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Null, exp.Boolean, exp.Lock, exp.JSONPath})


class ExpressionReader(ABC):
    """This reader walks expressions. Subclasses add ``*``, FROM clauses and queries, which an expression can hold."""

    def __init__(self, known: KnownTables, namespace: Namespace, *, is_view: bool = False) -> None:
        self.known = known
        self.namespace = namespace
        #: In a view, a column that is only selected counts as read when a query on the view asks for it.
        self.is_view = is_view
        self.reads = StatementReads()
        #: These quoted names were met.
        self.quoted: set[str] = set()
        self._special: dict[type, Callable[[Any, Scope], Origins | None]] = {
            exp.Column: self._column,
            exp.Dot: self._dot,
            exp.Star: self.packed_star,
            exp.Columns: self.packed_star,
            exp.Count: self._count,
            exp.Exists: self._exists,
            exp.Interval: self._interval,
            exp.Lambda: self._lambda,
            exp.Comprehension: self._comprehension,
            exp.Parameter: self._position,
            exp.PositionalColumn: self._position,
            exp.Anonymous: self._function,
            exp.Collate: lambda node, scope: self.origins(node.this, scope),
            exp.Table: self._table,
            **dict.fromkeys((exp.Select, exp.Subquery, exp.Union, exp.Intersect, exp.Except, *WRITES), self._subquery),
        }

    @abstractmethod
    def query(self, node: exp.Expr, scope: Scope) -> Rows:
        """Walk a query, or anything else that gives rows."""

    @abstractmethod
    def packed_star(self, node: exp.Expr, scope: Scope) -> Origins:
        """Walk a ``*`` that stands inside an expression."""

    def origins(self, root: exp.Expr, scope: Scope) -> Origins:
        """Return the stored columns that an expression's value comes from."""
        found: set[Origin] = set()
        pending = [root]  # Recursion would fail on a chain of ORs, which is as deep as it is long.
        while pending:
            node = pending.pop()
            if type(node) in _LEAVES:
                continue
            special = self._computed_column if dynamic_name(node) else self._special.get(type(node))
            if special and (origins := special(node, scope)) is not None:
                found |= origins
            else:
                pending.extend(node.iter_expressions())
        return frozenset(found)

    def name_all(self, nodes: Iterable[exp.Expr], scope: Scope) -> None:
        """Note every column that the expressions refer to."""
        for node in nodes:
            self.reads.named |= self.origins(node, scope)

    def note_compared(self, rows: Rows) -> None:
        """Note columns that decide which rows there are, as under DISTINCT, whether or not they reach the output."""
        (self.reads.named if self.is_view else self.reads.star).update(rows.origins)

    def part(self, node: exp.Expr) -> Part:
        quoted = bool(node.args.get("quoted")) or isinstance(node, exp.Literal)
        if quoted:
            self.quoted.add(node.name)
        return Part(node.name, quoted)

    def key(self, node: exp.Expr) -> str:
        """Return a name as the warehouse compares it."""
        return self.known.key(self.part(node))

    def text_of(self, node: exp.Expr | None) -> str | None:
        """Return a literal's value, unless the log hid it. From now on, what was found holds only for this value."""
        if not isinstance(node, STRINGS):
            return None
        self.reads.literals.add(node.name)
        return None if re.fullmatch(r"\$\d+", node.name) else node.name

    def path_in(self, node: exp.Expr | None) -> list[Part] | None:
        """Return the dotted name that a string holds."""
        try:
            return self.known.names.split(self.text_of(node) or "")
        except InputError:
            return None

    def might_read(self, match: TableMatch) -> None:
        """Note tables of which any column might be read."""
        self.reads.understood = False
        self.reads.add_tables(match)
        self.reads.named |= self.known.rows(match).origins

    def reference(self, path: Sequence[str], scope: Scope) -> Origins | None:
        """Return what ``column``, ``table.column``, ``column.field`` or a longer path means, if anything."""
        for length in range(min(len(path) - 1, 3), 0, -1):
            rows = scope.source(path[:length])
            if rows is not None and (found := rows.by_key.get(path[length])) is not None:
                return found
        if len(path) == 1 or (rows := scope.source(path[:1])) is None:
            return scope.column(path[0])
        # Where functions take rows, orders.total may stand for total(orders).
        self.reads.add_tables(self.known.functions_named(path[1]))
        if re.fullmatch(self.known.rules.row_functions, path[1]):
            self.reads.add_whole(rows)
        self.reads.missing.update(() if rows.partial else path[1:2])
        # The column was dropped, has a name that the warehouse made up, or belongs to a namesake of the table:
        # a struct, or a table in an outer query.
        namesakes = (each.rows for outer in scope.outwards() for each in outer.sources if each.alias == path[0])
        possible = rows.by_key.get(None, NOTHING).union(*(each.by_key.get(path[1], NOTHING) for each in namesakes))
        return doubted(possible) | rows.by_key.get(path[0], NOTHING)

    def _column(self, node: exp.Column, scope: Scope) -> Origins:
        if isinstance(node.this, exp.Star):
            return self.packed_star(node, scope)
        if not isinstance(node.this, exp.Identifier):
            rows = scope.source([self.key(node.args["table"])]) if node.table else None
            return self.origins(node.this, scope if rows is None else Scope(scope, rows=rows))
        return self._named([self.key(part) for part in node.parts], scope)

    def _named(self, path: Sequence[str], scope: Scope) -> Origins:
        if (found := self.reference(path, scope)) is not None:
            return found
        if (rows := scope.source(path)) is not None:
            self.reads.add_whole(rows)
            return NOTHING
        self.reads.missing.update(() if scope.rows.partial or path[1:] else path)
        # The qualifier may be one that we do not track, such as a pattern variable of MATCH_RECOGNIZE.
        return doubted(scope.column(path[-1]) or scope.rows.by_key.get(None, NOTHING))

    def _dot(self, node: exp.Dot, scope: Scope) -> Origins | None:
        left, right = node.this.unnest(), node.expression
        if isinstance(right, exp.Star):
            return self.packed_star(node, scope)
        if isinstance(left, exp.Column) and isinstance(right, exp.Identifier):
            path = [self.key(part) for part in left.parts if not isinstance(part, exp.Star)]
            if (left.is_star or self.reference(path, scope) is None) and scope.source(path) is not None:
                return self._named([*path, self.key(right)], scope)
        if isinstance(right, exp.Func):
            # A chained call such as note.lower() is parsed like a function in the schema "note".
            receiver = list(left.flatten()) if isinstance(left, exp.Dot) else [left]
            if all(isinstance(part, exp.Identifier) for part in receiver):
                found = self.reference([self.key(part) for part in receiver], scope)
                return (found or NOTHING) | self.origins(right, scope)
        return None

    def _count(self, node: exp.Count, scope: Scope) -> Origins | None:
        counted = node.this
        # COUNT(t.*) may leave out rows that hold a NULL, so it does look at the columns.
        return NOTHING if isinstance(counted, exp.Star) and not any(counted.args.values()) else None

    def _exists(self, node: exp.Exists, scope: Scope) -> Origins | None:
        if not isinstance(node.this, exp.Query):
            return None
        self.query(node.this, scope)
        return NOTHING

    def _subquery(self, node: exp.Expr, scope: Scope) -> Origins:
        rows = self.query(node, scope)
        if len(rows.fields) > 1:
            self.reads.add_whole(rows)
        return rows.origins if len(rows.fields) == 1 or self.is_view else NOTHING

    def _table(self, node: exp.Table, scope: Scope) -> Origins:
        self.reads.add_whole(self.query(node, scope))
        return NOTHING

    def _interval(self, node: exp.Interval, scope: Scope) -> Origins | None:
        """In ``ORDER BY interval DESC``, sqlglot takes a column for the keyword."""
        if node.unit or node.this is None or node.this.is_string:
            return None
        return self.origins(node.this, scope) | (scope.column(self.known.key(Part("interval"))) or NOTHING)

    def _lambda(self, node: exp.Lambda, scope: Scope) -> Origins:
        """In f(payload -> 'key'), sqlglot takes the JSON column for a lambda's parameter."""
        first = node.this
        while isinstance(first, exp.Binary | exp.Predicate | exp.Cast | exp.Unary) and isinstance(first.this, exp.Expr):
            first = first.this
        used = {each.name for each in node.this.find_all(exp.Identifier)}
        columns = [each for each in node.expressions if isinstance(first, exp.Literal) or each.name not in used]
        found = (scope.column(self.key(column)) or NOTHING for column in columns)
        return self.origins(node.this, scope).union(*found)

    def _comprehension(self, node: exp.Comprehension, scope: Scope) -> Origins:
        inner = Scope(scope, rows=Rows((OutputColumn(self.key(node.expression)),)))
        iterator = node.args["iterator"]
        return NOTHING.union(
            *(self.origins(each, scope if each is iterator else inner) for each in node.iter_expressions())
        )

    def _position(self, node: exp.Expr, scope: Scope) -> Origins:
        if not node.name.isdecimal():
            return NOTHING
        if len(scope.sources) > 1 and isinstance(node, exp.Parameter):
            return NOTHING.union(*(source.rows.at(int(node.name)) for source in scope.sources))
        return scope.rows.at(int(node.name))

    def _computed_column(self, node: exp.Expr, scope: Scope) -> Origins:
        self.name_all(node.expressions, scope)
        if path := self.path_in(dynamic_name(node)):
            return self._named([self.known.key(part) for part in path], scope)
        return doubted(NOTHING.union(*(each.rows.origins for each in scope.outwards())))

    def _function(self, node: exp.Anonymous, scope: Scope) -> None:
        arguments, name, rules = node.expressions, node.name.lower(), self.known.rules
        is_remote = re.fullmatch(rules.remote_query_functions, name)
        if is_remote or re.fullmatch(rules.query_functions, name):
            holders = [each for each in arguments if not isinstance(each, exp.Boolean)][-1:] if is_remote else arguments
            if holders and self.text_of(holders[0]) is None:
                self.might_read(self.known.everything())
        elif re.fullmatch(rules.schema_functions, name):
            self.might_read(self.known.everything())
        else:
            self._note_handed(strings_handed_to(node))
            # Any function that is handed a query may run it.
            strings = (each for each in arguments if isinstance(each, STRINGS) and re.match(QUERY_START, each.name))
            arguments = [each for each in strings if _IS_QUERY.match(self.text_of(each) or "")]
        for text in filter(None, map(self.text_of, arguments)):
            self.might_read(mentioned_tables(text, self.known, Namespace(None) if is_remote else self.namespace))

    def _note_handed(self, strings: Iterable[str]) -> None:
        for string in strings:
            self.reads.handed.add(string)
            if may_name_table(string, self.known):
                # The function may look in any schema. The semicolon tells that the string was not cut off.
                match = mentioned_tables(f"{string};", self.known, Namespace(None))
                if match.relations:
                    self.might_read(match)


def other_children(node: exp.Expr, *handled: str) -> list[exp.Expr]:
    """Return a node's children but for the named ones, so that a clause which we do not know is still walked."""
    return [child for child in node.iter_expressions() if child.arg_key not in handled]
