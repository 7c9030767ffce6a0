"""Follow columns downstream through a project's models. Where SQL does not tell, the answer says so."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.statements import MAX_DEFINITION_LENGTH, StatementReader
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: None in place of a column stands for the whole table.
GraphColumn = tuple[Relation, str | None]


@dataclass(frozen=True, eq=False)
class GraphModel:
    """A SELECT that builds a table."""

    #: It is None if the SQL is only pasted into other models.
    relation: Relation | None
    #: It is None if it is not known, as for a model in Python.
    sql: str | None
    #: The model is declared to read these tables. Others are found by their names in the SQL.
    parents: Collection[Relation] = ()
    #: Names of two parts are looked for in this database.
    database: str | None = None

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", (self.sql or "").lower()))


class ColumnUse(NamedTuple):
    """How a model uses one column of a table that it may read."""

    #: The model fails without a ``needed`` column. With ``unknown``, all that is known is that it reads the table.
    need: Literal["needed", "maybe", "unneeded", "unknown"]
    #: These columns of the model come from it.
    outputs: frozenset[str] = frozenset()


class ColumnGraph:
    """The models of a project. A model's SQL is parsed only when a question touches it.

    :param models: each comes after those that it reads.
    """

    def __init__(self, dialect: Dialect, models: Iterable[GraphModel]) -> None:
        self.models, self._dialect = list(models), dialect

    def uses(self, model: GraphModel, columns: Iterable[GraphColumn]) -> dict[GraphColumn, ColumnUse]:
        """Tell how a model uses the columns. Those of tables that it surely does not read may be left out."""
        near: dict[Relation, set[str | None]] = defaultdict(set)
        for relation, name in columns:
            if relation != model.relation and (relation in model.parents or relation.name.lower() in model.words):
                near[relation].add(name)
        if not near:
            return {}
        tables = [KnownTable(each, sorted(filter(None, names)), partial=True) for each, names in near.items()]
        reader = StatementReader(self._dialect, tables)
        found = reader.read(model.sql, Namespace(model.database), MAX_DEFINITION_LENGTH) if model.sql else []
        read = {relation for each in found for relation, _ in each.tables}.union(model.parents)
        understood = bool(found) and all(each.understood for each in found)
        named = {origin for each in found for origin in each.named | each.excluded}
        needed = {origin[:2] for origin in named if origin.sure}
        maybe = {origin[:2] for origin in named.union(*(each.stacked for each in found))}
        outputs: dict[GraphColumn, set[str]] = defaultdict(set)
        for key, origins in found[-1].output.fields if found else ():
            for origin in origins:
                outputs[origin[:2]].add(key or origin.column)

        def use(column: GraphColumn) -> ColumnUse:
            if not understood or column[1] is None:
                return ColumnUse("unknown")
            names = frozenset(outputs[column])
            return ColumnUse("needed" if column in needed else "maybe" if column in maybe else "unneeded", names)

        return {(each, name): use((each, name)) for each in near if each in read for name in near[each]}

    def downstream(self, columns: Iterable[GraphColumn]) -> dict[GraphModel, dict[GraphColumn, ColumnUse]]:
        """Return each model that uses the columns or what is computed from them, and how it does."""
        reached, found = set(columns), {}
        for model in self.models:
            if uses := {each: use for each, use in self.uses(model, reached).items() if use != ColumnUse("unneeded")}:
                found[model] = uses
            for use in uses.values():
                names = [None] if use.need == "unknown" else use.outputs
                reached.update((model.relation, name) for name in names if model.relation)
        return found
