"""Walk a FROM clause: tables, subqueries, functions, joins and pivots."""

from abc import ABC
from collections.abc import Sequence

from sqlglot import exp

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.sql_analysis.known_tables import TableMatch
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError
from airflow_dbt_audit.sql_analysis.readers.expressions import other_children
from airflow_dbt_audit.sql_analysis.readers.stars import StarReader, is_star
from airflow_dbt_audit.sql_analysis.rows import (
    NOTHING,
    FromItem,
    Origins,
    OutputColumn,
    Rows,
    Scope,
    doubted,
    side_by_side,
)
from airflow_dbt_audit.versions import dynamic_name

#: These may follow any FROM item.
_SUFFIXES = ("alias", "joins", "pivots")
#: The work grows with the square of their number.
_MAX_JOINS = 500
_FUNCTION_ROWS = Rows(partial=True)


class SourceReader(StarReader, ABC):
    """This reader adds the FROM clause."""

    def joined(self, first: exp.Expr, joins: Sequence[exp.Join], outer: Scope, earlier: Scope | None = None) -> Scope:
        """Return the scope of a FROM item and those joined to it. ``earlier`` holds the items before them."""
        earlier = earlier or outer
        # A comma binds less tightly than JOIN, so ON, USING and NATURAL look first at the items since the last one.
        done, group = Scope(outer), self._item(first, outer, earlier)
        for join in joins:
            if not any(join.args.get(word) for word in ("on", "using", "method", "kind", "side")):
                done = _together(outer, done, group)
                group = self._item(join.this, outer, Scope(earlier, done.sources, done.rows))
            else:
                group = self._join(group, join, outer, Scope(earlier, done.sources, done.rows))
        return _together(outer, done, group)

    def _join(self, left: Scope, join: exp.Join, outer: Scope, earlier: Scope) -> Scope:
        right = self._item(join.this, outer, Scope(earlier, left.sources, left.rows))
        both = _together(earlier, left, right)
        self.name_all(other_children(join, "this", "using", "pivots"), both)
        shared = [
            self.key(name.this if isinstance(name, exp.Column) else name) for name in join.args.get("using") or ()
        ]
        if join.method == "NATURAL":
            shared = self._in_common(left.rows, right.rows)
        if shared:
            keys = [OutputColumn(key, both.rows.by_key.get(key, NOTHING)) for key in shared]
            self.reads.named.update(*(key.origins for key in keys))
            both.rows = both.rows.having([*keys, *(each for each in both.rows.fields if each.key not in shared)])
            if self.known.rules.using_keeps_place:
                rest = (each for each in right.rows.fields if each.key not in shared)
                both.rows = both.rows.having([*left.rows.fields, *rest])
        return self._pivoted(left if join.kind in ("SEMI", "ANTI") else both, join, earlier)

    def _in_common(self, left: Rows, right: Rows) -> list[str]:
        for one, other in ((left, right), (right, left)):
            if other.partial:
                self.reads.named |= doubted(one.origins)
        return [key for key in left.by_key if key is not None and key in right.by_key]

    def _item(self, node: exp.Expr, outer: Scope, earlier: Scope) -> Scope:
        """Return the scope that one FROM item makes, with the joins that sqlglot hangs on it."""
        scope = self._pivoted(self._unjoined(node, outer, earlier), node, earlier)
        if not isinstance(node, exp.Select):
            for join in node.args.get("joins") or ():
                scope = self._join(scope, join, outer, earlier)
        return scope

    def _unjoined(self, node: exp.Expr, outer: Scope, earlier: Scope) -> Scope:
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table | exp.Subquery | exp.Unnest):
            inner = self._item(node.this, outer, earlier)
            self.modifiers(node, inner.rows, outer, *_SUFFIXES)
            return self._aliased(inner.rows, node) if node.alias else inner
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot) and _is_name(node.this):
            return self._table_named(node, earlier)
        if isinstance(node, exp.TableAlias):
            # After |> AS name, sqlglot puts the bare alias where the table belongs.
            return self._stored([self.part(node.this)], node, earlier)
        if isinstance(node, exp.Query):
            return self._aliased(self.query(node, earlier if self.known.rules.implicit_lateral else outer), node)
        if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Query):
            return self._aliased(self.query(node.this, earlier), node)
        if isinstance(node, exp.MatchRecognize) and node.this:
            inner = self._item(node.this, outer, earlier)
            self.name_all(other_children(node, "this", *_SUFFIXES), Scope(outer, inner.sources, inner.rows))
            return self._aliased(side_by_side([inner.rows, _FUNCTION_ROWS]), node)
        if (name := _computed_name(node)) is not None:
            path = self.path_in(name)
            self.reads.understood &= path is not None
            return self._stored(path or [], node, earlier)
        return self._function_in_from(node, earlier)

    def modifiers(self, node: exp.Expr, rows: Rows, outer: Scope, *handled: str) -> None:
        """Walk the ORDER BY and the like that follow brackets or a set operation."""
        scope = Scope(outer, rows=rows)
        for clause in other_children(node, "this", "expression", "with_", *handled):
            for term in clause.expressions if isinstance(clause, exp.Order) else [clause]:
                self.reads.named |= self.sort_key(term, rows, scope)

    def sort_key(self, term: exp.Expr, output: Rows, scope: Scope) -> Origins:
        """Return what a term of ORDER BY comes from, where a number or a bare name means an output column."""
        node = (term.this if isinstance(term, exp.Ordered) else term).unnest()
        if isinstance(node, exp.Literal) and node.is_int:
            # Which column it is makes no difference once all of them are named, and so need not split the shape.
            if output.origins <= self.reads.named:
                return NOTHING
            return output.at(int(self.text_of(node) or 0))
        if isinstance(node, exp.Var) and node.name.upper() == "ALL":
            self.note_compared(output)
        if isinstance(node, exp.Column) and not node.table and (key := self.key(node.this)) in output.by_key:
            return output.by_key[key]
        return self.origins(term, scope)

    def path_of(self, table: exp.Table) -> list[Part]:
        """Return a table's name as written. The schema that ``database..table`` leaves out is empty."""
        path = [self.part(part) for part in table.parts]
        return [path[0], Part(""), *path[1:]] if table.catalog and not table.db else path

    def _table_named(self, node: exp.Table, earlier: Scope) -> Scope:
        path = self.path_of(node)
        self.name_all(other_children(node, "this", "db", "catalog", *_SUFFIXES), earlier)
        if self.known.rules.paths_in_from and len(path) > 1:
            keys = [self.known.key(part) for part in path]
            if (array := self.reference(keys, earlier)) and not self.known.find(path, self.namespace).relations:
                self.reads.named |= array
                return self._aliased(_FUNCTION_ROWS, node, keys[-1])
        return self._stored(path, node, earlier)

    def _stored(self, path: Sequence[Part], node: exp.Expr, scope: Scope) -> Scope:
        keys = [self.known.key(part) for part in path]
        if len(path) == 1 and (cte := scope.cte(keys[0])) is not None:
            return self._aliased(cte, node, keys[0])
        match = self.known.find(path, self.namespace) if path else self.known.everything()
        self.reads.add_tables(match)
        self.reads.reads_unknown_table |= not match.relations
        is_system = any(key.lower().startswith(self.known.rules.system_prefixes) for key in keys)
        self.reads.has_alias |= bool(node.alias) and not is_system
        return self.scope_of(match, path, node)

    def scope_of(self, match: TableMatch, path: Sequence[Part], node: exp.Expr) -> Scope:
        """Return the scope that a stored table makes."""
        keys = [self.known.key(part) for part in path]
        return self._aliased(self.known.rows(match), node, keys[-1] if keys else None, self._qualifiers(match, keys))

    def _qualifiers(self, match: TableMatch, keys: Sequence[str]) -> frozenset[str]:
        if not match.sure:
            return frozenset()
        stored = [name for relation in match.relations for name in relation[:2]]
        return frozenset([*keys[:-1], *(self.known.key(Part(name, quoted=True)) for name in stored)])

    def _function_in_from(self, node: exp.Expr, earlier: Scope) -> Scope:
        """Walk UNNEST, FLATTEN, VALUES or any other function. Its arguments decide which rows there are."""
        self.name_all(other_children(node, *_SUFFIXES), earlier)
        self._tables_as_arguments(node, earlier)
        alias = node.args.get("alias")
        names = [*(alias.columns or [alias.this] if alias else ()), node.args.get("offset")]
        fields = tuple(OutputColumn(self.column_key(name)) for name in names if isinstance(name, exp.Expr))
        rows = Rows(fields, partial=not (alias and alias.columns) or self.known.rules.paths_in_from)
        # The item of UNNEST(items) AS item is parsed as a column, but may also qualify the fields of a struct.
        name = alias and (alias.this or alias.columns[0])
        return Scope(None, [FromItem(self.column_key(name) if name else None, rows)], rows)

    def _tables_as_arguments(self, function: exp.Expr, scope: Scope) -> None:
        """In ``histogram(orders, amt)`` or ``f(TABLE(orders))``, sqlglot takes the table for a column."""
        for node in function.walk(prune=lambda node: isinstance(node, exp.Query | exp.Join | exp.Lambda)):
            if isinstance(node, exp.Column) and not scope.source([self.key(node.parts[0])]):
                path = [self.part(part) for part in node.parts]
                tables = self.known.find(path, self.namespace).relations
                if tables and not self.reference([self.known.key(part) for part in path], scope):
                    self.might_read(TableMatch(tables, sure=False))

    def column_key(self, name: exp.Expr) -> str:
        return self.key(name.this if isinstance(name, exp.ColumnDef) else name)

    def renamed(self, rows: Rows, alias: exp.TableAlias | None) -> Rows:
        """Apply the column names in ``alias (a, b)``."""
        return rows.renamed([self.column_key(name) for name in alias.columns]) if alias else rows

    def _aliased(
        self, rows: Rows, node: exp.Expr, name: str | None = None, qualifiers: frozenset[str] = frozenset()
    ) -> Scope:
        alias = node.args.get("alias")
        if alias is None and isinstance(node, exp.Lateral):
            alias = node.this.args.get("alias")
        rows = self.renamed(rows, alias)
        name = self.key(alias.this) if alias and alias.this else name
        return Scope(None, [FromItem(name, rows, qualifiers)], rows)

    def _pivoted(self, scope: Scope, node: exp.Expr, outer: Scope) -> Scope:
        for pivot in node.args.get("pivots") or ():
            rows = self.pivot(pivot, Scope(outer, scope.sources, scope.rows))
            scope = self._aliased(rows, pivot, scope.sources[-1].alias)
        return scope

    def pivot(self, pivot: exp.Pivot, scope: Scope) -> Rows:
        """Return the columns that pass through a PIVOT or UNPIVOT. Those that it makes come from ones that it names."""
        clauses = other_children(pivot, "this", "alias", "columns", "into", "with_")
        self.name_all(clauses, scope)
        if group := pivot.args.get("group"):
            kept = {self.key(column.this) for column in group.find_all(exp.Column)}
        else:
            columns = (column for clause in clauses for column in clause.find_all(exp.Column) if not is_star(column))
            kept = {key for key in scope.rows.by_key if key} - {self.key(column.this) for column in columns}
        rows = Rows(tuple(each for each in scope.rows.fields if each.key in kept), True, scope.rows.unknown)
        if not pivot.args.get("unpivot"):
            self.note_compared(rows)
        return rows


def _together(outer: Scope, left: Scope, right: Scope) -> Scope:
    if len(left.sources) > _MAX_JOINS:
        raise NotUnderstoodError
    return Scope(outer, [*left.sources, *right.sources], side_by_side([left.rows, right.rows]))


def _is_name(node: exp.Expr) -> bool:
    return isinstance(node.expression if isinstance(node, exp.Dot) else node, exp.Identifier)


def _computed_name(node: exp.Expr) -> exp.Expr | None:
    """Return what gives a table's name in IDENTIFIER(x), TABLE(x), query_table(x) or a bare parameter."""
    inner = node.this
    if not isinstance(node, exp.Table | exp.TableFromRows):
        return None
    if name := dynamic_name(inner):
        return name
    if isinstance(inner, exp.Anonymous) and inner.name.lower() == "query_table" and len(inner.expressions) == 1:
        return inner.expressions[0] if isinstance(inner.expressions[0], exp.Literal) else None
    return inner if isinstance(inner, exp.Literal | exp.RawString | exp.Parameter | exp.Placeholder) else None
