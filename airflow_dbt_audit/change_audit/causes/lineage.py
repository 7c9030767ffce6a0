"""Work out what may differ in one model, from its own change and from the differences of what it reads."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlglot.errors import SqlglotError

from airflow_dbt_audit.change_audit.affected_nodes import Inclusion
from airflow_dbt_audit.change_audit.causes import marks
from airflow_dbt_audit.change_audit.causes.differences import (
    HINTS,
    NO_STARTS,
    ModelDifferences,
    Start,
    StartKind,
    Starts,
)
from airflow_dbt_audit.change_audit.causes.model_sql import ModelSql
from airflow_dbt_audit.change_audit.compiled_sql import adds_by_other_sql
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.definitions import Definition
from airflow_dbt_audit.sql_analysis.column_origins import QueryOrigins, query_origins
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError
from airflow_dbt_audit.sql_analysis.rows import Origins

_DATA_KINDS = (StartKind.DATA, *HINTS)
_MARKED = {marks.CHANGED: StartKind.CODE, marks.TIES: StartKind.TIES, marks.VOLATILE: StartKind.VOLATILE}
_BEYOND_US = (NotUnderstoodError, SqlglotError, RecursionError)


class _OwnChange(NamedTuple):
    #: These may reach any row and column.
    anywhere: Starts
    #: This is true if the two sides' SQL must be compared, to tell what the rest of the change reaches.
    is_in_sql: bool


class Lineage:
    """This follows differences through one model at a time. SQL is parsed only for the models that are asked about."""

    def __init__(self, diff: ManifestDiff, affected: Mapping[str, Inclusion]) -> None:
        self._diff, self._affected = diff, affected
        self._sql = ModelSql(diff, affected)

    def possible(self, unique_id: str, parents: Mapping[str, ModelDifferences]) -> ModelDifferences:
        """Return all that may differ in a node, if its parents differ so. Its own nondeterminism is among that."""
        old, new = self._diff.old.get(unique_id), self._diff.new[unique_id]
        own = self._own_change(old, new)
        with suppress(*_BEYOND_US):
            return self._through_sql(old, new, own, parents)
        changed = {Start(StartKind.CODE, unique_id)} if own.is_in_sql else set()
        return ModelDifferences(
            rows=own.anywhere.union(changed, *(_untraced(new, each.starts) for each in parents.values()))
        )

    def _own_change(self, old: Definition | None, new: Definition) -> _OwnChange:
        """A new model is no start: the difference starts in the model that was changed to read it."""
        kinds = {StartKind.UNSEEN_CHANGE} if self._affected[new.unique_id].is_reached_indirectly else set()
        changes: list[str] = []
        if old:
            changes, doubts = self._diff.reasons(old, new, but_for_comments=True)
            around = self._diff.reasons_around_sql(old, new)
            # A seed has no other input than its file.
            if around.changes or (new.kind == "seed" and doubts) or (changes and adds_by_other_sql(old, new)):
                kinds.add(StartKind.CODE)
            elif doubts or around.doubts:
                kinds.add(StartKind.UNSEEN_CHANGE)
        if new.kind == "snapshot" or new.config.get("materialized") == "incremental":
            kinds.add(StartKind.HISTORY)
        if new.body.reads_clock:
            kinds.add(StartKind.VOLATILE)
        return _OwnChange(frozenset(Start(kind, new.unique_id) for kind in kinds), bool(changes))

    def _through_sql(
        self, old: Definition | None, new: Definition, own: _OwnChange, parents: Mapping[str, ModelDifferences]
    ) -> ModelDifferences:
        tree, deferred = self._sql.parse(new)
        anywhere = set(own.anywhere)
        read = {self._sql.relation(key): each for key, each in parents.items() if key not in deferred}
        has_moved_columns = any(each.has_moved_columns for each in read.values())
        if has_moved_columns and marks.reads_tables_by_position(tree):
            anywhere.add(Start(StartKind.UNTRACED, new.unique_id))
        if old and own.is_in_sql:
            is_confined = False
            with suppress(*_BEYOND_US):
                old_tree = self._sql.parse(old).tree
                has_moved_columns |= marks.moves_columns(old_tree, tree)
                is_confined = marks.mark_changes(old_tree, tree, self._sql.is_same)
            anywhere.update(() if is_confined else [Start(StartKind.CODE, new.unique_id)])
        marks.count_expansions_as_filters(tree)
        marks.mark_nondeterminism(tree)
        tables = [KnownTable(key, list(each.columns), partial=not each.is_complete) for key, each in read.items()]
        found = query_origins(self._sql.text(tree), self._sql.dialect, [marks.MARKS, *tables])
        for relation, each in read.items():
            # A hook or a materialization of the project's own may move values from any column to any other.
            is_traced = relation in found.tables and not (new.hooks or new.building.templates)
            anywhere |= each.rows | _untraced(new, each.unnamed) if is_traced else _untraced(new, each.starts)
        return replace(_follow(new, found, read, frozenset(anywhere)), has_moved_columns=has_moved_columns)


def _follow(
    node: Definition, found: QueryOrigins, read: Mapping[Relation, ModelDifferences], anywhere: Starts
) -> ModelDifferences:
    def starts(origins: Origins) -> Starts:
        reached: set[Start] = set()
        for relation, column, is_sure in origins:
            if relation == marks.MARKS.relation:
                reached.add(Start(_MARKED[column], node.unique_id))
            else:
                upstream = read[relation].columns[column]
                reached |= upstream if is_sure else _untraced(node, upstream)
        return frozenset(reached)

    columns = {name: starts(origins) for name, origins in found.columns.items()}
    return ModelDifferences(columns, anywhere | starts(found.rows), starts(found.unnamed), found.is_complete)


def _untraced(node: Definition, upstream: Starts) -> Starts:
    """Return what stands for differences that may or may not reach a node. Those of data leave its code blameless."""
    of_data = frozenset(start for start in upstream if start.kind in _DATA_KINDS and not start.is_expected)
    return of_data | ({Start(StartKind.UNTRACED, node.unique_id)} if upstream - of_data else NO_STARTS)
