"""Gather what depends on the models from the manifest, the catalog and dbt's statements in the log."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder
from airflow_dbt_audit.usage.dependencies.from_catalog import from_link, from_views
from airflow_dbt_audit.usage.dependencies.from_manifest import ProjectDependencies
from airflow_dbt_audit.usage.dependencies.from_settings import from_settings
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency
from airflow_dbt_audit.usage.dependencies.logged_builds import LoggedBuilds
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.warehouse.dialect.dependencies import LinkKind


class DependencySearch:
    """A search is made before the log is read, so that ``logged`` can take dbt's statements as they pass."""

    def __init__(self, catalog: ModelCatalog, manifest: Manifest | None, arguments: UsageArguments) -> None:
        self._catalog, self.finder = catalog, DependencyFinder(catalog)
        self._project = manifest and ProjectDependencies(self.finder, manifest)
        self._in_manifest = self._project.defined if self._project else set()
        #: The manifest has a node for each of these tables.
        self.in_project = self._project.tables if self._project else set()
        self.logged = LoggedBuilds(self.finder, catalog, arguments, self._in_manifest)

    def find(self, queried: Collection[Relation], undecided: Collection[TableOrColumn]) -> list[Dependency]:
        """Read the catalog, and parse what bears on an item that is not used. People read the ``queried``."""
        finder, project, catalog = self.finder, self._project, self._catalog
        models = {model.relation: Dependant("descendant", model.label, model.relation) for model in catalog.models}
        models |= project.models if project else {}
        builds, links = list(self.logged.builds(models)), catalog.links() if undecided else []
        built_from: dict[Relation, set[Relation]] = defaultdict(set)
        for build in builds:
            if build.dependant.owner and not build.is_cut:
                built_from[build.dependant.owner] |= finder.mentioned_in(build.sql)
        filled = {link.owner for link in links if link.kind == LinkKind.QUERY and link.text and link.owner}
        defined = self._in_manifest | built_from.keys() | filled
        with_sql = defined | {view.relation for view in catalog.views}
        found = [
            *self.logged.in_tests_and_hooks(),
            *(each for build in builds for each in self.logged.in_build(build)),
            *(project.find(queried, built_from) if project else ()),
            *(project.kept_by_ephemeral_models() if project else ()),
            *from_views(catalog, models, project.rebuilt if project else ()),
            *(each for link in links for each in from_link(finder, link, with_sql)),
        ]
        return [*finder.resolve(found, undecided, defined), *chain(*map(from_settings, catalog.models))]
