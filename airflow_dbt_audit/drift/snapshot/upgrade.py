"""Bring up to date what a release that kept no details has stored, without an alert for the difference."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.profiles.column_details import details_of, spelt_like
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile


def bases_with_details(
    store: ProfileStore, base_profile: str, current: Iterable[TableProfile], moves: Mapping[Relation, Relation]
) -> list[TableProfile]:
    """Give the bases that lack details those of the current tables, so that a change in them shows from now on."""
    tonight = {table.relation: table for table in current}
    old_names = {new: old for old, new in moves.items()}
    bases = store.read([base_profile], [old_names.get(relation, relation) for relation in tonight])[base_profile]
    completed = []
    for relation, base in bases.items():
        table = tonight[moves.get(relation, relation)]
        if (columns := tuple(_with_details(base, table))) != base.columns:
            completed.append(base._replace(relation=table.relation, columns=columns))
    return completed


def _with_details(base: TableProfile, current: TableProfile) -> Iterator[ProfiledColumn]:
    kept, parents = same_columns(base.columns, current.columns), {column.parent for column in base.columns}
    for old in base.columns:
        new = kept.get(old)
        if new is None or old.details is not None or not old.exact_type or old.retired:
            yield old
        elif spelt_like(new, old) != old.data_type and old.name not in parents:
            yield old  # Its type has drifted, and accepting that brings the details.
        else:
            # That a view is broken is drift, whenever it began.
            details = details_of(new)._replace(broken=None).text
            yield old._replace(data_type=new.data_type if details_of(new).listed_as else old.data_type, details=details)
            if old.name not in parents:
                yield from (
                    field for field in current.columns if field.parent and field.name.startswith(f"{new.name}.")
                )


def separately_profiled_parts(
    store: ProfileStore, live: Mapping[Relation, Table], stored: Collection[Relation]
) -> set[Relation]:
    """Return the stored tables that are partitions or shards which an earlier release profiled one by one.

    ``live`` has all that the names match in the catalog. Nothing is read unless a stored table could be such a part.
    """
    roots = {relation: table for relation, table in live.items() if table.partitioned}
    root_of = {relation: table.partition_of for relation, table in live.items() if table.partition_of in roots}
    sharded = {sharded_name(each) or each for each in live} if store.catalog.rules.has_shards else set()
    absent = [relation for relation in stored if relation not in live]
    certain = (root_of.keys() & stored) | {each for each in absent if sharded and sharded_name(each) in sharded}
    # The catalog has no trace of a dropped partition, so its name and its columns have to tell.
    suspects = {each: found for each in absent if roots and (found := _roots_named_like(each, roots, root_of))}
    likely_roots = set().union(*suspects.values())
    column_sets = defaultdict(
        set, {root: {frozenset(each.name for each in roots[root].columns)} for root in likely_roots}
    )
    with_details = set()
    for profile in store.read((), {*certain, *likely_roots, *suspects}).values():
        for relation, table in profile.items():
            column_sets[relation].add(
                frozenset(each.name for each in table.columns if not (each.parent or each.retired))
            )
            if any(column.details is not None for column in table.columns):
                with_details.add(relation)
    dropped = {each for each in suspects if any(column_sets[each] & column_sets[root] for root in suspects[each])}
    return (certain | dropped) - with_details


def _roots_named_like(
    relation: Relation, roots: Collection[Relation], root_of: Mapping[Relation, Relation | None]
) -> set[Relation]:
    """Return the partitioned tables whose partitions go by such a name."""
    pattern = _without_numbers(relation.name)
    like_sibling = {root for each, root in root_of.items() if root and _without_numbers(each.name) == pattern}
    return like_sibling | {root for root in roots if re.fullmatch(rf"{re.escape(root.name)}_\D?\d.*", relation.name)}


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", name)
