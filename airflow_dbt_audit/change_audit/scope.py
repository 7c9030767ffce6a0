"""Decide which of the affected models the user has left out of a change audit."""

from collections.abc import Collection, Mapping

from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.change_audit.affected_nodes import Inclusion
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.change_audit.model_options import select_models
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.selectors import select_nodes

NOT_SELECTED = "It is not in select."


def left_out(
    arguments: ChangePlanArguments, diff: ManifestDiff, affected: Mapping[str, Inclusion], disabled: Collection[str]
) -> dict[str, str]:
    """Return why each such model is not compared, by unique id.

    :param disabled: The project's settings turn the audit off for these.
    """
    known = [*diff.a.of_kind(*BUILT_KINDS), *diff.b.of_kind(*BUILT_KINDS)]
    states = {
        "modified": [key for key, why in affected.items() if why.change in ("changed", "new", "deleted")],
        "new": [key for key, why in affected.items() if why.change == "new"],
    }

    def selected(argument: str) -> set[str]:
        return select_nodes(argument, getattr(arguments, argument), [diff.b, diff.a], states)

    named = select_models("include_models", arguments.include_models, known)
    reasons = {
        "Its meta.audit has enabled: false.": set(disabled) - named,
        NOT_SELECTED: affected.keys() - selected("select") if arguments.select else set(),
        "It is in exclude.": selected("exclude"),
        "It is in exclude_models.": select_models("exclude_models", arguments.exclude_models, known),
    }
    return {unique_id: reason for reason, unique_ids in reasons.items() for unique_id in unique_ids}
