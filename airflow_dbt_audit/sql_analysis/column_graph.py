"""Trace changed tables and columns through a dbt project's SQL, to the models that use them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node, relation_of
from airflow_dbt_audit.dbt.safe_reads import SafeRead, safe_reads, without_safe_reads
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis import KnownTable, ModelReads, read_model
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: The worst first.
STATUSES = ("breaks", "may_break", "protected", "affected")


class Changed(NamedTuple):
    """One drift change. ``column`` is its name in the base profile, such as ``addr.zip`` for a struct's field."""

    relation: Relation
    column: str | None
    change: str
    severity: str
    #: The accepted old names under which safe selects read the column.
    former_names: tuple[str, ...] = ()
    #: Whether safe selects cannot know of it, since they go by a stale profile that still has the column.
    unprofiled: bool = False

    @property
    def is_loss(self) -> bool:
        """Whether SQL that names it now fails."""
        is_gone = self.change.endswith(("_missing", "_unreadable"))
        return is_gone or (self.change == "case_changed" and self.severity == "breaking")

    @property
    def is_risk(self) -> bool:
        """Whether SQL that names it may now fail."""
        return self.is_loss or self.change == "type_changed"


class Use(NamedTuple):
    """What a change does to one model, and whether that was told by ``column``, ``star`` or only by ``table``."""

    status: str
    evidence: str


class _Trail(NamedTuple):
    """A change as it shows in one table: the changed one, or a model that passes it on."""

    changed: Changed
    node: Node
    relation: Relation
    column: str | None
    #: The changed field, if ``column`` is the struct that holds it.
    field: str | None = None


@dataclass(frozen=True)
class _Model:
    node: Node
    sql: str
    words: frozenset[str]


class Tracer:
    """Goes through the project once, parents first, and parses only models that mention a table with a change."""

    def __init__(self, manifest: Manifest, dialect: Dialect) -> None:
        self._manifest, self._dialect = manifest, dialect
        self._nodes: dict[str, list[Node]] = defaultdict(list)
        for node in manifest.nodes.values():
            if node.relation and node.table:
                self._nodes[node.table.lower()].append(node)

    def trace(self, changes: Sequence[Changed]) -> dict[Changed, dict[Node, Use]]:
        """For each change, the models that use what changed."""
        uses: dict[Changed, dict[Node, Use]] = {changed: {} for changed in changes}
        trails: dict[Node, list[_Trail]] = defaultdict(list)
        for trail in (trail for changed in uses for trail in self._starts(changed)):
            trails[trail.node].append(trail)
        models = {node: self._manifest.parents(node) for node in self._manifest.of_kind("model", "snapshot")}
        for node in TopologicalSorter(models).static_order():
            for trail, use, passed_as in list(self._uses(node, trails)) if trails and node in models else ():
                found = uses[trail.changed]
                found[node] = min(use, found.get(node, use), key=lambda each: STATUSES.index(each.status))
                if node.relation:  # An ephemeral model's SQL is part of its children's.
                    onward = {trail._replace(node=node, relation=self._relation(node), column=n) for n in passed_as}
                    trails[node] += onward.difference(trails[node])
        return uses

    def nodes_at(self, relation: Relation) -> list[Node]:
        """The sources and models whose table this is. A profile of dbt_schema_drift tells only the last part."""
        found = [node for node in self._nodes.get(relation.name.lower(), ()) if _fits(relation, self._relation(node))]
        return [node for node in found if self._relation(node)[1:] == relation[1:]] or found

    def _relation(self, node: Node) -> Relation:
        names = self._dialect.names
        parts = [names.stored(part) for part in names.split(node.relation or "")]
        return Relation(*[node.database or "", node.schema or "", *parts][-3:])

    def _starts(self, changed: Changed) -> Iterator[_Trail]:
        for node in self.nodes_at(changed.relation):
            yield _Trail(changed, node, self._relation(node), changed.column)
            if changed.column and "." in changed.column:
                struct, *_, field = changed.column.split(".")
                yield _Trail(changed, node, self._relation(node), struct, field)

    def _uses(self, node: Node, trails: dict[Node, list[_Trail]]) -> Iterator[tuple[_Trail, Use, frozenset[str]]]:
        parents = set(self._manifest.parents(node))
        sql = without_safe_reads(node.compiled_sql or "")
        model = _Model(node, sql, frozenset(re.findall(r"\w+", sql.lower())))
        # A table's name in the SQL also finds models that read it through an ephemeral one, or without source().
        near = [
            trail
            for owner, owned in trails.items()
            if owner is not node and (owner in parents or str(owner.table).lower() in model.words)
            for trail in owned
        ]
        if not near:
            return
        calls, lists_columns = safe_reads(node), self._lists_columns(node)
        reads = self._read(model, near) if node.compiled_sql else None
        for trail in near:
            guards = [call for call in calls if is_about(table_of(call, self._manifest, self._dialect), trail.relation)]
            if reads and reads.understood and trail.column:
                use, passed_as = _by_column(model, trail, guards, reads)
                if use:
                    yield trail, use, passed_as
                elif trail.node in parents and lists_columns:
                    yield trail, _by_table(model, trail, guards), frozenset()
            elif trail.node in parents or (reads and trail.relation in reads.tables):
                yield trail, _by_table(model, trail, guards), frozenset()

    def _lists_columns(self, node: Node) -> bool:
        """Whether its SQL is made from the catalog, as by ``dbt_utils.star``, and so may have lost the column too."""
        codes = (node.raw_code, *self._manifest.macro_code(node).values())
        return any("get_columns_in_relation" in code for code in codes)

    def _read(self, model: _Model, near: Sequence[_Trail]) -> ModelReads:
        columns: dict[Relation, set[str]] = defaultdict(set)
        for trail in near:
            columns[trail.relation].update(filter(None, [trail.column]))
        tables = [KnownTable(relation, sorted(names), partial=True) for relation, names in columns.items()]
        return read_model(model.sql, self._dialect, Namespace(model.node.database), tables)


def table_of(call: SafeRead, manifest: Manifest, dialect: Dialect) -> Relation | None:
    """As much of a table's name as a safe select gives."""
    try:
        parts = [part.text for part in dialect.names.split(relation_of(call.table_name, manifest))]
    except InputError:
        return None
    return Relation(*["", "", *parts][-3:])


def is_about(named: Relation | None, relation: Relation) -> bool:
    """Whether a safe select of that name reads the table."""
    if named is None:
        return False
    if relation.name.endswith("*"):
        named = sharded_name(named) or named
    return _fits(named, relation) if relation.schema else _fits(relation, named)


def _fits(partial: Relation, whole: Relation) -> bool:
    return all(part.lower() in ("", other.lower()) for part, other in zip(partial, whole, strict=True))


def _by_table(model: _Model, trail: _Trail, guards: Sequence[SafeRead]) -> Use:
    if trail.changed.change == "table_unreadable":
        return Use("breaks", "table")
    if trail.changed.change == "table_missing":
        allowed = sum(call.allow_missing_table and not call.required for call in guards)
        is_safe = allowed and allowed >= max(len(guards), model.sql.count(trail.node.relation or ""))
        return Use("protected" if is_safe else "breaks", "table")
    return Use(_guarded(trail, guards) or ("may_break" if trail.changed.is_risk else "affected"), "table")


def _guarded(trail: _Trail, guards: Sequence[SafeRead]) -> str | None:
    """What the change does to the safe selects that list the column; None if none does."""
    column = (trail.column or "").lower()
    names = {column, *lowered(trail.changed.former_names if trail.relation == trail.changed.relation else ())}
    is_missing = trail.changed.change == "column_missing" and not trail.field
    if is_missing and any(_needs(call, name) for call in guards for name in names):
        return "breaks"
    if not any(_read_as(call, name) & lowered(call.columns or ()) for call in guards for name in names):
        return None
    if trail.changed.change == "column_unreadable":
        # It is still in the table, so it is still selected.
        return "breaks"
    if not trail.changed.is_loss or trail.field:
        # A column that is there is passed on as it is.
        return "may_break" if trail.changed.is_risk else "affected"
    return "may_break" if trail.changed.unprofiled else "protected"


def _read_as(call: SafeRead, column: str) -> set[str]:
    """A column's own name, and those that ``renames`` reads from it."""
    return {column} | lowered([old for old, new in call.renames.items() if column in lowered([str(new)])])


def _needs(call: SafeRead, column: str) -> bool:
    """Whether the call fails without the column."""
    replaced = {column} & lowered(tuple(call.renames))
    return bool((_read_as(call, column) - replaced) & lowered(call.required))


def lowered(names: Sequence[str]) -> set[str]:
    """Column names from a dbt project, without quotes and in lower case."""
    return {name.strip().strip('"`').lower() for name in names}


def _by_column(
    model: _Model, trail: _Trail, guards: Sequence[SafeRead], reads: ModelReads
) -> tuple[Use | None, frozenset[str]]:
    """What the change does to the model, and under which names the model passes it on."""
    column, changed = (trail.relation, trail.column or ""), trail.changed
    outputs = reads.outputs.get(column, frozenset())
    if trail.field and trail.field.lower() not in model.words:
        is_taken_whole = re.search(rf'(?i)\b{re.escape(column[1])}\b(?!["`)\s]*\.)', model.sql)
        whole = frozenset(name for name in outputs if is_taken_whole or name.lower() == column[1].lower())
        whole = whole or frozenset([column[1]] if _guarded(trail, guards) else ())
        return Use("affected", "column") if whole else None, whole
    if column in reads.needs:
        return Use(
            "breaks" if changed.is_loss else "may_break" if changed.is_risk else "affected", "column"
        ), frozenset()
    guarded = _guarded(trail, guards)
    if column in reads.might_need and guarded != "breaks":
        return Use("may_break" if changed.is_risk else "affected", "star" if outputs else "column"), outputs
    if guarded:
        return Use(guarded, "column"), outputs
    if outputs:
        return Use("may_break" if changed.is_risk and _has_fixed_shape(model.node) else "affected", "star"), outputs
    return None, outputs


def _has_fixed_shape(node: Node) -> bool:
    """Whether the model's rows must fit a table that is already there, or a contract."""
    contract = node.config.get("contract")
    return node.materialized in ("incremental", "snapshot") or bool(
        isinstance(contract, dict) and contract.get("enforced")
    )
