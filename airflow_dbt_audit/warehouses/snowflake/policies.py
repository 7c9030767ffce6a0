"""Ask Snowflake which row access and masking policies apply to a query."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp, tokenize
from sqlglot.dialects.snowflake import Snowflake
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.errors import ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.warehouse.client import Row, Warehouse
from airflow_dbt_audit.warehouse.dialect.policies import Policies, Policy
from airflow_dbt_audit.warehouses.snowflake.dialect.policies import SnowflakePoliciesSql


class _Mentions(NamedTuple):
    """A query or a view's definition names these."""

    relations: list[Relation]
    #: These are in upper case. None means that it may read columns without naming them.
    columns: set[str] | None


def find_policies(warehouse: Warehouse, query: str) -> Policies:
    """Look at the plan, and at each table and view that the query reaches."""
    return _PolicySearch(warehouse).run(query)


class _PolicySearch:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse, self._sql = warehouse, SnowflakePoliciesSql(warehouse.dialect)
        self._found: list[Policy] = []
        self._unchecked: list[str] = []
        self._seen: set[Relation] = set()

    def run(self, query: str) -> Policies:
        namespace = self._warehouse.namespace()
        self._check_sql(query, namespace, "the query")
        plan = self._try_fetch(self._sql.explain(query))
        if plan is None:
            self._unchecked.append("The query could not be explained, so a row access policy may have gone unseen.")
        for text, *_ in plan or ():
            self._read_plan(text)
        return Policies(list(dict.fromkeys(self._found)), self._unchecked)

    def _read_plan(self, plan: str) -> None:
        for name in self._sql.scanned_in(plan):
            if (relation := self._relation(name)) is None:
                self._unchecked.append(f"The plan reads {name}, on which a masking policy may have gone unseen.")
            elif relation not in self._seen:
                self._check_relation(relation, None)
        named = {policy.table.rpartition(".")[2].strip('"') for policy in self._found if policy.kind == "row"}
        self._found += [Policy("row", name) for name in self._sql.secured_in(plan) if name not in named]

    def _relation(self, name: str) -> Relation | None:
        """Return None unless it is a full name. Snowflake does not promise how a plan spells its tables."""
        try:
            parts = self._warehouse.dialect.names.split(name)
        except InputError:
            return None
        return Relation(*(part.text for part in parts)) if len(parts) == len(Relation._fields) else None

    def _check_sql(self, sql: str, namespace: Namespace, what: str) -> None:
        if (mentions := _mentions(sql, namespace)) is None:
            self._unchecked.append(f"A masking policy on a view behind {what} may have gone unseen.")
            return
        for relation in mentions.relations:
            self._check_relation(relation, mentions.columns)

    def _check_relation(self, relation: Relation, columns: set[str] | None) -> None:
        is_new, label = relation not in self._seen, self._warehouse.dialect.names.spell(*relation)
        self._seen.add(relation)
        view = self._try_fetch(self._sql.view(relation))
        self._found += [
            policy
            for policy in self._policies(relation, label, is_view=bool(view))
            if policy.column is None or columns is None or policy.column.upper() in columns
        ]
        self._check_tags(relation, label, columns)
        if view and is_new:
            [(text,), *_] = view if view[0][0] else self._try_fetch(self._sql.shown_view(relation)) or view
            self._check_sql(text or "", Namespace(relation.database, (relation.schema,)), label)

    def _check_tags(self, relation: Relation, label: str, columns: set[str] | None) -> None:
        """Most tags set no policy, so a tagged column is stated, and is no doubt."""
        masked = {policy.column for policy in self._found if policy.table == label}
        tagged = {name for (name,) in self._try_fetch(self._sql.tagged(relation)) or ()} - masked
        if any(columns is None or name.upper() in columns for name in tagged):
            self._unchecked.append(f"{label} has tagged columns, and only its owner is shown a mask that a tag sets.")

    def _policies(self, relation: Relation, label: str, *, is_view: bool) -> Iterator[Policy]:
        references = self._try_fetch(self._sql.references(relation, is_view=is_view)) or []
        yield from (Policy("row", label, (name,)) for kind, name, _ in references if kind == "ROW_ACCESS_POLICY")
        if (described := self._try_fetch(self._sql.describe(relation))) is None:
            self._unchecked.append(f"The role may not describe {label}, so a masking policy may have gone unseen.")
        masks = self._sql.masks_in(described or ())
        masks |= {column: name for kind, name, column in references if kind == "MASKING_POLICY"}
        yield from (Policy("masking", label, (name,), column) for column, name in masks.items())

    def _try_fetch(self, sql: str) -> list[Row] | None:
        """Return None if Snowflake refuses, as it does for tables that the role reads only through a view."""
        try:
            return self._warehouse.fetch(sql)
        except ConnectionLostError:
            raise
        except WarehouseError:
            return None


def _mentions(sql: str, namespace: Namespace) -> _Mentions | None:
    """Return None for a text that is hidden or not understood."""
    try:
        tokens = tokenize(sql, read="snowflake")
        # A view's definition is its whole CREATE statement, of which sqlglot knows less than of the query in it.
        start = next(at for at in range(len(tokens)) if _opens_query(tokens, at))
        (tree,) = filter(None, Snowflake().parser().parse(tokens[start:], sql))
    except (SqlglotError, RecursionError, StopIteration, ValueError):
        return None
    own = {_stored(cte.args["alias"].this) for cte in tree.find_all(exp.CTE)}
    tables = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    paths = [[_stored(part) for part in table.parts] for table in tables]
    defaults = [namespace.database or "", *(namespace.schemas or ("PUBLIC",))][:2]
    relations = [Relation(*defaults[: 3 - len(path)], *path) for path in paths if path[1:] or path[0] not in own]
    stars = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    is_vague = stars or tree.find(exp.Parameter, exp.Pivot) or any(join.method for join in tree.find_all(exp.Join))
    columns = None if is_vague else {name.name.upper() for name in tree.find_all(exp.Identifier)}
    return _Mentions(list(dict.fromkeys(relations)), columns)


def _opens_query(tokens: list[Token], at: int) -> bool:
    """Tell whether a query starts here: at the very start, or after the AS of a CREATE statement."""
    opens = tokens[at].token_type in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN)
    return opens and (at == 0 or tokens[at - 1].token_type is TokenType.ALIAS)


def _stored(name: exp.Expr) -> str:
    return name.name if name.args.get("quoted") else name.name.upper()
