"""Work out how a model's SQL depends on the columns of the tables that it reads."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable, TableMatch
from airflow_dbt_audit.sql_analysis.rows import TableColumn
from airflow_dbt_audit.sql_analysis.statements import MAX_DEFINITION_LENGTH, StatementReader
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_CREATES = re.compile(
    r"""create\s[\w\s]{0,60}?\b(?:table|view)\s(?:'(?:[^'\\]|\\.)*+'|"[^"]*+"|[^'"])*?\bas\b(?=[\s(]*+(?:select|with|from)\b)""",
    re.IGNORECASE | re.DOTALL,
)
_WITH_DATA = re.compile(r"\bwith\s++(?:(?:no\s++)?data|(?:\w++\s++)?check\s++option)$", re.IGNORECASE)
_SET_OPERATION = re.compile(r"\b(?:union|intersect|minus|except(?!\s*+\((?!\s*+select)))\b", re.IGNORECASE)
_STAR = re.compile(r"(?:select|distinct|[,.])\s*+\*", re.IGNORECASE)


@dataclass(frozen=True)
class ModelReads:
    """This is what one SELECT takes from the known tables. Views are not followed."""

    tables: frozenset[Relation]
    #: It fails without the first columns, and might fail without the second.
    needs: frozenset[TableColumn]
    might_need: frozenset[TableColumn]
    #: Each column that reaches the output has these names there.
    outputs: Mapping[TableColumn, frozenset[str]]
    understood: bool


def read_model(sql: str, dialect: Dialect, namespace: Namespace, tables: Iterable[KnownTable]) -> ModelReads:
    """Resolve a model's compiled SQL."""
    statements = StatementReader(dialect, tables).read(sql, namespace, limit=MAX_DEFINITION_LENGTH)
    named = {origin for each in statements for origin in each.named | each.excluded}
    needs = frozenset(origin.name for origin in named if origin.sure)
    outputs: dict[TableColumn, frozenset[str]] = {}
    for key, origins in statements[-1].output.fields if statements else ():
        for origin in origins:
            outputs[origin.name] = outputs.get(origin.name, frozenset()) | {key or origin.column}
    return ModelReads(
        frozenset(relation for each in statements for relation, _ in each.tables),
        needs,
        frozenset(origin.name for origin in named.union(*(each.stacked for each in statements))) - needs,
        outputs,
        all(each.understood for each in statements),
    )


@dataclass(frozen=True)
class BuildReads:
    """This is what a view or a model's build cannot do without. Views are not followed."""

    #: Each table comes with whether it is surely read.
    tables: frozenset[tuple[Relation, bool]]
    #: It names the first columns, and might not run without the second.
    needs: frozenset[TableColumn]
    might_need: frozenset[TableColumn]
    #: Only a ``*`` brings these columns to the output. Each comes with the key of its name there.
    passes: frozenset[tuple[TableColumn, str | None]]


def read_build(sql: str, reader: StatementReader, namespace: Namespace) -> BuildReads:
    """Resolve a SELECT, or a statement that creates or fills a table."""
    statement = next(reader.lexer.statements(sql), None)
    head = statement and _CREATES.match(statement.sql)
    query = _WITH_DATA.sub("", statement.sql[head.end() :]) if statement and head else sql
    found = reader.read(query, namespace, limit=MAX_DEFINITION_LENGTH)
    tables = frozenset(table for each in found for table in each.tables)
    named = {origin for each in found for origin in each.named | each.excluded}
    needs = frozenset(origin.name for origin in named if origin.sure)
    unsure = named.union(*(each.stacked | each.star for each in found))
    if statement and _SET_OPERATION.search(statement.code) and _STAR.search(statement.code):
        # The sides of a set operation must keep their widths, also where no column of theirs reaches the output.
        unsure.update(*(reader.known.rows(TableMatch((relation,))).origins for relation, _ in tables))
    outputs = [(origin, key) for each in found for key, origins in each.output.fields for origin in origins]
    unsure.update(origin for origin, _ in outputs if not origin.sure)
    return BuildReads(
        tables,
        needs,
        frozenset(origin.name for origin in unsure) - needs,
        frozenset((origin.name, key) for origin, key in outputs if origin.sure and origin.name not in needs),
    )
