"""What depends on the models by dbt's manifest."""

from collections.abc import Collection, Mapping

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dbt.dependants import Reader, project_readers
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder, Query
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Item
from airflow_dbt_audit.usage.model_catalog import Surroundings

_KINDS = {"model": "descendant", "test": "dependant", "other": "dependant"}
_LACKS_SQL = "the manifest has no SQL for it (for a SQL model, give the manifest of dbt compile or dbt build)"
_COMPUTED = "its Jinja has the name, in a part that the compiled SQL may lack"
_UNSEEN = "the log shows none of its reads, and so not which columns it takes"


class ProjectDependencies:
    """Maps the project's nodes to the known tables, and hands their readers to the finder."""

    def __init__(self, finder: DependencyFinder, surroundings: Surroundings, manifest: Manifest) -> None:
        self._finder, self._label = finder, surroundings.label
        self._relations = {
            node: finder.find(node.relation, Namespace(node.database))
            for node in manifest.nodes.values()
            if node.relation
        }
        self._readers = list(project_readers(manifest))
        built = [reader for reader in self._readers if reader.owner and reader.name == reader.owner.label]
        #: The project's tables and views, as dependants.
        self.models = {dependant.owner: dependant for dependant in map(self._dependant, built) if dependant.owner}
        self.rebuilt = {table for reader in built if reader.is_rebuilt for table in self._of(reader.owner)}
        finder.defined.update(table for reader in built if not reader.lacks_sql for table in self._of(reader.owner))

    def add(self, queried: Collection[Relation], logged: Mapping[Relation | None, Collection[Relation]]) -> None:
        """Hand over every reader.

        :param queried: the models that people read, for which the log shows what a dashboard takes.
        :param logged: for each table, those that its builds in the log read, which makes up for missing SQL.
        """
        for reader in self._readers:
            dependant, tables = self._dependant(reader), [each for node in reader.tables for each in self._of(node)]
            for table in tables:
                self._finder.add(dependant, Item(table))
                if reader.kind in ("exposure", "public") and table not in queried:
                    self._finder.add_columns(dependant, table, _UNSEEN)
            for texts, doubt in ((reader.names, None), (reader.hints, _COMPUTED)):
                for node, text in texts.items():
                    for table in self._of(node):
                        self._finder.add_named(dependant, table, text, doubt)
            if own_column := self._own_column(dependant.owner, reader.column):
                self._finder.add_own_test(dependant, own_column)
            in_log = logged.get(dependant.owner, ()) if dependant.owner and reader.kind == "model" else ()
            self._add_sql(reader, dependant, tables, in_log)

    def _add_sql(
        self, reader: Reader, dependant: Dependant, tables: list[Relation], in_log: Collection[Relation]
    ) -> None:
        if reader.sql:
            namespace = Namespace(reader.owner.database if reader.owner else None)
            spared = self._own_column(dependant.owner, reader.column)
            query = Query(dependant, reader.sql, namespace, reader.is_rebuilt, tables, spared)
            self._finder.add_query(query._replace(keeps_rows=reader.kind != "test"))
        elif not (in_log and all(table in in_log for table in tables)):
            if reader.code:
                self._finder.add_code(dependant, reader.code, tables)
            for table in tables if reader.lacks_sql else ():
                self._finder.add_columns(dependant, table, _LACKS_SQL)

    def _own_column(self, table: Relation | None, name: str | None) -> Item | None:
        stored = table and name and find_name(name, self._finder.known.tables[table].columns)
        return Item(table, stored) if table and stored else None

    def _dependant(self, reader: Reader) -> Dependant:
        owner = next(iter(self._of(reader.owner)), None)
        name = reader.name
        if reader.kind == "model" and reader.owner:
            # People know a model by its dbt name, and find it in the result under its relation.
            name = self._label(owner) if owner else reader.owner.label
            name += "" if reader.owner.name.lower() in name.lower() else f" (model {reader.owner.label})"
        return Dependant(_KINDS.get(reader.kind, reader.kind), name, owner)

    def _of(self, node: Node | None) -> tuple[Relation, ...]:
        return self._relations.get(node, ()) if node else ()
