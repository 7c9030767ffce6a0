"""Follow views, to any depth, to the tables and columns under them."""

from collections.abc import Iterable
from typing import NamedTuple

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.reachable import reachable
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.rows import NOTHING, Origin, Origins, doubted
from airflow_dbt_audit.sql_analysis.statement_reads import StatementReads
from airflow_dbt_audit.sql_analysis.statements import StatementReader

#: A table that is reached comes with whether it is surely read.
Reached = tuple[Relation, bool]


class _View(NamedTuple):
    reads: StatementReads
    #: Each of its columns comes from these.
    columns: dict[str, Origins]


class Views:
    """Each definition is parsed once, when a query first reaches the view."""

    def __init__(self, reader: StatementReader) -> None:
        self._reader = reader
        self._definitions = {name: table for name, table in reader.known.tables.items() if table.definition}
        self._views: dict[Relation, _View] = {}

    def tables(self, start: Iterable[Reached]) -> set[Reached]:
        """Return the tables, and all under those that are views."""

        def under(reached: Reached) -> Iterable[Reached]:
            view = self._view(reached[0])
            return [(relation, sure and reached[1]) for relation, sure in view.reads.tables] if view else ()

        return reachable(start, under)

    def columns(self, start: set[Origin]) -> set[Origin]:
        """Return the columns, and all that those of views come from."""

        def under(origin: Origin) -> Iterable[Origin]:
            view = self._view(origin.relation)
            found = view.columns[origin.column] if view else NOTHING
            return found if origin.sure else doubted(found)

        return start | reachable([each for each in start if each.relation in self._definitions], under)

    def needs(self, tables: Iterable[Reached]) -> tuple[set[Origin], set[Origin]]:
        """Return the columns that views use whichever of their own are asked for: by name, and through ``*``."""
        named: set[Origin] = set()
        star: set[Origin] = set()
        for relation, sure in tables:
            if view := self._view(relation):
                named |= view.reads.named if sure else doubted(view.reads.named)
                star |= view.reads.star if sure else doubted(view.reads.star)
        return named, star

    def is_understood(self, relation: Relation) -> bool:
        """Tell whether it has no definition, or one that could be resolved."""
        view = self._view(relation)
        return view is None or view.reads.understood

    def _view(self, relation: Relation) -> _View | None:
        if relation not in self._views and (table := self._definitions.get(relation)):
            reads = self._reader.view(table)
            self._views[relation] = _View(reads, self._lineage(table, reads))
        return self._views.get(relation)

    def _lineage(self, table: KnownTable, reads: StatementReads) -> dict[str, Origins]:
        output = reads.output
        if not table.columns:
            reads.named |= doubted(output.origins)
        keys = {column: self._reader.known.key(Part(column, quoted=True)) for column in table.columns}
        own = [each.key for each in output.fields]
        # Names are the better guide where a table has been rebuilt in another order under a view's *.
        by_position = not output.partial and len(own) == len(keys) and set(own) != set(keys.values())
        if by_position:
            return {
                column: each.origins | output.by_key.get(key, NOTHING)
                for (column, key), each in zip(keys.items(), output.fields, strict=True)
            }
        unclaimed = doubted(NOTHING.union(*(found for key, found in output.by_key.items() if key not in keys.values())))
        return {column: output.by_key.get(key, unclaimed) for column, key in keys.items()}
