"""Create and write our own tables in BigQuery."""

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.warehouse.dialect.storage import Definitions, StorageSql

_EXPIRY = " OPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY))"


class BigQueryStorageSql(StorageSql):
    """These statements keep within BigQuery's limits: https://cloud.google.com/bigquery/quotas"""

    max_statement_bytes = 900_000
    unpack_rows = "SELECT {cells} FROM UNNEST(JSON_QUERY_ARRAY({rows})) AS packed"
    unpack_cell = "JSON_VALUE(packed, '$[{position}]')"

    def create_staging_table(self, relation: Relation, columns: Definitions) -> str:
        """Create a table that expires, since a worker that is killed outright cannot drop it."""
        return self.create_table(relation, columns) + _EXPIRY

    def add_columns(self, relation: Relation, columns: Definitions) -> list[str]:
        # A table takes five changes to its metadata in ten seconds.
        return [self._alter(relation, self._definitions(columns))]
