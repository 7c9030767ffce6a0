"""Mark the expressions of a model that changed, or that are not deterministic.

A marked expression also reads a column of an imaginary table. Column lineage then shows which of the model's columns
the mark reaches, and whether it decides the model's rows.
"""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable

CHANGED, TIES, VOLATILE = "changed", "ties", "volatile"
MARKS = KnownTable(Relation("audit", "audit", "marks"), (CHANGED, TIES, VOLATILE))

#: These take one of several rows or put rows in order, and may break a tie differently in each run.
_BY_ORDER = (exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_PICKING = (exp.AnyValue, exp.First, exp.Last, exp.ArgMax, exp.ArgMin, exp.ArrayAgg, exp.GroupConcat)
_VOLATILE = (exp.Rand, exp.Uuid, exp.CurrentTimestamp, exp.CurrentDate, exp.CurrentTime, exp.CurrentDatetime)
_VOLATILE_NAME = re.compile(r"now|today|sysdate|getdate|get_current_timestamp|clock_timestamp|nextval|uuid\w*", re.I)
_EXPANDING = (exp.Explode, exp.Unnest, exp.GenerateSeries)
_EXPANDING_NAME = re.compile(r"unnest|generate_\w+|regexp_matches|\w+_(each|elements|keys|to_table|recordset)\w*", re.I)

SameSql = Callable[[exp.Expr, exp.Expr], bool]


def table_node(relation: Relation) -> exp.Table:
    return exp.table_(relation.name, relation.schema, relation.database, quoted=True)


def mark_changes(old: exp.Expr, new: exp.Expr, is_same: SameSql) -> bool:
    """Mark each select item of ``new`` that differs. Return False if the change is not confined to such items."""
    if not is_same(_without_items(old), _without_items(new)):
        return False
    by_position = any(map(_reads_by_position, new.walk()))
    pairs = list(zip(_selects(old), _selects(new), strict=True))
    return all(_mark_items(before, after, is_same, by_position=by_position) for before, after in pairs)


def moves_columns(old: exp.Expr, new: exp.Expr) -> bool:
    """Tell whether a select item may stand in another place than before."""
    olds, news = ([list(_by_name(select.expressions)) for select in _selects(tree)] for tree in (old, new))
    pairs = zip(olds, news, strict=True)
    return len(olds) != len(news) or any(after[: len(before)] != before for before, after in pairs)


def reads_tables_by_position(tree: exp.Expr) -> bool:
    """Tell whether the order of a table's columns may decide the values, as in ``SELECT * ... UNION SELECT * ...``."""
    for node in tree.walk():
        if isinstance(node, exp.SetOperation) and not node.args.get("by_name"):
            if node.left.unnest().is_star or node.right.unnest().is_star:
                return True
        elif isinstance(node, exp.TableAlias):
            if node.columns and isinstance(node.parent, exp.Table | exp.Subquery | exp.CTE):
                return True
        elif not isinstance(node, exp.SetOperation) and _reads_by_position(node):
            return True
    return False


def _reads_by_position(node: exp.Expr) -> bool:
    """Tell whether a node may take the items of another SELECT by their places, and not by their names."""
    if isinstance(node, exp.Select):
        return node.is_star and bool(_places_referred_to(node))
    is_renaming = isinstance(node, exp.TableAlias) and bool(node.columns)
    return is_renaming or isinstance(node, exp.SetOperation | exp.PositionalColumn | exp.Parameter)


def _selects(tree: exp.Expr) -> list[exp.Select]:
    """Return the SELECTs but for those inside a select item, which count as part of that item."""

    def is_item(node: exp.Expr) -> bool:
        return isinstance(node.parent, exp.Select) and node.arg_key == "expressions"

    return [node for node in tree.dfs(prune=is_item) if isinstance(node, exp.Select) and not is_item(node)]


def _without_items(tree: exp.Expr) -> exp.Expr:
    tree = tree.copy()
    for select in _selects(tree):
        select.set("expressions", [exp.null()])
    return tree


def _mark_items(old: exp.Select, new: exp.Select, is_same: SameSql, *, by_position: bool) -> bool:
    olds, news = _by_name(old.expressions), _by_name(new.expressions)
    places = range(max(len(olds), len(news))) if by_position else _places_referred_to(new)
    if any(list(olds)[place : place + 1] != list(news)[place : place + 1] for place in places):
        return False
    if _is_one_row(old) != _is_one_row(new):
        return False
    for name in {**olds, **news}:
        before, after = olds.get(name), news.get(name)
        if before and after and is_same(before, after):
            continue
        if isinstance(name, int) or any(_expands(item) for item in (before, after) if item):
            return False
        if after:
            after.replace(_named(_marked(after.unalias().copy(), CHANGED), after))
        elif before:
            new.append("expressions", _named(_marked(exp.null(), CHANGED), before))
    return True


def _is_one_row(select: exp.Select) -> bool:
    """Tell whether an aggregate without GROUP BY folds all rows into one."""
    calls = (call for item in select.expressions for call in item.find_all(exp.AggFunc))
    return not select.args.get("group") and any(
        call.parent_select is select and not isinstance(_whole_call(call), exp.Window) for call in calls
    )


def _by_name(items: Sequence[exp.Expr]) -> dict[str | int, exp.Expr]:
    """An item that has no name of its own, such as a star, goes by its number among such items."""
    named: dict[str | int, exp.Expr] = {}
    for item in items:
        name = item.output_name.lower()
        is_plain = isinstance(item, exp.Alias | exp.Column) and not item.is_star and not item.find(exp.Columns)
        named[name if is_plain and name not in named else sum(isinstance(key, int) for key in named)] = item
    return named


def _places_referred_to(select: exp.Select) -> Sequence[int]:
    """Return the indexes of the items that a clause may mean by number, as in ``GROUP BY 1``."""
    clauses = filter(None, map(select.args.get, ("group", "order", "distinct")))
    numbers = [int(each.name) for clause in clauses for each in clause.find_all(exp.Literal) if each.is_int]
    return range(min(max(numbers, default=0), len(select.expressions) + 1))


def _named(value: exp.Expr, item: exp.Expr) -> exp.Expr:
    return exp.Alias(this=value, alias=(item.args.get("alias") or item.this).copy())


def _marked(value: exp.Expr, mark: str) -> exp.Expr:
    read = exp.select(exp.column(mark, quoted=True)).from_(table_node(MARKS.relation)).subquery()
    return exp.Coalesce(this=value, expressions=[read])


def _is_call(node: exp.Expr, classes: tuple[type, ...], name: re.Pattern[str]) -> bool:
    return isinstance(node, classes) or (isinstance(node, exp.Anonymous) and bool(name.fullmatch(node.name)))


def _expands(item: exp.Expr) -> bool:
    """Tell whether a select item makes several rows of one."""
    return any(_is_call(node, _EXPANDING, _EXPANDING_NAME) for node in item.walk())


def mark_nondeterminism(tree: exp.Expr) -> None:
    """Mark what may give other values or rows from the same input."""
    for select in list(tree.find_all(exp.Select)):
        distinct = select.args.get("distinct")
        if select.args.get("limit") or (distinct and distinct.args.get("on")):
            select.where(_marked(exp.true(), TIES), copy=False)
    for node in reversed(list(tree.find_all(exp.Func))):
        is_volatile = _is_call(node, _VOLATILE, _VOLATILE_NAME)
        if is_volatile or isinstance(node, (*_BY_ORDER, *_PICKING)):
            call = _whole_call(node)
            call.replace(_marked(call.copy(), VOLATILE if is_volatile else TIES))


def _whole_call(node: exp.Expr) -> exp.Expr:
    clauses = (exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
    while isinstance(node.parent, clauses) and node.arg_key == "this":
        node = node.parent
    return node


def count_expansions_as_filters(tree: exp.Expr) -> None:
    """Repeat each item such as ``unnest(tags)`` in a filter, so that lineage sees that it decides the rows."""
    for select in list(tree.find_all(exp.Select)):
        for item in filter(_expands, select.expressions):
            select.where(exp.Coalesce(this=item.unalias().copy(), expressions=[exp.true()]), copy=False)
