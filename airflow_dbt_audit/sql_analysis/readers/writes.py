"""Walk a statement that writes or exports."""

from abc import ABC
from collections.abc import Iterator, Sequence

from sqlglot import exp

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.sql_analysis.name_changes import DBT_SUFFIX
from airflow_dbt_audit.sql_analysis.readers.expressions import other_children
from airflow_dbt_audit.sql_analysis.readers.sources import SourceReader
from airflow_dbt_audit.sql_analysis.readers.stars import is_star
from airflow_dbt_audit.sql_analysis.rows import Scope, side_by_side
from airflow_dbt_audit.versions import dynamic_name


class WriteReader(SourceReader, ABC):
    """This reader adds the target of a write, whose columns are read only where a condition or a value names them."""

    def write(self, target: exp.Expr | None, clauses: Sequence[exp.Expr], scope: Scope) -> Scope:
        """Note the target, and what the clauses read without seeing it. Return the scope that the target makes."""
        self.reads.is_select = False
        for clause in clauses:
            self._feed(clause, scope)
        table = target.this if isinstance(target, exp.Schema) else target
        if not isinstance(table, exp.Table) or not (path := self._target_path(table)):
            return Scope()
        *outer, name = path
        built = self.known.find([*outer, Part(DBT_SUFFIX.sub("", name.text), name.quoted)], self.namespace)
        self.reads.builds.update(built.relations if built.sure else ())
        return self.scope_of(self.known.find(path, self.namespace), path, table)

    def change_rows(self, node: exp.Expr, outer: Scope) -> None:
        """Walk an INSERT, UPDATE, DELETE or MERGE."""
        if isinstance(node, exp.MultitableInserts):
            rows = self.query(node.args["source"], outer)
            self.reads.star |= rows.origins
            self.write(None, node.expressions, Scope(outer, rows=rows))
            return
        fed = [node.expression] if isinstance(node, exp.Insert) and node.expression else []
        parts = [self.write(node.this, fed, outer)]
        for child in other_children(node):
            if child.arg_key in ("from_", "using"):
                parts.append(self.joined(child.this if isinstance(child, exp.From) else child, (), outer))
        sources = [source for part in parts for source in part.sources]
        scope = Scope(outer, sources, side_by_side([part.rows for part in parts]))
        for clause in other_children(node, "this", "expression", "with_", "tables", "from_", "using"):
            for value in _evaluated(clause):
                if is_star(value):
                    self.reads.star |= self.star(value, scope).origins
                else:
                    self.name_all([value], scope)

    def _feed(self, clause: exp.Expr, scope: Scope) -> None:
        if isinstance(clause, exp.Schema):
            # This is the form COPY orders (id, paid) TO ...
            rows = self.query(clause.this, scope)
            self.reads.named.update(*(rows.by_key.get(self.key(name), ()) for name in clause.expressions))
        elif isinstance(clause, exp.Query | exp.Table):
            self.reads.star |= self.query(clause, scope).origins
        else:
            self.name_all([clause], scope)

    def _target_path(self, table: exp.Table) -> list[Part] | None:
        return self.path_in(name) if (name := dynamic_name(table.this)) else self.path_of(table)


def _evaluated(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the expressions of a clause, without the columns that it only assigns to."""
    if isinstance(node, exp.EQ) and node.arg_key == "expressions" and not isinstance(node.parent, exp.Returning):
        yield node.expression
    elif isinstance(node, exp.Whens | exp.When | exp.Update | exp.Insert | exp.OnConflict | exp.Returning):
        for child in other_children(node, "this"):
            yield from _evaluated(child)
    else:
        # An early sqlglot leaves the keys of ON CONFLICT as bare names.
        yield exp.Column(this=node.copy()) if isinstance(node, exp.Identifier) else node
