"""Find the models that get a default in place of a column, and the value that each one gets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from airflow_dbt_audit.arguments.safe_select import DEFAULTS
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.protected_sources import is_protected
from airflow_dbt_audit.dbt.safe_reads import SafeRead, defaulting_reads
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.detect.profile_pairs import ProfilePair
from airflow_dbt_audit.drift.detect.rules import SchemaDifference
from airflow_dbt_audit.drift.impact.trace import graph_models
from airflow_dbt_audit.drift.project_tables import ProjectTables, is_about
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, category
from airflow_dbt_audit.results.schema_changes import SchemaChange
from airflow_dbt_audit.safe_select.columns import KnownColumns
from airflow_dbt_audit.safe_select.defaults import castable_type, typed_default
from airflow_dbt_audit.sql_analysis.column_graph import ColumnGraph, ColumnUse

_UNKNOWN = "a default that only a compiled manifest tells"


class LostColumn(NamedTuple):
    relation: Relation
    name: str
    data_type: str


#: In place of each column, each model gets this value, as a SQL constant or in words.
Served = Mapping[LostColumn, Mapping[Node, str]]


def served_defaults(store: ProfileStore, pairs: Sequence[ProfilePair], manifest: Manifest) -> Served:
    """Tell what the manifest's safe selects make of the columns that are missing or retired."""
    served: dict[LostColumn, dict[Node, str]] = defaultdict(dict)
    if not (lacking := [pair for pair in pairs if pair.gone()]):
        return served
    project = ProjectTables(manifest, store.dialect)
    profiled = cache(lambda: set().union(*store.tables().values()))

    def read_by(call: SafeRead) -> list[ProfilePair]:
        named = project.table_of(call)
        namesakes = [pair for pair in lacking if is_about(named, Relation("", "", pair.current.relation.name))]
        exact = [pair for pair in namesakes if is_about(named, pair.current.relation)]
        # A manifest from another dbt target has the same models, but puts their sources where no profile is.
        is_elsewhere = namesakes and not exact and not any(is_about(named, other) for other in profiled())
        return namesakes if is_elsewhere else exact

    models = manifest.of_kind("model", "snapshot")
    for node, call in ((model, call) for model in models for call in defaulting_reads(model, manifest)):
        for pair in read_by(call):
            for column, value in _values(store, pair, call):
                served[LostColumn(pair.current.relation, column.name, column.data_type)].setdefault(node, value)
    for pair in lacking:
        for node, column in _nulls_of_protected_reads(project, pair):
            served[LostColumn(pair.current.relation, column.name, column.data_type)].setdefault(node, "NULL")
    return dict(sorted(served.items()))


def _nulls_of_protected_reads(project: ProjectTables, pair: ProfilePair) -> Iterator[tuple[Node, ProfiledColumn]]:
    """Yield the models that use a NULL which the project's own ``source`` macro gives them."""
    manifest, sources = project.manifest, project.nodes_at(pair.current.relation)
    readers = {node: each for each in sources for node in manifest.children(each) if is_protected(manifest, node, each)}
    if not (readers and pair.base):
        return
    known = KnownColumns("", pair.base.columns, pair.current.columns, project.dialect)
    gone = {column.name: column for column in known.gone() if not column.parent}
    graph = ColumnGraph(project.dialect, ())
    for model, node in graph_models(project).items():
        lost = [(project.relations[readers[node]], name) for name in gone] if node in readers else []
        for (_, name), use in graph.uses(model, lost).items():
            if name and (_may_use(manifest, node, name) if use.need == "unknown" else use != ColumnUse("unneeded")):
                yield node, gone[name]


def _may_use(manifest: Manifest, node: Node, column: str) -> bool:
    """Without compiled SQL, go by whether the code names the column, or selects nothing but stars."""
    readers = [node, *manifest.descendants(node)] if "*" in node.raw_code else [node]
    is_named = any(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", each.raw_code) for each in readers)
    return is_named or not re.search(r"(?i)\bselect\s++(?!(\w+\.)?\*)", node.raw_code)


def retired_columns(store: ProfileStore, pairs: Sequence[ProfilePair]) -> tuple[str, ...]:
    """Return the columns that were accepted as missing, and so get a default in any safe select that lists them."""
    labels = []
    for base, current in pairs:
        if base and not current.missing and any(column.retired for column in base.columns):
            known = KnownColumns("", base.columns, current.columns, store.dialect)
            gone = {column.name: column for column in known.gone() if column.retired}
            table = store.label(current.relation)
            labels += [f"{table}.{name}" for name, column in gone.items() if column.parent not in gone]
    return tuple(sorted(labels))


def as_changes(store: ProfileStore, grader: Grader, served: Served) -> Iterator[SchemaChange]:
    """Yield the findings. Their identity leaves out the models and values, so that editing a model is no news."""
    for (relation, name, data_type), values in served.items():
        models = defaultdict(list)
        for node, value in values.items():
            models[value].append(node.label)
        note = "; ".join(f"{value} in {listing(sorted(labels), 3)}" for value, labels in sorted(models.items()))
        yield grader.grade(
            store.label(relation), relation, SchemaDifference("default_served", name, data_type, note=note)
        )


def _values(store: ProfileStore, pair: ProfilePair, call: SafeRead) -> list[tuple[ProfiledColumn, str]]:
    """Return nothing for a call that the macros refuse, since its model fails and gets no value at all."""
    base = pair.base.columns if pair.base else ()
    try:
        known = KnownColumns("", base, pair.current.columns, store.dialect, call.renames, call.columns or ())
        lacks_required = any(known[typed].current is None for typed in filter(known.has, call.required))
        return [] if lacks_required else list(_defaulted(known, call))
    except InputError:
        return []


def _defaulted(known: KnownColumns, call: SafeRead) -> Iterator[tuple[ProfiledColumn, str]]:
    if call.columns is None:
        yield from ((column, "a default, if a compiled manifest shows it as used,") for column in known.gone())
        return
    for typed in filter(known.has, call.columns):
        if known[typed].current is None:
            yield known[typed].profiled, _value(known, known[typed].profiled, call)


def _value(known: KnownColumns, column: ProfiledColumn, call: SafeRead) -> str:
    if call.defaults is None or call.column_defaults is None:
        return _UNKNOWN
    column_type = castable_type(column, known.dialect)
    name = f"default_{category(column_type)}"
    own = {known[typed].profiled: value for typed, value in call.column_defaults.items()}
    if (value := own.get(column, {**DEFAULTS, **call.defaults}.get(name))) is ...:
        return _UNKNOWN
    constant = known.dialect.render(typed_default(value, column_type, known.dialect).value)
    # A manifest does not hold the project's vars, so only compiled SQL tells whether one is set.
    is_from_var = column not in own and name in DEFAULTS and name not in call.defaults
    return f"{constant} (or the var {name})" if is_from_var else constant
