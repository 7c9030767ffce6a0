"""Bring up to date what a release that kept no details has stored, without an alert for the difference."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.drift.detect.column_pairs import same_columns
from airflow_dbt_audit.profiles.column_details import details_of, spelt_like
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile


def bases_with_details(
    store: ProfileStore, base_profile: str, current: Iterable[TableProfile], homes: Mapping[Relation, Relation]
) -> list[TableProfile]:
    """The bases that lack details, with those of tonight's snapshot, so that a change in them shows from now on.

    :param current: tables that the base has, and whose snapshot differs from the last one.
    """
    tonight = {table.relation: table for table in current}
    old_names = {new: old for old, new in homes.items()}
    bases = store.read([base_profile], [old_names.get(relation, relation) for relation in tonight])[base_profile]
    completed = []
    for relation, base in bases.items():
        table = tonight[homes.get(relation, relation)]
        if (columns := tuple(_with_details(base, table))) != base.columns:
            completed.append(base._replace(relation=table.relation, columns=columns))
    return completed


def _with_details(base: TableProfile, current: TableProfile) -> Iterator[ProfiledColumn]:
    kept, parents = same_columns(base.columns, current.columns), {column.parent for column in base.columns}
    for old in base.columns:
        new = kept.get(old)
        if new is None or old.details is not None or old.legacy or old.retired:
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


class OldParts:
    """Tells which stored tables are partitions or shards that an earlier release profiled one by one.

    :param live: all that the names match in the catalog, partitions included.
    """

    def __init__(self, store: ProfileStore, live: Mapping[Relation, Table]) -> None:
        self._store, self._live = store, live
        self._roots = {relation: table for relation, table in live.items() if table.partitioned}
        self._partitions = {relation: table.partition_of for relation, table in live.items() if table.partition_of}
        self._sharded = {sharded_name(each) or each for each in live} if store.catalog.rules.has_shards else set()

    def among(self, stored: Collection[Relation]) -> set[Relation]:
        """Those of the stored tables. Nothing is read unless one of them could be."""
        suspects = {each: self._namesakes(each) for each in stored if self._roots and each not in self._live}
        certain = {each for each in stored if self._partitions.get(each) in self._roots or self._is_shard(each)}
        roots = {root for namesakes in suspects.values() for root in namesakes}
        shapes, old = self._read({*certain, *roots, *(each for each in suspects if suspects[each])})
        for root in roots:
            shapes.setdefault(root, set()).add(frozenset(column.name for column in self._roots[root].columns))
        # The catalog has no trace of a dropped partition, so its name and its columns have to tell.
        dropped = {each for each in suspects if any(shapes.get(each, set()) & shapes[root] for root in suspects[each])}
        return (certain | dropped) & old

    def _is_shard(self, relation: Relation) -> bool:
        return bool(self._sharded) and relation not in self._live and sharded_name(relation) in self._sharded

    def _namesakes(self, relation: Relation) -> set[Relation]:
        """The partitioned tables whose partitions go by such a name."""
        pattern = _without_numbers(relation.name)
        like_sibling = {root for each, root in self._partitions.items() if _without_numbers(each.name) == pattern}
        like_root = {root for root in self._roots if re.fullmatch(rf"{re.escape(root.name)}_\D?\d.*", relation.name)}
        return (like_sibling & self._roots.keys()) | like_root

    def _read(self, relations: set[Relation]) -> tuple[dict[Relation, set[frozenset[str]]], set[Relation]]:
        """The sets of column names that each has in any profile, and those tables that no profile has details of."""
        shapes: dict[Relation, set[frozenset[str]]] = {}
        recent = set()
        for profile in self._store.read((), relations).values():
            for relation, table in profile.items():
                names = frozenset(column.name for column in table.columns if not (column.parent or column.retired))
                shapes.setdefault(relation, set()).add(names)
                if any(column.details is not None for column in table.columns):
                    recent.add(relation)
        return shapes, relations - recent


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", name)
