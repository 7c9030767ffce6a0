"""Find out what each side of a comparison is, and which columns it has."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp, tokenize
from sqlglot.tokenizer_core import TokenType

from airflow_dbt_audit.compare.masking.errors import RefusedSqlError
from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.queries import single_query
from airflow_dbt_audit.core.tables import Column, Relation
from airflow_dbt_audit.dbt.manifest import Key, Manifest, Node, load_manifest, node_of
from airflow_dbt_audit.errors import InputError, WarehouseError
from airflow_dbt_audit.results.compare import SideName
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse

MAX_COLUMNS = 10_000
_FILTERS = {
    *(TokenType.WHERE, TokenType.HAVING, TokenType.QUALIFY, TokenType.JOIN, TokenType.EXCEPT, TokenType.INTERSECT),
    *(TokenType.LIMIT, TokenType.OFFSET, TokenType.FETCH, TokenType.TOP, TokenType.TABLE_SAMPLE),
}


@dataclass(frozen=True, kw_only=True)
class Side:
    """A relation or a query, found in its warehouse."""

    warehouse: Warehouse
    name: SideName
    columns: Mapping[str, Column]
    #: What follows FROM.
    source: exp.Expr
    relation: Relation | None = None
    #: The same for two sides exactly if they read the same rows.
    identity: tuple[str, ...]
    #: Whether it was named by ``ref`` or ``source``.
    is_reference: bool = False
    declared_key: Key | None = None
    #: Whether it is a query that may leave rows out.
    has_filter: bool = False

    @property
    def label(self) -> str:
        return self.name.label

    @property
    def rules(self) -> NameRules:
        return self.warehouse.dialect.names


def find_sides(a_warehouse: Warehouse, b_warehouse: Warehouse, given: Mapping[str, Any]) -> tuple[Side, Side]:
    """Both sides, from a comparison's arguments."""
    paths = [given[f"{side}_manifest"] or given["manifest"] for side in "ab"]
    a_manifest = load_manifest(paths[0]) if paths[0] is not None else None
    b_manifest = a_manifest if paths[1] is paths[0] else load_manifest(paths[1]) if paths[1] is not None else None
    a_catalog = Catalog(a_warehouse)
    b_catalog = a_catalog if b_warehouse is a_warehouse else Catalog(b_warehouse)
    a, b = _find("a", a_catalog, a_manifest, given), _find("b", b_catalog, b_manifest, given)
    if a.identity == b.identity and a.is_reference and b.is_reference:
        raise InputError(
            f"a_relation and b_relation are the same relation, {a.name.relation}, so nothing would be checked. "
            "Give a_manifest from production and b_manifest from the new build."
        )
    return a, b


def are_one(a: Side, b: Side) -> bool:
    """Whether both sides are the same relation or query, even if they are reached through two connections."""
    if a.identity == b.identity:
        return True
    if a.warehouse.dialect.name != b.warehouse.dialect.name or a.identity[-1] != b.identity[-1]:
        return False
    return a.warehouse is not b.warehouse and _place(a) == _place(b)


def _place(side: Side) -> tuple[str, ...]:
    """Where a relation lies, or where a query's bare names do."""
    if side.relation:
        return (*side.warehouse.identity(side.relation.database), side.relation.schema)
    database, schemas = side.warehouse.namespace()
    return (*side.warehouse.identity(database or ""), *schemas)


def describe(warehouse: Warehouse, query: str, complaint: str, quoting: str | None = None) -> list[Column]:
    """The columns of SQL that holds a user's text. The warehouse's refusal of it is bad input.

    :param quoting: the complaint with that text in it, which only a comparison without masks may show.
    """
    try:
        return warehouse.describe(query)
    except WarehouseError as error:
        if type(error) is not WarehouseError:
            raise
        raise RefusedSqlError(f"{quoting or complaint} {error}", complaint) from None


def _find(side: str, catalog: Catalog, manifest: Manifest | None, given: Mapping[str, Any]) -> Side:
    label = given[f"{side}_relation_name"]
    if (query := given[f"{side}_query"]) is not None:
        found = _query(f"{side}_query", catalog.warehouse, query, label or f"query {side.upper()}")
    else:
        found = _relation(catalog, given[f"{side}_relation"], manifest, label)
    if len(found.columns) > MAX_COLUMNS:
        raise InputError(f"{found.label} has more than {MAX_COLUMNS:,} columns. Select fewer in a query.")
    return found


def _query(argument: str, warehouse: Warehouse, text: str, label: str) -> Side:
    query = single_query(argument, text, warehouse.dialect.name)
    columns = describe(warehouse, query, f"{argument} cannot run.")
    spell = str if warehouse.dialect.names.columns_case_sensitive else str.lower
    if twice := [name for name, count in Counter(spell(column.name) for column in columns).items() if count > 1]:
        raise InputError(f"{argument} has several columns named {twice[0]!r}. Give each a name of its own.")
    return Side(
        warehouse=warehouse,
        name=SideName(label, warehouse.conn_id),
        columns={column.name: column for column in columns},
        source=warehouse.dialect.verbatim(query),
        identity=(warehouse.conn_id, query),
        has_filter=any(token.token_type in _FILTERS for token in tokenize(query, read=warehouse.dialect.name)),
    )


def _relation(catalog: Catalog, text: str, manifest: Manifest | None, label: str | None) -> Side:
    warehouse, referred = catalog.warehouse, node_of(text, manifest)
    table = catalog.table((referred and referred.relation) or text)
    spelt, node = catalog.label(table.relation), referred or _built_as(table.relation, manifest)
    return Side(
        warehouse=warehouse,
        name=SideName(label or spelt, warehouse.conn_id, spelt, *table.relation),
        columns={column.name: column for column in table.columns},
        source=warehouse.dialect.source(table.relation, table.shards),
        relation=table.relation,
        identity=(warehouse.conn_id, *table.relation),
        is_reference=referred is not None,
        declared_key=node.key if node else None,
    )


def _built_as(relation: Relation, manifest: Manifest | None) -> Node | None:
    """The manifest's node for a relation that was named without ``ref``."""
    wanted = (relation.schema.lower(), relation.name.lower())
    nodes = manifest.nodes.values() if manifest else ()
    return next(
        (node for node in nodes if node.key and (str(node.schema).lower(), str(node.table).lower()) == wanted), None
    )
