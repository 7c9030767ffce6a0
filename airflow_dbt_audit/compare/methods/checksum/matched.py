"""Stand for the rows that stayed in the warehouses, because checksums showed that both sides have them."""

from collections.abc import Sequence
from dataclasses import dataclass

from airflow_dbt_audit.compare.methods.aligned import Aggregates, MatchedRows, aliased, rows_changed
from airflow_dbt_audit.compare.methods.checksum.buckets import KeySet
from airflow_dbt_audit.compare.methods.checksum.hashed_rows import RowHashes, values_of
from airflow_dbt_audit.compare.methods.copy.transfer import CopySource
from airflow_dbt_audit.warehouse.client import Row


@dataclass(frozen=True, kw_only=True)
class RowsLeftBehind(MatchedRows):
    """These are the rows of all keys but the ``moved`` ones."""

    sources: Sequence[CopySource]
    hashes: RowHashes
    moved: KeySet
    #: The rows' hashes added up to this when the sides were compared.
    sum_of_hashes: int

    def fetch(self, side: int, aggregates: Aggregates) -> Row | None:
        if not self.rows:
            return None
        source = self.sources[side]
        warehouse, dialect = source.warehouse, source.warehouse.dialect
        checks = [dialect.template("COUNT(*)")]
        # Outside a snapshot, only their hashes tell that these are still the same rows.
        if not warehouse.in_transaction:
            checks.append(dialect.comparison.exact_sum(self.hashes.row_hash(side).copy()))
        outputs = [*checks, *aggregates(dialect, values_of(source))]
        query = dialect.sql(
            "SELECT {outputs} FROM {rows} AS matched_rows",
            outputs=[aliased(output, f"o{number}") for number, output in enumerate(outputs)],
            rows=self.hashes.where(side, source.query, self.moved, negated=True),
        )
        with warehouse.savepoint():
            (row,) = warehouse.fetch(query)
        if tuple(row[: len(checks)]) != (self.rows, self.sum_of_hashes)[: len(checks)]:
            raise rows_changed()
        return row[len(checks) :]
