"""Record what one statement was found to read, before any view is followed."""

from dataclasses import dataclass, field

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import TableMatch
from airflow_dbt_audit.sql_analysis.name_changes import NameChange
from airflow_dbt_audit.sql_analysis.rows import UNKNOWN_ROWS, Origin, Rows, doubted


@dataclass(eq=False)
class StatementReads:
    """The readers fill this in while they walk a statement."""

    #: Each table comes with whether it is surely read.
    tables: set[tuple[Relation, bool]] = field(default_factory=set)
    named: set[Origin] = field(default_factory=set)
    star: set[Origin] = field(default_factory=set)
    #: These columns are named only to be left out of a ``*``.
    excluded: set[Origin] = field(default_factory=set)
    #: In a set operation, a ``*`` lines these columns up with another table's, so that the two must stay alike.
    stacked: set[Origin] = field(default_factory=set)
    #: Some ``*`` stands for the expanded columns, and a set operation takes the aligned ones by position.
    expanded: set[Origin] = field(default_factory=set)
    aligned: set[Origin] = field(default_factory=set)
    output: Rows = UNKNOWN_ROWS
    builds: set[Relation] = field(default_factory=set)
    #: This becomes false once the statement is seen to write or export.
    is_select: bool = True
    understood: bool = True
    #: A probe is a SELECT that asks for no row.
    is_probe: bool = False
    #: A stored table, other than one of the system's, goes by an alias.
    has_alias: bool = False
    #: A FROM item names a stored table that is not among the known ones.
    reads_unknown_table: bool = False
    #: No table in reach has columns of these names.
    missing: set[str] = field(default_factory=set)
    changes: list[NameChange] = field(default_factory=list)
    #: The values of these literals made a difference. The empty string stands for all of them.
    literals: set[str] = field(default_factory=set)
    #: These strings go to functions that we do not know, and make a difference only if they name a table.
    handed: set[str] = field(default_factory=set)

    def add_tables(self, match: TableMatch) -> None:
        self.tables.update((relation, match.sure) for relation in match.relations)

    def add_whole(self, rows: Rows) -> None:
        """Note rows that are packed into one value, from which any field might be taken by name later."""
        self.star |= rows.origins
        self.named |= doubted(rows.origins)
