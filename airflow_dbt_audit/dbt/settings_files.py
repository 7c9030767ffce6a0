"""Read, from a project's own YAML files, each ``meta`` that dbt has replaced on its way into the manifest."""

from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.settings_keys import audits_in
from airflow_dbt_audit.dbt.target_folder import local_folder


class ProjectFiles:
    """These are the YAML files of the project in whose folder a manifest lies."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._contents: dict[Path, Any] = {}

    def audits(self, node: Node) -> list[Any] | None:
        """Return each ``audit`` that the files hold for a node, or None if they cannot tell."""
        if self._root is None or node.package != self._manifest.project:
            return None
        entry = self._manifest.entry(node)
        levels = [_part(self._load(self._root / "dbt_project.yml"), f"{node.kind}s")]
        for name in entry.get("fqn") or ():
            levels.append(_part(levels[-1], name))
        # Only a config() in the node's own file replaces what its properties say.
        if "meta" in node.raw_code and (patch := entry.get("patch_path")):
            listed = _part(self._load(self._root / patch.rpartition("://")[2]), f"{node.kind}s")
            own = [each for each in (listed if isinstance(listed, list) else ()) if _part(each, "name") == node.name]
            levels += [*own, *(_part(each, "config") for each in own)]
        found = [audit for level in levels for key in ("+meta", "meta") for audit in audits_in(_part(level, key))]
        # Only dbt can render Jinja.
        return None if "{{" in str(found) else found

    @cached_property
    def _root(self) -> Path | None:
        folder = local_folder(self._manifest)
        for root in (folder, *folder.parents) if folder else ():
            if (name := _part(self._load(root / "dbt_project.yml"), "name")) and name == self._manifest.project:
                return root
        return None

    def _load(self, path: Path) -> Any:
        if path not in self._contents:
            try:
                self._contents[path] = yaml.safe_load(path.read_bytes())
            except (OSError, yaml.YAMLError):
                self._contents[path] = None
        return self._contents[path]


def _part(content: Any, key: str) -> Any:
    return content.get(key) if isinstance(content, dict) else None
