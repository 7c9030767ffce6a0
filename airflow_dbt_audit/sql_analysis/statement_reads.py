"""What one statement was found to read, before any view is followed."""

from dataclasses import dataclass, field

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import Match
from airflow_dbt_audit.sql_analysis.readers.rows import UNKNOWN_ROWS, Origin, Rows, doubted
from airflow_dbt_audit.sql_analysis.renames import Change


@dataclass(eq=False)
class Findings:
    """Filled in while a statement is walked."""

    #: Each table, and whether it is surely read.
    tables: set[tuple[Relation, bool]] = field(default_factory=set)
    named: set[Origin] = field(default_factory=set)
    star: set[Origin] = field(default_factory=set)
    #: Columns that are named only to be left out of a ``*``.
    excluded: set[Origin] = field(default_factory=set)
    #: Columns that a ``*`` lines up with those of another table in a set operation, so that the two must stay alike.
    stacked: set[Origin] = field(default_factory=set)
    #: Columns that a ``*`` anywhere stands for, and those of them that a set operation takes by position.
    expanded: set[Origin] = field(default_factory=set)
    aligned: set[Origin] = field(default_factory=set)
    output: Rows = UNKNOWN_ROWS
    builds: set[Relation] = field(default_factory=set)
    #: False once the statement is seen to write or export.
    is_select: bool = True
    understood: bool = True
    #: Whether it is a SELECT that asks for no row, as tools send to learn a table's columns.
    is_probe: bool = False
    #: Whether a stored table, other than one of the system's, goes by an alias.
    has_alias: bool = False
    #: Names of columns that no table in reach has.
    missing: set[str] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    #: The literals whose values made a difference. The empty string stands for all of them.
    literals: set[str] = field(default_factory=set)

    def add_tables(self, match: Match) -> None:
        """Note tables that are, or might be, read."""
        self.tables.update((relation, match.sure) for relation in match.relations)

    def add_whole(self, rows: Rows) -> None:
        """Note rows that are packed into one value, from which any field might be taken by name later."""
        self.star |= rows.origins
        self.named |= doubted(rows.origins)
