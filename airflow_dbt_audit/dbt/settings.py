"""Read the settings that a dbt project keeps under ``meta.audit``."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.settings_keys import COLUMN, NODE, SettingsSection, written_audits
from airflow_dbt_audit.dbt.settings_masks import masks_of
from airflow_dbt_audit.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ColumnSettings:
    """These are the settings of one column."""

    mask: bool = False
    usage: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class NodeSettings:
    """These are the settings of one node. Each dictionary has only the keys that were written.

    They may be inherited from a folder, so they may name columns that the table lacks.
    """

    enabled: bool = True
    compare: Mapping[str, Any] = field(default_factory=dict)
    compare_to: str | None = None
    drift: Mapping[str, Any] = field(default_factory=dict)
    usage: Mapping[str, Any] = field(default_factory=dict)
    #: These are the columns that have settings, by their names in the project's YAML.
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)
    #: These are all masked columns, wherever the mask was written.
    masks: tuple[str, ...] = ()


def settings_of(manifest: Manifest, node: Node) -> NodeSettings:
    """Return a node's settings. A mistake in them is an error for this node alone."""
    entry, where = manifest.entry(node), f"the {node.kind} {node.label}"
    columns = {
        name: ColumnSettings(**_read(COLUMN, column, f"the column {name} of {where}", entry))
        for name, column in (entry.get("columns") or {}).items()
        if written_audits(column)
    }
    own = _read(NODE, entry, where, entry)
    if "expect" in own:
        own["compare"] = {"expect": own.pop("expect"), **own.get("compare", {})}
    return NodeSettings(**own, columns=columns, masks=masks_of(manifest, node))


def _read(section: SettingsSection, holder: Entry, where: str, entry: Entry) -> dict[str, Any]:
    """As in dbt, the nearest ``audit`` replaces the others whole."""
    try:
        return section.read(next(reversed(written_audits(holder)), None), "meta.audit")
    except InputError as error:
        file = str(entry.get("patch_path") or entry.get("original_file_path")).rpartition("://")[2]
        raise InputError(f"The settings of {where} are wrong. {error} Look in {file} and dbt_project.yml.") from None
