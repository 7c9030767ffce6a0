"""Remember each check's results, and sum them up in an overview."""

from typing import TYPE_CHECKING

from airflow_dbt_audit.exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dbt_audit.history.results_table import store_result
else:
    __getattr__ = lazy_exports(__name__, {"store_result": "history.results_table"})

__all__ = ["store_result"]
