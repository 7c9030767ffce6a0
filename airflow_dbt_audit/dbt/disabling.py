"""Write the lines of dbt_project.yml that disable some nodes.

https://docs.getdbt.com/reference/resource-configs/enabled
"""

from collections.abc import Collection, Sequence
from typing import Any

import yaml

from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.wording import listing, one_line
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS, Node

_HOW = "Merge these into the sections that dbt_project.yml already has. dbt drops no table for you."


def disabling_lines(manifest: Manifest, nodes: Collection[Node], caution: Sequence[str]) -> str:
    """Disable the nodes, with the ephemeral models that dbt cannot parse without them. dbt disables their tests."""
    going = reachable(nodes, lambda node: [child for child in manifest.children(node) if child.ephemeral])
    paths = {node: (f"{node.kind}s", *manifest.entry(node)["fqn"]) for node in manifest.of_kind(*BUILT_KINDS)}
    disabled = {paths[node] for node in going}
    tree: dict[str, Any] = {}
    for node, path in paths.items():
        # A folder may have a model's name, and dbt then applies that model's lines to all in the folder too.
        if any(path[:length] in disabled for length in range(1, len(path) + 1)):
            branch = tree
            for name in path:
                branch = branch.setdefault(name, {})
            branch["+enabled"] = node not in going
    own = sorted(node.label for node in going if "enabled" in node.config)
    note = f"A model's own file or YAML wins, so remove any enabled there: {listing(own, len(own))}."
    comments = [*caution, _HOW, *([note] if own else [])]
    return "".join(f"# {one_line(comment)}\n" for comment in comments) + yaml.safe_dump(tree, allow_unicode=True)
