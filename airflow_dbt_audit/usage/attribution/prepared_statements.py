"""What an EXECUTE reads, where the PREPARE is not among the window's queries."""

from collections import defaultdict
from collections.abc import Iterator

from airflow_dbt_audit.sql_analysis import Reads
from airflow_dbt_audit.sql_analysis.renames import Preparation
from airflow_dbt_audit.usage.attribution.attributor import Attribution
from airflow_dbt_audit.usage.attribution.evidence import Batch, Cause


class PreparedStatements:
    """A log need not tell the session, so a name may stand for any statement that was prepared under it."""

    def __init__(self) -> None:
        self._definitions: dict[str, set[Reads]] = defaultdict(set)
        self._runs: list[tuple[str, Batch]] = []

    def note(self, reads: Reads, batch: Batch) -> None:
        """Take in executions of the window. A text that holds both statements needs no other."""
        self.note_definitions(reads)
        self._runs += [
            (change.name, batch)
            for change in reads.changes
            if isinstance(change, Preparation) and change._replace(is_run=False) not in reads.changes
        ]

    def note_definitions(self, reads: Reads) -> None:
        """Take in a text of any time."""
        for change in reads.changes:
            if isinstance(change, Preparation) and not change.is_run:
                self._definitions[change.name].add(reads)

    def doubts(self) -> Iterator[tuple[Attribution, Batch]]:
        """What each EXECUTE might have read."""
        for name, batch in self._runs:
            found = Attribution(doubts_all=None if self._definitions[name] else Cause.PREPARED)
            for reads in self._definitions[name]:
                tables = reads.direct | reads.indirect | reads.other | reads.maybe_tables
                found.doubt(Cause.PREPARED, tables, reads.named | reads.star | reads.other_named | reads.maybe_columns)
            yield found, batch
