"""A fingerprint names a set of changes, so that alerts and approvals can refer to it."""

import hashlib
from collections.abc import Iterable

from airflow_dbt_audit.results.schema_changes import SchemaChange


def fingerprint_of(changes: Iterable[SchemaChange]) -> str:
    """Return the same text for the same changes, in any order and at any time."""
    return hashlib.sha256("\n".join(sorted(change.identity for change in changes)).encode()).hexdigest()[:16]
