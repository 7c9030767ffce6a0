"""Gather what depends on the models from the manifest, the catalog and dbt's statements in the log."""

from collections.abc import Sequence

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.usage.attribution.read_counts import Ledger
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder
from airflow_dbt_audit.usage.dependencies.from_catalog import add_links, add_views
from airflow_dbt_audit.usage.dependencies.from_manifest import ProjectDependencies
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependencies, Item, Stays
from airflow_dbt_audit.usage.dependencies.logged_builds import LoggedBuilds
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.usage.model_selection import Model
from airflow_dbt_audit.usage.verdicts.rules import Judge
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class DependencySearch:
    """Is made before the log is read, and parses only what bears on a model or column that is not used."""

    def __init__(
        self,
        dialect: Dialect,
        models: Sequence[Model],
        surroundings: Surroundings,
        manifest: Manifest | None,
        options: UsageArguments,
    ) -> None:
        self._models, self._surroundings, self._count_star = models, surroundings, options.count_star
        self._model_of = {table: model.relation for model in models for table in model.stored}
        self._finder = DependencyFinder(dialect, surroundings, self._model_of)
        self._project = manifest and ProjectDependencies(self._finder, surroundings, manifest)
        self._undecided: list[Item] = []
        #: To be given dbt's statements while the log is read.
        self.builds = LoggedBuilds(self._finder, surroundings, options)

    def narrow(self, judge: Judge) -> None:
        """Call once the window has been read."""
        self._undecided = [item for model in self._models for item in judge.undecided(model)]
        self._finder.look_for(self._undecided)

    def finish(self, ledger: Ledger, judge: Judge) -> Dependencies:
        """Read the catalog, parse what matters, and work out what has to stay."""
        finder, project = self._finder, self._project
        models = {model.relation: Dependant("descendant", model.label, model.relation) for model in self._models}
        models |= project.models if project else {}
        self.builds.add(models)
        if project:
            project.add({table for table, evidence in ledger.models.items() if evidence.by_day}, self.builds.sources)
        add_views(finder, self._surroundings, models, project.rebuilt if project else ())
        if self._undecided:
            add_links(finder, self._surroundings, self._surroundings.links())
        stays = {Item(self._model(table), column): Stays.YES for table, column in ledger.columns_read}
        for model in self._models:
            stays |= judge.stays(model)
        return Dependencies(finder.finish(), stays, self._count_star)

    def _model(self, table: Relation) -> Relation:
        return self._model_of.get(table, table)
