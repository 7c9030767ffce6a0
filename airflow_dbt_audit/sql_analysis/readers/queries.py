"""Walk a query: common table expressions, the select list and its clauses, and set operations."""

from collections.abc import Iterator

from sqlglot import exp

from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError
from airflow_dbt_audit.sql_analysis.readers.expressions import WRITES, other_children
from airflow_dbt_audit.sql_analysis.readers.stars import is_star
from airflow_dbt_audit.sql_analysis.readers.writes import WriteReader
from airflow_dbt_audit.sql_analysis.rows import (
    NOTHING,
    UNKNOWN_ROWS,
    Origins,
    OutputColumn,
    Rows,
    Scope,
    doubted,
    merged_by_name,
    side_by_side,
)

#: Recursive queries are walked several times, which multiplies where they nest.
_MAX_QUERIES = 20_000
_GROUPINGS = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)


class QueryReader(WriteReader):
    """This reader walks one statement, and leaves what it reads in ``reads``."""

    _queries = 0

    def query(self, node: exp.Expr, scope: Scope) -> Rows:
        self._queries += 1
        if self._queries > _MAX_QUERIES:
            raise NotUnderstoodError
        scope = self._with(node.args.get("with_"), scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if isinstance(node, exp.Subquery):
            inner = node.unnest()
            if isinstance(inner, exp.Select) and node.args.get("order") and not inner.args.get("order"):
                # An ORDER BY after the brackets may see the tables inside them.
                inner.set("order", node.args.pop("order"))
            rows = self.query(node.this, scope)
            self.modifiers(node, rows, scope, "alias", "joins", "pivots")
            return rows
        if isinstance(node, exp.Pivot):
            return self.pivot(node, self.joined(node.this, (), scope))
        if isinstance(node, exp.Summarize):
            self.reads.star |= self.query(node.this, scope).origins
            return UNKNOWN_ROWS
        if isinstance(node, WRITES):
            self.change_rows(node, scope)
            return UNKNOWN_ROWS
        if isinstance(node, exp.Table | exp.Values):
            return self.joined(node, (), scope).rows
        raise NotUnderstoodError

    def _with(self, clause: exp.With | None, outer: Scope) -> Scope:
        if clause is None:
            return outer
        scope = Scope(outer)
        for cte in _in_order_of_need(clause) if clause.recursive else clause.expressions:
            alias = cte.args["alias"]
            key, body = self.key(alias.this), cte.this.unnest()
            # Not every warehouse needs RECURSIVE, but without it a stored table of that name might be meant.
            if isinstance(body, exp.SetOperation) and (clause.recursive or self._means_itself(cte, outer)):
                self._recur(key, cte, scope)
            else:
                scope.ctes[key] = self.renamed(self.query(cte.this, scope), alias)
        return scope

    def _means_itself(self, cte: exp.CTE, outer: Scope) -> bool:
        name = cte.args["alias"].this
        if outer.cte(self.key(name)) is not None or self.known.find([self.part(name)], self.namespace).relations:
            return False
        return cte.alias.lower() in _bare_tables(cte)

    def _recur(self, key: str, cte: exp.CTE, scope: Scope) -> None:
        """Start from the anchor, and go round until no column gains an origin."""
        body = cte.this.unnest()
        rows = self.query(body.this, self._with(body.args.get("with_"), scope))
        while True:
            scope.ctes[key] = self.renamed(rows, cte.args["alias"])
            before, rows = rows, self.query(cte.this, scope)
            if rows.fields == before.fields:
                return

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Rows:
        chain = [node]  # A long UNION ALL is a tree as deep as it is long.
        while isinstance(first := chain[-1].this, exp.SetOperation) and not first.args.get("with_"):
            chain.append(first)
        rows = self.query(first, scope)
        for step in reversed(chain):
            rows = self._stacked(rows, self.query(step.expression, scope), step)
            if step.args.get("distinct") or not isinstance(step, exp.Union):
                self.note_compared(rows)
            self.modifiers(step, rows, scope)
        return rows

    def _stacked(self, top: Rows, bottom: Rows, step: exp.SetOperation) -> Rows:
        if step.args.get("by_name"):
            return merged_by_name([top, bottom])
        self.reads.aligned |= self.reads.expanded & (top.origins | bottom.origins)
        if top.partial or bottom.partial or len(top.fields) != len(bottom.fields):
            # There is no telling which column stands under which.
            self.reads.star |= bottom.origins
            self.reads.stacked |= top.origins | bottom.origins
            unsure = doubted(bottom.origins)
            fields = [OutputColumn(key, origins | unsure) for key, origins in top.fields]
            return top.having([*fields, OutputColumn(None, unsure)] if top.partial else fields)
        return top.having(
            OutputColumn(a.key, a.origins | b.origins) for a, b in zip(top.fields, bottom.fields, strict=True)
        )

    def _select(self, node: exp.Select, outer: Scope) -> Rows:
        source = node.args.get("from_")
        scope = self.joined(source.this, node.args.get("joins") or (), outer) if source else Scope(outer)
        output = side_by_side([self._output(item, scope) for item in node.expressions])
        for clause in other_children(node, "with_", "from_", "joins", "expressions"):
            if isinstance(clause, exp.Into):
                self.write(clause.this, (), scope)
            else:
                self.reads.named |= self._clause(clause, output, scope)
        return output

    def _output(self, item: exp.Expr, scope: Scope) -> Rows:
        if isinstance(item, exp.ILike) and isinstance(item.this, exp.Star):
            # An early sqlglot parses * ILIKE in this way.
            item = exp.Star(ilike=item.expression)
        if is_star(item):
            rows = self.star(item, scope)
            self.reads.expanded |= rows.origins
            return rows
        stars = self.packed_stars
        origins = self.selected(item, scope)
        name = _output_name(item)
        key = self.key(name) if name else None
        if key and isinstance(item, exp.Alias):
            scope.aliases[key] = origins
        # An expression is repeated for each column of a * or COLUMNS() inside it.
        return Rows((OutputColumn(key, origins),), partial=self.packed_stars > stars)

    def _clause(self, clause: exp.Expr, output: Rows, scope: Scope) -> Origins:
        if isinstance(clause, exp.Distinct) and not clause.args.get("on"):
            self.note_compared(output)
            return NOTHING
        if clause.arg_key in self.known.rules.aliases_first and not clause.find(exp.AggFunc, exp.Anonymous, exp.Select):
            hiding = Rows(tuple(OutputColumn(*alias) for alias in scope.aliases.items()))
            scope = Scope(scope, rows=hiding)
        if isinstance(clause, exp.Order | exp.Distinct):
            terms = clause.expressions or _terms(clause.args["on"])
            return NOTHING.union(*(self.sort_key(term, output, scope) for term in terms))
        if isinstance(clause, exp.Group):
            if clause.args.get("all"):
                self.note_compared(output)
            return NOTHING.union(*(self._group_key(term, output, scope) for term in _terms(clause)))
        return self.origins(clause, scope)

    def _group_key(self, term: exp.Expr, output: Rows, scope: Scope) -> Origins:
        """Unlike in ORDER BY, a stored column goes before an output column of the same name."""
        if isinstance(term, exp.Column) and self.key(term.this) in scope.rows.by_key:
            return self.origins(term, scope)
        return self.sort_key(term, output, scope)


def _terms(node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node, (*_GROUPINGS, exp.Paren)):
        for child in node.iter_expressions():
            yield from _terms(child)
    else:
        yield node


def _output_name(item: exp.Expr) -> exp.Expr | None:
    while isinstance(item, exp.Paren | exp.Cast):
        item = item.this
    if isinstance(item, exp.Alias):
        return item.args["alias"]
    name = item.this if isinstance(item, exp.Column) else item.expression if isinstance(item, exp.Dot) else None
    return name if isinstance(name, exp.Identifier) else None


def _bare_tables(cte: exp.CTE) -> set[str]:
    return {table.name.lower() for table in cte.find_all(exp.Table) if not table.db}


def _in_order_of_need(clause: exp.With) -> list[exp.CTE]:
    """Under RECURSIVE, one common table expression may refer to a later one."""
    waiting = {cte.alias: (cte, _bare_tables(cte) - {cte.alias.lower()}) for cte in clause.expressions}
    ordered = []
    while waiting:
        undefined = {name.lower() for name in waiting}
        name = next((name for name, (_, needs) in waiting.items() if not needs & undefined), next(iter(waiting)))
        ordered.append(waiting.pop(name)[0])
    return ordered
