"""Turn Postgres's COPY output into Arrow batches, many times faster than fetching Python values."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyarrow import csv

from airflow_dbt_audit.core.marks import marked
from airflow_dbt_audit.versions import postgres_copy_out

_BATCH_BYTES = 8 * 2**20


class _CsvBatches:
    """COPY writes to this file, one whole row at a time."""

    def __init__(self, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
        self._schema, self._consume = schema, consume
        self._buffer = bytearray()

    def write(self, row: bytes) -> None:
        self._buffer += row
        if len(self._buffer) >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._buffer:
            return
        # Arrow drops one byte order mark from the start, which must not be the first value's own.
        data, self._buffer = BOM_UTF8 + self._buffer, bytearray()
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=self._schema.names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            # COPY writes NULL as nothing and the empty string as a pair of quotes.
            csv.ConvertOptions(
                column_types=self._schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                true_values=["t"],
                false_values=["f"],
            ),
        )
        for batch in table.to_batches():
            self._consume(batch)


def copy_to_arrow(connection: Any, query: str, schema: pa.Schema, consume: Callable[[pa.RecordBatch], None]) -> None:
    """Hand a query's rows over in batches."""
    file = _CsvBatches(schema, consume)
    postgres_copy_out(connection.cursor(), marked(f"COPY ({query}) TO STDOUT (FORMAT csv)"), file)
    file.flush()
