"""Name the dbt target of each side of a change audit."""

from collections import Counter
from contextlib import suppress

from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.run_results import run_results_beside
from airflow_dbt_audit.errors import InputError


def target_of(manifest: Manifest) -> str:
    """Return the target's schemas, after its name if that is known. Only the run results of ``--target`` hold it."""
    built = (
        node for node in manifest.of_kind(*BUILT_KINDS) if node.relation and not is_deferred(manifest, node.unique_id)
    )
    places = Counter(".".join(filter(None, [node.database, node.schema])) for node in built)
    schemas = listing(sorted(places, key=lambda place: (len(place), place)), 3)
    with suppress(InputError):
        run = run_results_beside(manifest)
        if run and run.invocation_id == manifest.invocation_id and (name := run.arguments.get("target")):
            return f"{name} ({schemas})"
    return schemas


def is_deferred(manifest: Manifest, unique_id: str) -> bool:
    """Under ``--defer``, dbt 1.7 writes production's entry in the place of a node that it did not select."""
    return bool(manifest.content["nodes"][unique_id].get("deferred"))
