"""What a warehouse knows about the use of its tables: where its query log is, and how to read it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, LogSql, Referenced
from airflow_dbt_audit.warehouse.dialect.usage_server import CountersSql, ServerLogSql

#: Gives a table's columns, or none if the connection cannot read it. For evidence that is optional.
Look = Callable[[exp.Table | exp.Subquery], Columns]


class UsageSql(ABC):
    """One warehouse's part in a usage check."""

    #: How far back the warehouse's own log goes, and how late its rows may appear.
    retention: ClassVar[timedelta | None] = None
    delay: ClassVar[timedelta] = timedelta(0)
    #: What a role needs to read that log, in words that follow "needs".
    grant: ClassVar[str] = ""
    #: Whether that log is split by project and region.
    has_projects: ClassVar[bool] = False
    #: Whether the engine runs in our process, where grouping saves no transfer and its memory is ours.
    embedded: ClassVar[bool] = False
    #: The most words that it pays to look for with one regular expression.
    max_keywords: ClassVar[int] = 1_000
    #: A sentence on the reads that none of the warehouse's logs can show.
    unseen_reads: ClassVar[str | None] = None
    counters: CountersSql | None = None
    server_log: ServerLogSql | None = None

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        """A date or time as microseconds since 1970, whatever the session's zone. One without a zone is in UTC."""

    @abstractmethod
    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        """Whether a POSIX regular expression of ours, which has no backslash, matches anywhere in the text."""

    def own_logs(self, projects: Sequence[str], region: str | None) -> dict[str, exp.Table]:
        """The views that hold the warehouse's own log, by the names that people know them under."""
        return {}

    def outside_logs(
        self, databases: Sequence[str], projects: Sequence[str], region: str | None, look: Look
    ) -> dict[str, LogSql]:
        """Those logs that the connection can read of reads from elsewhere, which list tables but have no texts."""
        return {}

    def unlogged_tables(self, database: str, schemas: Sequence[str], look: Look) -> list[str]:
        """Queries for schema and name of tables whose reads its own logs may lack, and sentences that say why."""
        return []

    def is_whole(self, recorded: str) -> bool:
        """Whether an entry's ``referenced`` field lists every table that was read."""
        return False

    def log(self, table: exp.Table, columns: Columns, look: Look | None = None) -> LogSql:
        """How to read a table that has these columns. ``look`` is given for the warehouse's own log."""
        return LogSql(self, table, columns)

    def referenced(self, recorded: str) -> list[Referenced]:
        """Read an entry's ``referenced`` field."""
        return []
