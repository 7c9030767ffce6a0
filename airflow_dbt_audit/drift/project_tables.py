"""Match profiled tables with the nodes and the safe selects of a dbt project."""

from collections import defaultdict
from contextlib import suppress

from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node, relation_of
from airflow_dbt_audit.dbt.safe_reads import SafeRead
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class ProjectTables:
    """These are a manifest's tables, under the names that the warehouse stores."""

    def __init__(self, manifest: Manifest, dialect: Dialect) -> None:
        self.manifest, self.dialect = manifest, dialect
        self.relations: dict[Node, Relation] = {}
        self._by_name: dict[str, list[Node]] = defaultdict(list)
        for node in manifest.nodes.values():
            # What has no name that the warehouse could store is no table of any profile.
            with suppress(InputError):
                parts = map(dialect.names.stored, dialect.names.split(node.relation or ""))
                self.relations[node] = Relation(*[node.database or "", node.schema or "", *parts][-3:])
                self._by_name[str(node.table).lower()].append(node)

    def nodes_at(self, relation: Relation) -> list[Node]:
        """Return the sources and models whose table this is. Its database and schema may be empty."""
        found = [node for node in self._by_name.get(relation.name.lower(), ()) if _fits(relation, self.relations[node])]
        return [node for node in found if self.relations[node][1:] == relation[1:]] or found

    def table_of(self, call: SafeRead) -> Relation | None:
        """Return as much of a table's name as a safe select gives."""
        try:
            parts = [part.text for part in self.dialect.names.split(relation_of(call.table_name, self.manifest))]
        except InputError:
            return None
        return Relation(*["", "", *parts][-3:])


def is_about(named: Relation | None, relation: Relation) -> bool:
    """Tell whether a safe select of that name reads the table."""
    if named is None:
        return False
    if relation.name.endswith("*"):
        named = sharded_name(named) or named
    return _fits(named, relation) if relation.schema else _fits(relation, named)


def _fits(partial: Relation, whole: Relation) -> bool:
    return all(part.lower() in ("", other.lower()) for part, other in zip(partial, whole, strict=True))
