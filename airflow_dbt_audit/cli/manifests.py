"""Fill in the manifests, and the sides of one model, from the dbt project that a command runs in."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from airflow_dbt_audit.cli.commands import Command
from airflow_dbt_audit.cli.connections import Connections
from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.core.references import Reference, parse_reference
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.dbt.target_manifest import manifest_for
from airflow_dbt_audit.dbt.target_names import NodeNamer
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks.dbt_targets import names_for
from airflow_dbt_audit.jobs import with_paths

log = logging.getLogger(__name__)


def from_state(state: str, given: Mapping[str, Any], connections: Connections) -> dict[str, Any]:
    """Return the argument that ``--state`` stands for. dbt looks for a relative folder in the project's."""
    if "a_manifest" in given:
        raise InputError("Give --state or --a-manifest, not both.")
    folder = text("--state", state).strip()
    path = folder if folder.endswith(".json") else f"{folder.rstrip('/')}/manifest.json"
    project = connections.project_dir or DbtProject.find_folder()
    return {"a_manifest": str(inside) if project and (inside := Path(project, path)).is_file() else path}


def from_model(model: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sides that a model's name stands for. ``orders.v2`` is a version, as in dbt's selectors."""
    if sides := [name for name in given if re.fullmatch(r"[ab]_(relation|query|file)", name)]:
        raise InputError(f"A model's name stands for both sides, so leave it or --{sides[0].replace('_', '-')} out.")
    versioned = re.split(r"\.v(?=\d)", Path(text("The model", model).strip()).name.removesuffix(".sql"), maxsplit=1)
    package, _, name = versioned[0].rpartition(".")
    reference = str(parse_reference(model) or Reference("ref", package or None, name, *versioned[1:]))
    return {"a_relation": reference, "b_relation": reference}


class ProjectManifests:
    """This gives each job the project's manifest, with the names of the target that the job is to read."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def for_command(self, command: Command, given: Mapping[str, Any], *, names_model: bool) -> dict[str, Any]:
        """Return the manifests that were not given."""
        fields, connections = command.job.fields, self._connections
        if "b_manifest" in fields and fields["b_manifest"].is_required():
            if "a_manifest" not in given:
                raise InputError("Give --state: the folder with the manifest.json of production.")
            # Only the manifest that dbt wrote for the build can show what was built.
            return {} if "b_manifest" in given else {"b_manifest": str(connections.project.manifest_path)}
        if "manifest" in given and names_model and connections.b_target:
            # One manifest names one table, so it is fitted to each target like the project's own.
            self._manifest = load_manifest(with_paths(given, connections.url_path)["manifest"])
        elif "manifest" not in fields or "manifest" in given or not (connections.uses_project or names_model):
            return {}
        references = {side: parse_reference(given.get(f"{side}_relation", "")) for side in "ab"}
        if not connections.project.manifest_path.exists() and not any(references.values()):
            log.info("There is no %s, so nothing is known of the models.", connections.project.manifest_path)
            return {}
        if "a_manifest" not in fields:
            return {"manifest": self._of(connections.a, None)}
        return {
            f"{side}_manifest": self._of(target, [reference] if (reference := references[side]) else [])
            for side, target in (("a", connections.a), ("b", connections.b))
            if f"{side}_manifest" not in given
        }

    def _of(self, target: Target | None, needed: list[Reference] | None) -> Manifest:
        """Where no target is named, the manifest is taken as dbt last wrote it."""
        if target is None or not (self._connections.project.target_name or self._connections.b_target):
            return self._manifest
        unique_ids = None if needed is None else [self._manifest.resolve(each).unique_id for each in needed]
        manifest = manifest_for(self._manifest, target.name, self._namers, unique_ids)
        if manifest is not self._manifest and needed is None:
            log.info(
                "%s is of another target. `dbt compile --target %s` gives column lineage.", manifest.origin, target.name
            )
        return manifest

    @cached_property
    def _manifest(self) -> Manifest:
        return load_manifest(self._connections.project.manifest_path)

    @cached_property
    def _namers(self) -> dict[str, NodeNamer]:
        project, namers = self._connections.project, {}
        for name, target in project.profile.targets.items():
            # Another target may need a variable or a driver that is not here.
            with suppress(*() if target in (self._connections.a, self._connections.b) else (InputError,)):
                namers[name] = NodeNamer(self._manifest, project.content.get("vars") or {}, names_for(target))
        return namers
