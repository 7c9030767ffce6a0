"""Find what depends on the models by dbt's manifest."""

from collections.abc import Collection, Iterator, Mapping

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dbt.dependants import Reader, project_readers
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import Node
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.finder import DependantSql, DependencyFinder, Found
from airflow_dbt_audit.usage.dependencies.from_settings import keep_setting
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency

_KINDS = {"model": "descendant", "test": "dependant", "other": "dependant"}
_LACKS_SQL = "the manifest has no SQL for it (for a SQL model, give the manifest of dbt compile or dbt build)"
_COMPUTED = "its Jinja has the name, in a part that the compiled SQL may lack"
_INLINED = "that ephemeral model may read any column"
_UNSEEN = "the log shows none of its reads, and so not which columns it takes"


class ProjectDependencies:
    """This class maps the project's nodes to the known tables."""

    def __init__(self, finder: DependencyFinder, manifest: Manifest) -> None:
        self._finder, self._manifest = finder, manifest
        self._relations = {
            node: finder.find(node.relation, Namespace(node.database))
            for node in manifest.nodes.values()
            if node.relation
        }
        #: These are the tables of all nodes, sources too.
        self.tables = {table for tables in self._relations.values() for table in tables}
        self._readers = list(project_readers(manifest))
        built = [reader for reader in self._readers if reader.owner and reader.name == reader.owner.label]
        #: Each of the project's tables and views is a dependant.
        self.models = {dependant.owner: dependant for dependant in map(self._dependant, built) if dependant.owner}
        self.rebuilt = {table for reader in built if reader.is_rebuilt for table in self._of(reader.owner)}
        #: The manifest has the SQL of these tables.
        self.defined = {table for reader in built if not reader.lacks_sql for table in self._of(reader.owner)}

    def find(self, queried: Collection[Relation], logged: Mapping[Relation, Collection[Relation]]) -> Iterator[Found]:
        """Yield what each of the project's readers needs.

        :param queried: the models that people read, for which the log shows what a dashboard takes.
        :param logged: for each table, those that its builds in the log read, which makes up for missing SQL.
        """
        for reader in self._readers:
            dependant, tables = self._dependant(reader), [each for node in reader.tables for each in self._of(node)]
            for table in tables:
                yield Dependency(TableOrColumn(table), dependant)
                if reader.kind in ("exposure", "public") and table not in queried:
                    yield from self._finder.on_columns(dependant, table, _UNSEEN)
            for texts, doubt in ((reader.names, None), (reader.hints, _COMPUTED)):
                for node, text in texts.items():
                    for table in self._of(node):
                        yield from self._finder.on_named(dependant, table, text, doubt)
            if own_column := self._own_column(dependant.owner, reader.column):
                yield Dependency(own_column, dependant, passed_as=own_column.column)
            in_log = logged.get(dependant.owner, ()) if dependant.owner and reader.kind == "model" else ()
            yield from self._in_sql(reader, dependant, tables, in_log)

    def kept_by_ephemeral_models(self) -> Iterator[Dependency]:
        """An ephemeral model has no table to get a verdict, but may be kept too."""
        manifest = self._manifest
        for node in manifest.of_kind("model"):
            if node.ephemeral and (reason := settings_of(manifest, node).usage.get("keep")):
                parents = reachable([node], lambda each: manifest.parents(each) if each.ephemeral else ())
                for table in (table for parent in parents for table in self._of(parent)):
                    yield Dependency(TableOrColumn(table), keep_setting(reason, node.label))
                    yield from self._finder.on_columns(keep_setting(reason, node.label), table, _INLINED)

    def _in_sql(
        self, reader: Reader, dependant: Dependant, tables: list[Relation], in_log: Collection[Relation]
    ) -> Iterator[Found]:
        if reader.sql:
            namespace = Namespace(reader.owner.database if reader.owner else None)
            spared = self._own_column(dependant.owner, reader.column)
            keeps_rows = reader.kind != "test"
            yield DependantSql(
                dependant, reader.sql, namespace, reader.is_rebuilt, tables, spared, keeps_rows=keeps_rows
            )
        elif not (in_log and all(table in in_log for table in tables)):
            if reader.code:
                yield from self._finder.in_code(dependant, reader.code, tables)
            for table in tables if reader.lacks_sql else ():
                yield from self._finder.on_columns(dependant, table, _LACKS_SQL)

    def _own_column(self, table: Relation | None, name: str | None) -> TableOrColumn | None:
        stored = table and name and find_name(name, self._finder.columns(table))
        return TableOrColumn(table, stored) if table and stored else None

    def _dependant(self, reader: Reader) -> Dependant:
        owner = next(iter(self._of(reader.owner)), None)
        name = reader.name
        if reader.kind == "model" and reader.owner:
            # People know a model by its dbt name, and find it in the result under its relation.
            name = self._finder.label(owner) if owner else reader.owner.label
            name += "" if reader.owner.name.lower() in name.lower() else f" (model {reader.owner.label})"
        return Dependant(_KINDS.get(reader.kind, reader.kind), name, owner)

    def _of(self, node: Node | None) -> tuple[Relation, ...]:
        return self._relations.get(node, ()) if node else ()
