"""Parse a model's compiled SQL into a form that is the same for every target."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlglot import ErrorLevel, exp

from airflow_dbt_audit.change_audit.causes.marks import table_node
from airflow_dbt_audit.change_audit.compiled_sql import EPHEMERAL_PREFIX, as_first_build
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.warehouse_plugins import installed_plugins, load_plugin
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.uncompiled import plain_sql
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError, parse
from airflow_dbt_audit.sql_analysis.statements import MAX_DEFINITION_LENGTH
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: A manifest need not name its adapter. This dialect reads standard SQL and most of the others' additions.
_WIDEST_DIALECT = "duckdb"


class ParsedModel(NamedTuple):
    tree: exp.Expr
    #: Under ``--defer``, B read production's tables of these nodes.
    deferred: Collection[str]


class ModelSql:
    """In the trees that this gives, each node of the project goes by the name that ``relation`` makes up for it.

    :param planned: An ephemeral model among these unique ids is cut out of its readers, and read like a table.
    """

    def __init__(self, diff: ManifestDiff, planned: Collection[str]) -> None:
        self._diff = diff
        self._numbers = {key: number for number, key in enumerate({**diff.old, **diff.new})}
        self._in_a, self._in_b = dict(_tables(diff.a)), dict(_tables(diff.b))
        self._pasted = {
            f"{EPHEMERAL_PREFIX}{name}".lower(): node.unique_id
            for manifest in (diff.a, diff.b)
            for node in manifest.nodes.values()
            if node.ephemeral and node.unique_id in planned
            for name in (node.name, node.table)
        }

    @cached_property
    def dialect(self) -> Dialect:
        """Return the dialect of B's adapter, or raise ``NotUnderstoodError``."""
        adapter = self._diff.b.adapter or _WIDEST_DIALECT
        for conn_type in installed_plugins():
            try:
                if (plugin := load_plugin(conn_type)).sqlglot_dialect == adapter:
                    return plugin.load(plugin.client).dialect
            except InputError:
                continue
        raise NotUnderstoodError

    def relation(self, unique_id: str) -> Relation:
        return Relation("audit", "audit", f"node_{self._numbers[unique_id]}")

    def text(self, tree: exp.Expr) -> str:
        """Return SQL without comments, and in one spelling."""
        return tree.sql(self.dialect.name, comments=False, normalize=True, unsupported_level=ErrorLevel.IGNORE)

    def is_same(self, old: exp.Expr, new: exp.Expr) -> bool:
        return self._diff.targets.same_text(self.text(old), self.text(new))

    def parse(self, definition: Definition) -> ParsedModel:
        """Parse one side's SQL, or raise ``NotUnderstoodError``."""
        sql = as_first_build(definition) if definition.compiled else plain_sql(definition.code, definition.manifest)
        if not sql or definition.is_python or len(sql) >= MAX_DEFINITION_LENGTH:
            raise NotUnderstoodError
        tree, deferred = parse(sql, self.dialect), set()
        for cte in [each for each in tree.find_all(exp.CTE) if each.alias.lower() in self._pasted]:
            clause = cte.parent
            cte.pop()
            if clause and not clause.expressions:
                clause.pop()
        own = self._in_b if definition.manifest is self._diff.b else self._in_a
        for table in list(tree.find_all(exp.Table)):
            path = tuple(part.name.lower() for part in table.parts)
            if unique_id := self._pasted.get(".".join(path)) or own.get(path):
                self._rename(table, unique_id)
            elif unique_id := self._in_a.get(path):
                self._rename(table, unique_id)
                deferred.add(unique_id)
        return ParsedModel(tree, deferred)

    def _rename(self, table: exp.Table, unique_id: str) -> None:
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        for key, part in table_node(self.relation(unique_id)).args.items():
            if key in ("catalog", "db", "this"):
                table.set(key, part)


def _tables(manifest: Manifest) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each node's unique id under the names of its table. A model comes after a source declared over it."""
    for node in sorted(manifest.nodes.values(), key=lambda node: node.kind != "source"):
        if node.relation:
            path = tuple(str(part).lower() for part in (node.database, node.schema, node.table))
            yield from ((path, node.unique_id), (path[1:], node.unique_id))
