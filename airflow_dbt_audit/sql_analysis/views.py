"""Follow views, to any depth, to the tables and columns under them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.readers.rows import NOTHING, Origin, Origins, doubted
from airflow_dbt_audit.sql_analysis.statement_reads import Findings
from airflow_dbt_audit.sql_analysis.statements import StatementReader

T = TypeVar("T")
#: A table, and whether it is surely read.
Reached = tuple[Relation, bool]


class _View(NamedTuple):
    findings: Findings
    #: What each of its columns comes from.
    columns: dict[str, Origins]


class Views:
    """Each definition is parsed once, when a query first reaches the view."""

    def __init__(self, reader: StatementReader) -> None:
        self._reader = reader
        self._definitions = {name: table for name, table in reader.known.tables.items() if table.definition}
        self._views: dict[Relation, _View] = {}

    def tables(self, start: Iterable[Reached]) -> set[Reached]:
        """The tables, and all under those that are views."""

        def under(reached: Reached) -> Iterable[Reached]:
            view = self._view(reached[0])
            return [(relation, sure and reached[1]) for relation, sure in view.findings.tables] if view else ()

        return _closure(start, under)

    def columns(self, start: Iterable[Origin]) -> set[Origin]:
        """The columns, and all that those of views come from."""

        def under(origin: Origin) -> Iterable[Origin]:
            view = self._view(origin.relation)
            found = view.columns[origin.column] if view else NOTHING
            return found if origin.sure else doubted(found)

        return _closure(start, under)

    def needs(self, tables: Iterable[Reached]) -> tuple[set[Origin], set[Origin]]:
        """The columns that views use whichever of their own are asked for: by name, and through ``*``."""
        named: set[Origin] = set()
        star: set[Origin] = set()
        for relation, sure in tables:
            if view := self._view(relation):
                named |= view.findings.named if sure else doubted(view.findings.named)
                star |= view.findings.star if sure else doubted(view.findings.star)
        return named, star

    def is_understood(self, relation: Relation) -> bool:
        """Whether it has no definition, or one that could be resolved."""
        view = self._view(relation)
        return view is None or view.findings.understood

    def _view(self, relation: Relation) -> _View | None:
        if relation not in self._views and (table := self._definitions.get(relation)):
            findings = self._reader.view(table)
            self._views[relation] = _View(findings, self._lineage(table, findings))
        return self._views.get(relation)

    def _lineage(self, table: KnownTable, findings: Findings) -> dict[str, Origins]:
        output = findings.output
        if not table.columns:
            findings.named |= doubted(output.origins)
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


def _closure(start: Iterable[T], step: Callable[[T], Iterable[T]]) -> set[T]:
    found = set(start)
    pending = list(found)
    while pending:
        for item in step(pending.pop()):
            if item not in found:
                found.add(item)
                pending.append(item)
    return found
