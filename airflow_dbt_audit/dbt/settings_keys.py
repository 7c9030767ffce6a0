"""Say which keys ``meta.audit`` has, and check their values. A job's keys are the fields of its arguments' model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow_dbt_audit.arguments.base import PENDING, Arguments, Flag, Names, Text
from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.arguments.drift import DriftArguments, ProfileArguments
from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError


class _UsageSettings(Arguments):
    keep: Text = None
    """It is never a candidate to retire. The text is the reason."""


class _SourceSettings(Arguments):
    value_sets: Names = ()
    """The values of these columns are stored, so that a new one is reported."""


class _NodeKeys(Arguments):
    enabled: Flag = True
    """With false, a job that takes its tables from the manifest leaves this one out. Its masks still hold."""
    compare_to: Text = None
    """DbtAuditTaskGroup compares it with this relation, or ref() or source() call, after each build."""


class _ColumnKeys(Arguments):
    mask: Flag = False
    """The column's values are compared, but never shown."""


@dataclass(frozen=True)
class SettingsSection:
    """A section is one dictionary in ``meta.audit``."""

    description: str
    #: Each key is checked by the model that has it as a field.
    keys: Mapping[str, type[Arguments]]
    sections: Mapping[str, "SettingsSection"] = field(default_factory=dict)

    def read(self, written: Any, path: str) -> dict[str, Any]:
        """Return the keys that were written, with their checked values. A key without a value is left out."""
        given = arguments.mapping(path, written)
        known = [*self.keys, *self.sections]
        if unknown := [key for key in given if key not in known]:
            raise InputError(f"{path} has no key {unknown[0]!r}.{nearest(unknown[0], known)}")
        found = {
            name: each.read(given[name], f"{path}.{name}") for name, each in self.sections.items() if name in given
        }
        for model in dict.fromkeys(self.keys.values()):
            own = {key: value for key, value in given.items() if self.keys.get(key) is model and value is not None}
            found |= _checked(model, own, path) if own else {}
        return found


def _checked(model: type[Arguments], written: Mapping[str, Any], path: str) -> dict[str, Any]:
    """The job's other arguments are not known yet, so the rules about several of them must let those by."""
    try:
        checked = model.read({**dict.fromkeys(model.model_fields, PENDING), **written})
    except InputError as error:
        raise InputError(f"In {path}, {error}") from None
    return {key: getattr(checked, key) for key in written}


def _keys(*models: type[Arguments], but: Collection[str] = ()) -> dict[str, type[Arguments]]:
    return {name: model for model in models for name in model.model_fields if name not in but}


#: These arguments say what is read or where profiles are stored, which one node cannot decide.
_SIDES = {name for name in CompareArguments.model_fields if name.startswith(("a_", "b_"))} | {"manifest"}
_OF_A_WHOLE_PROFILE = {
    *("profile_table", "profile_name", "base_profile", "current_profile", "auto_baseline", "max_profile_age", "live"),
    *("tables", "schemas", "exclude_tables", "manifest", "usage"),
}
_USAGE = SettingsSection(
    "These settings of the usage check hold for this model or column.",
    _keys(_UsageSettings) | dict.fromkeys(("num_units", "time_unit", "threshold"), UsageArguments),
)
NODE = SettingsSection(
    "These are the audit's settings for a model, seed, snapshot or source.",
    _keys(_NodeKeys) | {"expect": CompareArguments},
    {
        "compare": SettingsSection(
            "These arguments of compare() are used wherever this table is compared.",
            _keys(CompareArguments, but=_SIDES),
        ),
        "drift": SettingsSection(
            "These options of the schema profile and the drift check hold for this table.",
            _keys(ProfileArguments, DriftArguments, _SourceSettings, but=_OF_A_WHOLE_PROFILE),
        ),
        "usage": _USAGE,
    },
)
COLUMN = SettingsSection("These are the audit's settings for a column.", _keys(_ColumnKeys), {"usage": _USAGE})


def written_audits(entry: Mapping[str, Any]) -> list[Any]:
    """Return each ``audit`` of a node or column, the one that counts last. Its place varies with dbt's release."""
    metas = (entry.get("source_meta"), entry.get("meta"), (entry.get("config") or {}).get("meta"))
    return [audit for meta in metas for audit in audits_in(meta)]


def audits_in(meta: Any) -> list[Any]:
    """Return the ``audit`` of one ``meta``, in any letter case, since a key that is not ours cannot be an error."""
    items = meta.items() if isinstance(meta, Mapping) else ()
    return [value for key, value in items if str(key).strip().lower() == "audit"]
