# TEMPORARY: the old names, until their importers have moved.
from airflow_dbt_audit.core.wording import listing, one_line, plural

__all__ = ["listing", "one_line", "plural"]
