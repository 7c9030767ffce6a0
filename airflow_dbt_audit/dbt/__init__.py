"""Read dbt's artifacts, and ship our macro package. dbt itself is never imported."""

from pathlib import Path

__all__ = ["PACKAGE_PATH"]

#: This folder holds the dbt package ``airflow_dbt_audit``, for a ``local:`` entry in packages.yml.
PACKAGE_PATH = Path(__file__).resolve().parent / "package"
