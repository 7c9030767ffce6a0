"""What the log shows about each model and column, added up."""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum

from airflow_dbt_audit.warehouse.dialect.usage_log import MICROS_A_DAY


class Cause(Enum):
    """Why some queries may or may not have read something. The words follow "3 queries might read it: "."""

    NOT_UNDERSTOOD = "the text could not be understood or was cut off"
    HIDDEN = "the log hides the text"
    NO_SCHEMA = "the name has no schema, and the log does not tell the session's"
    UNSETTLED = "the text does not settle which tables or columns are meant"
    DEFINITION = "it is named in a function that is called, or in a view that could not be understood"
    OPAQUE_VIEW = "a view or function is used whose definition this connection may not see, or that computes its SQL"
    UNSEEN_WAY = "a table under it is read through a view or function that this connection cannot see"
    NO_TIME = "the log gives no start_time"
    MIXED = (
        "the entry has a tool's comment, but only the first text is kept, so a person may have run it too "
        "(if the role is the tool's own, add it to exclude_users)"
    )
    MERGED = (
        "from Postgres 18, pg_stat_statements counts tables of one name or alias as one, and the table's scan counters "
        "do not rule a read out (check with log_files, the server's own log)"
    )
    CUT = (
        "the log cut the text off, and the rest may name any table (keep longer texts, or if it is a tool's, add its "
        "user to exclude_users)"
    )
    RENAMED = "it, or a view over it, was read under a name that it had before a rename"
    REBUILT = "it names a column that the table had before it was rebuilt, which may be this one under its old name"
    PREPARED = "it executes a statement that was prepared before the window, or whose PREPARE the log lacks"
    STAR = "pg_stat_statements counts a * and the list of all columns as one, and keeps the first text"
    REDEFINED = "a view was read that has since been dropped or defined anew, and may have led to it then"


@dataclass(slots=True)
class Batch:
    """Executions that read the same things."""

    #: One of their texts.
    text: str
    #: In microseconds, as are all times here.
    first: int
    last: int
    by_day: Counter[int] = field(default_factory=Counter)
    users: set[str | None] = field(default_factory=set)

    def add(self, user: str | None, calls: int, first: int, last: int) -> None:
        self.by_day[first // MICROS_A_DAY] += calls
        # Each row brings its own copy of the name.
        self.users.add(user and sys.intern(user))
        if first < self.first:
            self.first = first
        if last > self.last:
            self.last = last

    @property
    def calls(self) -> int:
        return self.by_day.total()


@dataclass(slots=True)
class Doubt:
    """Queries that might have read something."""

    calls: int = 0
    #: The latest of them, so that a person can look it up in the log.
    latest: Batch | None = None

    def add(self, batch: Batch, calls: int) -> None:
        self.calls += calls
        if self.latest is None or batch.last > self.latest.last:
            self.latest = batch


Doubts = dict[Cause, Doubt]


@dataclass(slots=True)
class ColumnEvidence:
    named: int = 0
    star: int = 0
    #: The same for statements that write or export.
    other: int = 0
    other_star: int = 0
    last: int | None = None
    doubts: Doubts = field(default_factory=lambda: defaultdict(Doubt))
    #: Why the log may lack reads of it, in whole sentences.
    gaps: list[str] = field(default_factory=list)


@dataclass(slots=True)
class ModelEvidence:
    #: Only the columns that are judged.
    columns: dict[str, ColumnEvidence]
    by_day: Counter[int] = field(default_factory=Counter)
    indirect: int = 0
    other: int = 0
    users: set[str | None] = field(default_factory=set)
    last: int | None = None
    first_seen: int | None = None
    doubts: Doubts = field(default_factory=lambda: defaultdict(Doubt))
    #: Why the log may lack reads of it and of all its columns, in whole sentences.
    gaps: list[str] = field(default_factory=list)
    #: Whether the warehouse's counters show that nothing read it, whatever the log lacks.
    is_unread: bool = False

    def seen(self, at: int) -> None:
        """Note that a table of this name existed at a time."""
        self.first_seen = at if self.first_seen is None else min(at, self.first_seen)
