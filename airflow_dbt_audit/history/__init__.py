"""Remember each check's results, and sum them up in an overview."""

from typing import TYPE_CHECKING

from airflow_dbt_audit.exports import lazy_exports

if TYPE_CHECKING:
    from airflow_dbt_audit.history.job import overview
    from airflow_dbt_audit.history.results_table import store_result
    from airflow_dbt_audit.results.overview import OverviewResult
else:
    __getattr__ = lazy_exports(
        __name__,
        {"overview": "history.job", "store_result": "history.results_table", "OverviewResult": "results.overview"},
    )

__all__ = ["OverviewResult", "overview", "store_result"]
