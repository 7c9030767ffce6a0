"""Build SQL as sqlglot trees, so that names and values never become code."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc, sendable
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import ColumnType, Kind

_SLOT = "__slot_"


class SqlBuilder:
    """A builder spells names, values and templates for one warehouse."""

    #: sqlglot knows the dialect by this name.
    name: ClassVar[str]
    #: Our own tables and casts use these types, the widest ordinary one of each kind.
    type_names: ClassVar[dict[Kind, str]]

    def identifier(self, stored_name: str) -> exp.Identifier:
        """Quote a name, which must be exactly as the catalog stores it."""
        return exp.Identifier(this=sendable(stored_name), quoted=True)

    def column(self, stored_name: str, table: str | None = None) -> exp.Column:
        """Quote a column, under one of our own unquoted aliases."""
        return exp.Column(this=self.identifier(stored_name), table=exp.to_identifier(table))

    def table(self, relation: Relation) -> exp.Table:
        """Quote a table's full name."""
        catalog, db, this = map(self.identifier, relation)
        return exp.Table(this=this, db=db, catalog=catalog)

    def source(self, relation: Relation, shards: Sequence[str] = ()) -> exp.Expr:
        """Build what follows FROM to read a table that may be sharded. ``shards`` are ``Table.shards``, if known."""
        return self.table(relation)

    def literal(self, value: Any) -> exp.Expr:
        """Write a Python value as a constant. A datetime becomes an instant, in UTC if it has no zone."""
        if isinstance(value, str):
            return exp.Literal.string(sendable(value))
        if isinstance(value, datetime):
            return self.cast(self.literal(as_utc(value).isoformat(sep=" ")), Kind.TIMESTAMPTZ)
        if isinstance(value, date):
            return self.cast(self.literal(value.isoformat()), Kind.DATE)
        if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
            word = "NaN" if math.isnan(value) else "inf" if value > 0 else "-inf"
            return self.cast(self.literal(word), Kind.FLOAT)
        if isinstance(value, Decimal):
            return exp.Literal.number(f"{value:f}")
        if value is None or isinstance(value, int | float):
            return exp.convert(value)
        raise TypeError(f"A {type(value).__name__} has no SQL literal.")

    def rows(self, rows: Iterable[Iterable[Any]]) -> list[exp.Tuple]:
        """Build rows of values or trees, to fill the slot in ``VALUES ({rows})``."""
        return [exp.Tuple(expressions=[self._node(value) for value in row]) for row in rows]

    def cast(self, value: exp.Expr, to: Kind | ColumnType) -> exp.Expr:
        """Cast a value to the widest type of a kind, or to a type exactly as the catalog spelt it."""
        spelling = self.type_names[to] if isinstance(to, Kind) else to.sql
        return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=spelling))

    def verbatim(self, sql: str) -> exp.Expr:
        """Put a user's SQL in brackets, as written. It must have passed a check in ``core.queries``."""
        return exp.Paren(this=exp.Var(this=sql))

    def template(self, sql: str, /, **slots: Any) -> Any:
        """Parse SQL in this dialect and fill each ``{slot}``.

        A slot may stand wherever a name can. It takes a tree, a :class:`Relation`, a Python value, or a list of
        these where SQL has a list. An operand is bracketed, so it keeps its meaning whatever surrounds it.
        """
        tree = _parsed(sql, self.name).copy()
        for marker in [node for node in tree.find_all(exp.Identifier) if node.name.startswith(_SLOT)]:
            value = slots[marker.name.removeprefix(_SLOT)]
            filled = self._fill(marker, value)
            tree = filled if filled is not None else tree
        return tree

    def _fill(self, marker: exp.Identifier, value: Any) -> exp.Expr | None:
        """Replace a marker with a value, and return the value if it has become the root of the tree."""
        holder = marker.parent
        whole = isinstance(holder, exp.Column | exp.Table) and len(holder.parts) == 1
        target = holder if holder and whole and not isinstance(value, exp.Identifier) else marker
        if isinstance(value, Sequence) and not isinstance(value, str | Relation):
            is_row_of_values = isinstance(target.parent, exp.Tuple) and isinstance(target.parent.parent, exp.Values)
            listed = target.parent if target.parent and is_row_of_values else target
            listed.replace([self._node(item) for item in value])
            return None
        node = self._node(value)
        if isinstance(target, exp.Table):
            node = _aliased_like(node, target)
        elif isinstance(node, exp.Binary | exp.Predicate | exp.Not) and _is_operand(target):
            node = exp.Paren(this=node)
        is_root = target.parent is None
        target.replace(node)
        return node if is_root else None

    def _node(self, value: Any) -> exp.Expr:
        if isinstance(value, exp.Expr):
            return value.copy()
        return self.table(value) if isinstance(value, Relation) else self.literal(value)

    def render(self, tree: exp.Expr) -> str:
        """Return the text to send."""
        return tree.sql(dialect=self.name, comments=False)

    def sql(self, template: str, /, **slots: Any) -> str:
        """Fill a template and render it."""
        # The tree is ours alone, so the generator need not copy it first.
        return self.template(template, **slots).sql(dialect=self.name, comments=False, copy=False)


class DialectPart:
    """A part of a dialect builds the SQL for one purpose, such as reading the catalog."""

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder


@lru_cache(maxsize=1024)
def _parsed(template: str, dialect: str) -> exp.Expr:
    # Dialects disagree on placeholder syntax, but all of them parse a plain name anywhere that we need a slot.
    return sqlglot.parse_one(re.sub(r"\{([a-z_][a-z_0-9]*)\}", rf"{_SLOT}\1", template), read=dialect)


def _is_operand(target: exp.Expr) -> bool:
    return isinstance(target.parent, exp.Binary | exp.Predicate | exp.Not | exp.Neg | exp.AtTimeZone)


def _aliased_like(source: exp.Expr, target: exp.Table) -> exp.Expr:
    """Turn a table or query into a FROM item that keeps the alias and joins written in the template."""
    if isinstance(source, exp.Paren):
        # A user's query is opaque text, which sqlglot's generators accept as a table but not as a subquery.
        source = exp.Table(this=source)
    elif not isinstance(source, exp.Table | exp.Subquery):
        source = exp.Subquery(this=source)
    for key, value in target.args.items():
        if value and key != "this":
            source.set(key, value)
    return source
