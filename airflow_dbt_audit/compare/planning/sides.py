"""Find out what each side of a comparison is, and which columns it has."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlglot import exp, tokenize
from sqlglot.tokenizer_core import TokenType

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.masking.errors import QuotingError
from airflow_dbt_audit.compare.planning.bare_names import check_bare_names
from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.queries import single_query
from airflow_dbt_audit.core.tables import Column, Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node, load_manifest, node_of
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.results.compare import SideName
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse

MAX_COLUMNS = 10_000
_FILTERS = {
    *(TokenType.WHERE, TokenType.HAVING, TokenType.QUALIFY, TokenType.JOIN, TokenType.EXCEPT, TokenType.INTERSECT),
    *(TokenType.LIMIT, TokenType.OFFSET, TokenType.FETCH, TokenType.TOP, TokenType.TABLE_SAMPLE),
}


@dataclass(frozen=True, kw_only=True)
class Side:
    """A side is a relation, a query or a file, as its own connection finds it."""

    warehouse: Warehouse
    name: SideName
    columns: Mapping[str, Column]
    #: This follows FROM in a query that reads the side.
    source: exp.Expr
    relation: Relation | None = None
    #: The relation holds its own rows, as a view does not.
    is_stored: bool = False
    #: Two sides on one connection have the same identity exactly if they read the same rows.
    identity: tuple[str, ...]
    #: This tells whether the relation was named by ``ref`` or ``source``.
    is_reference: bool = False
    node: Node | None = None
    #: This tells whether the side is a query that may leave rows out.
    has_filter: bool = False
    #: A CSV has no types of its own.
    is_csv: bool = False

    @property
    def label(self) -> str:
        return self.name.label

    @property
    def rules(self) -> NameRules:
        return self.warehouse.dialect.names


def find_sides(
    a_warehouse: Warehouse,
    b_warehouse: Warehouse,
    given: CompareArguments,
    files: Mapping[str, Callable[[str | None], Side]],
) -> tuple[Side, Side]:
    """Find each side through its own connection and manifest, or with its function in ``files``."""
    a_path, b_path = given.a_manifest or given.manifest, given.b_manifest or given.manifest
    a_manifest = None if a_path is None else load_manifest(a_path)
    b_manifest = a_manifest if b_path is a_path else None if b_path is None else load_manifest(b_path)
    a_catalog = Catalog(a_warehouse)
    b_catalog = a_catalog if b_warehouse is a_warehouse else Catalog(b_warehouse)
    find_a = files.get("a") or partial(_find, "a", a_catalog, a_manifest, given.a_relation, given.a_query)
    find_b = files.get("b") or partial(_find, "b", b_catalog, b_manifest, given.b_relation, given.b_query)
    a, b = find_a(given.a_relation_name), find_b(given.b_relation_name)
    if wide := next((side for side in (a, b) if len(side.columns) > MAX_COLUMNS), None):
        raise InputError(f"{wide.label} has more than {MAX_COLUMNS:,} columns. Select fewer in a query.")
    check_bare_names(a_catalog, given.a_query, b_catalog, given.b_query)
    if a.is_reference and b.is_reference and are_one(a, b):
        raise InputError(
            f"a_relation and b_relation are the same relation, {a.name.relation}, so nothing would be checked. "
            "Give a_manifest from production and b_manifest from the new build, or two dbt targets that differ."
        )
    return a, b


def are_one(a: Side, b: Side) -> bool:
    """Tell whether both sides are the same relation or query, even if they are reached through two connections."""
    if a.identity == b.identity and a.warehouse.reaches_tables_of(b.warehouse):
        return True
    if a.warehouse.dialect.name != b.warehouse.dialect.name or a.identity[-1] != b.identity[-1]:
        return False
    return a.warehouse is not b.warehouse and _location(a) == _location(b)


def _location(side: Side) -> tuple[str, ...]:
    """Return where a relation lies, or where a query's bare names do."""
    if side.relation:
        return (*side.warehouse.identity(side.relation.database), side.relation.schema)
    database, schemas = side.warehouse.namespace()
    return (*side.warehouse.identity(database or ""), *schemas)


def describe(warehouse: Warehouse, query: str, complaint: str, quoting: str | None = None) -> list[Column]:
    """Return the columns of SQL that holds a user's text. The warehouse's refusal of it is bad input.

    :param quoting: the complaint with that text in it, which only a comparison without masks may show.
    """
    try:
        return warehouse.describe(query)
    except (AccessDeniedError, ConnectionLostError):
        raise
    except WarehouseError as error:
        raise QuotingError(f"{quoting or complaint} {error}", complaint) from None


def _find(
    side: str, catalog: Catalog, manifest: Manifest | None, relation: str | None, query: str | None, label: str | None
) -> Side:
    if query:
        return _query(f"{side}_query", catalog.warehouse, query, label or f"query {side.upper()}")
    return _relation(catalog, str(relation), manifest, label)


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
    spelt = catalog.label(table.relation)
    return Side(
        warehouse=warehouse,
        name=SideName(label or spelt, warehouse.conn_id, spelt, *table.relation),
        columns={column.name: column for column in table.columns},
        source=warehouse.dialect.source(table.relation, table.shards),
        relation=table.relation,
        is_stored=table.kind in ("table", "materialized view"),
        identity=(warehouse.conn_id, *table.relation),
        is_reference=referred is not None,
        node=referred or _built_as(table.relation, manifest),
    )


def _built_as(relation: Relation, manifest: Manifest | None) -> Node | None:
    """Return the node of a relation that was named without ``ref``. Of several, one that declares a key wins."""
    wanted = (relation.schema.lower(), relation.name.lower())
    nodes = manifest.nodes.values() if manifest else ()
    matches = (node for node in nodes if (str(node.schema).lower(), str(node.table).lower()) == wanted)
    return max(matches, key=lambda node: bool(node.key), default=None)
