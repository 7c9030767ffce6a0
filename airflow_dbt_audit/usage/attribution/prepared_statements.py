"""Find what an EXECUTE reads, where the PREPARE is not among the window's queries."""

from collections import defaultdict
from collections.abc import Iterator

from airflow_dbt_audit.sql_analysis.name_changes import Preparation
from airflow_dbt_audit.sql_analysis.resolver import Reads
from airflow_dbt_audit.usage.attribution.attributor import Attribution
from airflow_dbt_audit.usage.attribution.evidence import Executions
from airflow_dbt_audit.usage.logs.doubts import DoubtCause


class PreparedStatements:
    """A log need not tell the session, so a name may stand for any statement that was prepared under it."""

    def __init__(self) -> None:
        self._definitions: dict[str, set[Reads]] = defaultdict(set)
        self._runs: list[tuple[str, Executions]] = []

    def note(self, reads: Reads, executions: Executions) -> None:
        """Take in executions of the window. A text that holds both statements needs no other."""
        self.note_definitions(reads)
        self._runs += [
            (change.name, executions)
            for change in reads.changes
            if isinstance(change, Preparation) and change._replace(is_run=False) not in reads.changes
        ]

    def note_definitions(self, reads: Reads) -> None:
        """Take in a text of any time."""
        for change in reads.changes:
            if isinstance(change, Preparation) and not change.is_run:
                self._definitions[change.name].add(reads)

    def doubts(self) -> Iterator[tuple[Attribution, Executions]]:
        """Yield what each EXECUTE might have read."""
        for name, executions in self._runs:
            found = Attribution(doubts_all=None if self._definitions[name] else DoubtCause.PREPARED)
            for reads in self._definitions[name]:
                found.doubt(DoubtCause.PREPARED, reads.all_tables, reads.all_columns)
            yield found, executions
