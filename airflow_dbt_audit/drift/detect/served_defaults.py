"""Find the models that get a default in place of a column, and the value that each one gets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from airflow_dbt_audit.arguments.safe_select import DEFAULTS
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.safe_reads import SafeRead, defaulting_reads
from airflow_dbt_audit.drift.detect.changes import Change, Grader, Place
from airflow_dbt_audit.drift.detect.column_pairs import same_columns
from airflow_dbt_audit.drift.detect.profile_pairs import Pair
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, category, unadopted
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.safe_select.columns import KnownColumns
from airflow_dbt_audit.safe_select.defaults import castable_type, typed_default
from airflow_dbt_audit.sql_analysis.column_graph import is_about, table_of

_UNKNOWN = "a default that only a compiled manifest tells"


class LostColumn(NamedTuple):
    relation: Relation
    name: str
    data_type: str


#: For each column, the value that each model gets in its place, as a SQL constant or in words.
Served = Mapping[LostColumn, Mapping[Node, str]]


def served_defaults(store: ProfileStore, pairs: Sequence[Pair], manifest: Manifest) -> Served:
    """What the manifest's safe selects make of the columns that are missing or retired."""
    served: dict[LostColumn, dict[Node, str]] = defaultdict(dict)
    if not (lacking := [pair for pair in pairs if _lacks_columns(pair)]):
        return served
    profiled = cache(lambda: set().union(*store.tables().values()))

    def read_by(call: SafeRead) -> list[Pair]:
        named = table_of(call, manifest, store.dialect)
        namesakes = [pair for pair in lacking if is_about(named, unadopted(pair.current.relation.name))]
        exact = [pair for pair in namesakes if is_about(named, pair.current.relation)]
        # A manifest from another dbt target has the same models, but puts their sources where no profile is.
        is_elsewhere = namesakes and not exact and not any(is_about(named, other) for other in profiled())
        return namesakes if is_elsewhere else exact

    models = manifest.of_kind("model", "snapshot")
    for node, call in ((model, call) for model in models for call in defaulting_reads(model, manifest)):
        for pair in read_by(call):
            for column, value in _values(store, pair, call):
                served[LostColumn(pair.current.relation, column.name, column.data_type)].setdefault(node, value)
    return dict(sorted(served.items()))


def retired_columns(store: ProfileStore, pairs: Sequence[Pair]) -> tuple[str, ...]:
    """The columns that were accepted as missing, and for which any safe select that lists them gives a default."""
    labels = []
    for base, current in pairs:
        if base and not current.missing and any(column.retired for column in base.columns):
            known = KnownColumns("", base.columns, current.columns, store.dialect)
            known.rename({}, ())
            gone = {column.name: column for column in known.gone() if column.retired}
            table = store.label(current.relation)
            labels += [f"{table}.{name}" for name, column in gone.items() if column.parent not in gone]
    return tuple(sorted(labels))


def as_change(store: ProfileStore, grader: Grader, column: LostColumn, values: Mapping[Node, str]) -> Change:
    """The finding. Its identity leaves out the models and values, so that editing a model is no news."""
    models = defaultdict(list)
    for node, value in values.items():
        models[value].append(node.label)
    told = "; ".join(f"{value} in {listing(sorted(labels), 3)}" for value, labels in sorted(models.items()))
    return Change(
        table=store.label(column.relation),
        column=column.name,
        change="default_served",
        severity=grader.severities["default_served"],
        before=column.data_type,
        after=None,
        renamed_to=None,
        detail=f"{store.label(column.relation)}.{column.name} is replaced by {told}",
        relation=Place.of(column.relation),
    )


def _lacks_columns(pair: Pair) -> bool:
    base, current = pair
    return bool(base and not current.missing and len(same_columns(base.columns, current.columns)) < len(base.columns))


def _values(store: ProfileStore, pair: Pair, call: SafeRead) -> list[tuple[ProfiledColumn, str]]:
    """Nothing for a call that the macros refuse, since its model fails and gets no value at all."""
    known = KnownColumns("", pair.base.columns if pair.base else (), pair.current.columns, store.dialect)
    try:
        known.rename(call.renames, call.columns or ())
        return (
            []
            if any(known[typed].current is None for typed in filter(known.has, call.required))
            else list(_defaulted(known, call))
        )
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
