"""Expand ``*`` with its modifiers, and ``COLUMNS()``."""

import re
from abc import ABC

from sqlglot import exp

from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError
from airflow_dbt_audit.sql_analysis.readers.expressions import ExpressionReader
from airflow_dbt_audit.sql_analysis.rows import NOTHING, UNKNOWN_ROWS, Origins, OutputColumn, Rows, Scope, origins_of

#: A pattern with more repeats than this could keep Python's backtracking matcher busy for hours.
_MAX_REPEATS = 3
_PLAIN_PATTERN = re.compile(r"(?:[\w .*+?|^$\]-]|\((?!\?)|\)(?![*+])|\[(?![\[:])|\\[dw._])*")


def is_star(node: exp.Expr) -> bool:
    """Tell whether an item of a select list stands for any number of columns."""
    last = node.expression if isinstance(node, exp.Dot) else node.this if isinstance(node, exp.Column) else node
    return isinstance(last, exp.Star | exp.Columns)


class StarReader(ExpressionReader, ABC):
    """This reader adds the ways to ask for many columns at once."""

    packed_stars = 0

    def star(self, node: exp.Expr, scope: Scope) -> Rows:
        """Return the columns that a ``*``, ``table.*`` or ``COLUMNS()`` stands for."""
        if isinstance(node, exp.Columns):
            return self._columns(node.this, scope)
        if isinstance(node, exp.Star):
            return self._modified(scope.rows, node, scope)
        if isinstance(node, exp.Column):
            return self._modified(self._members(node, scope), node.this, scope)
        return self._modified(self._members(node.this.unnest(), scope), node.expression, scope)

    def packed_star(self, node: exp.Expr, scope: Scope) -> Origins:
        self.packed_stars += 1
        rows = self.star(node, scope)
        if isinstance(node.parent, exp.Count):
            self.reads.star |= rows.origins
        elif isinstance(node, exp.Columns) and not is_star(node.this):
            return rows.origins
        else:
            self.reads.add_whole(rows)
        return NOTHING

    def _members(self, owner: exp.Expr, scope: Scope) -> Rows:
        """Return the columns of a table, or else the unknown fields of a struct."""
        if not isinstance(owner, exp.Column):
            self.name_all([owner], scope)
            return UNKNOWN_ROWS
        path = [self.key(part) for part in owner.parts if not isinstance(part, exp.Star)]
        if (rows := scope.source(path)) is not None:
            return rows
        if (struct := self.reference(path, scope)) is None:
            self.reads.add_whole(scope.rows)
        self.reads.named |= struct or NOTHING
        return UNKNOWN_ROWS

    def _modified(self, rows: Rows, star: exp.Star, scope: Scope) -> Rows:
        if pattern := star.args.get("ilike"):
            like = self.text_of(pattern)
            regex = like and "".join({"%": ".*", "_": "."}.get(letter, re.escape(letter)) for letter in like)
            rows = self._matching(rows, regex and f"^{regex}$")
        if not all(isinstance(item, exp.Alias) for key in ("replace", "rename") for item in star.args.get(key) or ()):
            raise NotUnderstoodError
        changes: dict[OutputColumn, OutputColumn | None] = {}
        for column in star.args.get("except_") or ():
            changes |= dict.fromkeys(self._meant(column, rows, scope))
        for item in star.args.get("replace") or ():
            origins = self.selected(item.this, scope)
            changes |= {old: OutputColumn(old.key, origins) for old in self._meant(item.args["alias"], rows, scope)}
        for item in star.args.get("rename") or ():
            self.selected(item.this, scope)
            for old in self._meant(item.this, rows, scope):
                changes[old] = OutputColumn(self.key(item.args["alias"]), (changes.get(old) or old).origins)
        self.reads.excluded |= origins_of(changes)
        return rows.having(filter(None, (changes.get(each, each) for each in rows.fields))) if changes else rows

    def _meant(self, name: exp.Expr, rows: Rows, scope: Scope) -> list[OutputColumn]:
        path = [self.key(part) for part in name.parts] if isinstance(name, exp.Column) else [self.key(name)]
        only = self.reference(path, scope) if len(path) > 1 else None
        return [each for each in rows.fields if each.key == path[-1] and only in (None, each.origins)]

    def selected(self, node: exp.Expr, scope: Scope) -> Origins:
        """Walk an item of a select list."""
        origins = self.origins(node, scope)
        if not self.is_view or node.find(exp.Explode, exp.Unnest):
            self.reads.named |= origins
        return origins

    def _columns(self, choice: exp.Expr, scope: Scope) -> Rows:
        if is_star(choice):
            return self.star(choice, scope)
        if isinstance(choice, exp.Array) and None not in (names := [self.text_of(each) for each in choice.expressions]):
            keys = [str(name).lower() for name in names]
            rows = scope.rows.having(OutputColumn(key, scope.rows.by_key.get(key, NOTHING)) for key in keys)
        else:
            rows = self._matching(scope.rows, self.text_of(choice))
        if not self.is_view:
            self.reads.named |= rows.origins
        return rows

    def _matching(self, rows: Rows, pattern: str | None) -> Rows:
        """Return the columns whose names a regular expression finds. If we cannot tell which, each might be meant."""
        if (regex := _compiled(pattern)) is None:
            self.reads.add_whole(rows)
            return Rows(tuple(OutputColumn(each.key) for each in rows.fields), partial=True, unknown=rows.unknown)
        return rows.having(each for each in rows.fields if each.key is None or regex.search(each.key))


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    if not pattern or sum(map(pattern.count, "*+?")) > _MAX_REPEATS or not _PLAIN_PATTERN.fullmatch(pattern):
        return None
    try:
        return None if re.search(r"--|\|\|", pattern) else re.compile(pattern, re.IGNORECASE)
    except re.error:
        return None
