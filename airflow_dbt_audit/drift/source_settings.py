"""Tell what a dbt project's ``meta.audit`` says of each profiled table."""

from collections.abc import Iterable
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.settings import NodeSettings, settings_of
from airflow_dbt_audit.dbt.settings_masks import covered_columns
from airflow_dbt_audit.drift.project_tables import ProjectTables
from airflow_dbt_audit.profiles.table_profile import TableProfile
from airflow_dbt_audit.safe_select.columns import unquoted
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class SourceSettings:
    """These are a project's settings by table. Without a manifest, no table has any."""

    def __init__(self, manifest: Manifest | None, dialect: Dialect) -> None:
        self.manifest = manifest
        self._project = manifest and ProjectTables(manifest, dialect)

    def _of(self, relation: Relation) -> list[NodeSettings]:
        """Several sources may name one table."""
        project = self._project
        return [settings_of(project.manifest, node) for node in project.nodes_at(relation)] if project else []

    def is_disabled(self, relation: Relation) -> bool:
        return bool(found := self._of(relation)) and not any(settings.enabled for settings in found)

    def options(self, relation: Relation) -> dict[str, Any]:
        """Return the options under ``drift`` that were written for the table."""
        return {name: value for settings in self._of(relation) for name, value in settings.drift.items()}

    def masked(self, table: TableProfile, given: Iterable[str] | None = None) -> set[str]:
        """Return the masked columns. A mask from an earlier snapshot stays, unless the project knows the table."""
        found, contents = self._of(table.relation), table.contents
        names = [name for each in found for name in (*each.masks, *each.drift.get("mask_columns", ()))]
        wanted = {unquoted(name).lower() for name in (*names, *(given or ()))}
        stored = (*contents.value_sets, *contents.samples, *contents.keys) if contents else ()
        columns = {*stored, *(column.name for column in table.columns)}
        kept = contents.masked if contents and not found and given is None else ()
        return {name for name in columns if name.lower() in wanted}.union(kept, covered_columns(names, columns))

    def masking(self, table: TableProfile, given: Iterable[str] | None = None) -> TableProfile:
        """Take the values of masked columns out of a profile, which may be older than the mask."""
        return table._replace(contents=table.contents.masking(self.masked(table, given))) if table.contents else table
