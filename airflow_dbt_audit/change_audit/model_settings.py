"""Read what a change audit's plan needs of ``meta.audit``. Each comparison applies the rest by itself."""

from collections.abc import Iterable
from typing import NamedTuple

from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.settings import NodeSettings, settings_of
from airflow_dbt_audit.errors import InputError


class ModelSettings(NamedTuple):
    #: Both dictionaries go by unique id. A mistake in one model's settings must hide no other model.
    valid: dict[str, NodeSettings]
    errors: dict[str, str]


def read_settings(manifest: Manifest, unique_ids: Iterable[str]) -> ModelSettings:
    found = ModelSettings({}, {})
    for unique_id in sorted(manifest.nodes.keys() & set(unique_ids)):
        try:
            found.valid[unique_id] = settings_of(manifest, manifest.nodes[unique_id])
        except InputError as error:
            found.errors[unique_id] = str(error)
    return found
