"""Find other targets' copies of a model, since to retire the model stops their builds too."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables
from airflow_dbt_audit.usage.dependencies.logged_targets import TargetBuild


class Copies(NamedTuple):
    """The log and the catalog show this much of where a model is built."""

    #: These dbt targets built the table that was checked.
    targets: frozenset[str]
    #: These are the model's other tables, and those of them that people's queries read or might.
    others: frozenset[Relation]
    queried: frozenset[Relation]


def copies_of(
    relation: Relation,
    builds: Iterable[TargetBuild],
    known: KnownTables,
    in_project: Collection[Relation],
    queried: Collection[Relation],
) -> Copies:
    """A copy has the table's name, and either dbt built it for the same node or it has the same columns.

    :param builds: the node's builds in the log.
    :param in_project: the tables of the manifest's nodes, each of which is something else than a copy.
    """
    # A hook runs under its model's name, but writes to another table.
    own = [build for build in builds if build.table.name.lower() == relation.name.lower()]
    namesakes = [each for each in known.by_name[relation.name.lower()] if each not in in_project]
    alike = [each for each in namesakes if _columns(known, each) == _columns(known, relation)]
    others = frozenset([*alike, *(build.table for build in own)]) - {relation}
    targets = frozenset(build.target for build in own if build.target and build.table == relation)
    return Copies(targets, others, frozenset(each for each in others if each in queried))


def _columns(known: KnownTables, relation: Relation) -> set[str]:
    return set(map(str.lower, known.tables[relation].columns)) if relation in known.tables else set()
