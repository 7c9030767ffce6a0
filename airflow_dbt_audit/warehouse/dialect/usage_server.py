"""What a server that keeps no query history offers in its place: running counters, and log files."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import ClassVar

from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder


class CountersSql(ABC):
    """Reads a log that keeps only a running count for each statement, and the counts of scans of each table."""

    #: For messages.
    name: ClassVar[str]
    #: Says how to make the counters exist.
    set_up: ClassVar[str]
    #: Says how to let a role see the statements of others.
    grant: ClassVar[str]
    #: A query for the schema that holds the counters and whether they tell of resets and evictions. It has no row
    #: if they are not installed.
    location: ClassVar[str]
    #: A query for the settings that turn some counting off: role (NULL for all), name and value.
    turned_off: ClassVar[str]
    #: A query for each table and view: id, schema, name, and a figure that each scan raises (NULL if none is kept).
    scans: ClassVar[str]
    #: A query for pairs of ids, where a read of the first reads the second.
    links: ClassVar[str]
    #: A query for a text that changes when those figures are reset.
    scans_reset: ClassVar[str]

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def state(self, schema: str, tells_resets: bool) -> str:
        """One row: the time, the last reset, evictions so far, whether counting is on, whether it merges tables.

        Where they are not told, the reset is NULL, and the evictions are NULL if there may have been some.
        """

    @abstractmethod
    def counts(self, schema: str) -> str:
        """A row for each statement and role: role, database, statement id (NULL if hidden), text, calls."""

    @abstractmethod
    def seconds_to_report(self, moment: datetime) -> str:
        """One row: how long until the sessions that are still open have reported the scans before a moment, or NULL."""


class ServerLogSql:
    """Asks a server how it writes its log."""

    #: A query for each role that can log in, whether all its statements are logged, and whether samples are.
    roles: ClassVar[str]
    #: A query for the names of time zones as the log spells them, and their offsets in seconds.
    zones: ClassVar[str]
    #: A query for the zone in which it writes times.
    log_zone: ClassVar[str]
