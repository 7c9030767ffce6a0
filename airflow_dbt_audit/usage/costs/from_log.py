"""Add up what the log says about the statements that built each model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import WarehouseError
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.usage.dependencies.logged_builds import LoggedBuilds
from airflow_dbt_audit.usage.logs.entries import LoggedWrite, session_reader
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.usage.models.scope_reader import attempt


class BuildCost(NamedTuple):
    """A model's builds in the window cost this much. A figure is None where nothing tells it."""

    builds: int = 0
    seconds: float | None = None
    bytes_billed: float | None = None
    credits: float | None = None
    #: The seconds come from the ``log`` or from ``run_results``.
    source: str | None = None


def total(figures: Iterable[float | None]) -> float | None:
    """Add up the figures that are known, if any is."""
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def logged_costs(
    query_log: QueryLog, catalog: ModelCatalog, builds: LoggedBuilds, models: Collection[Relation]
) -> dict[Relation, BuildCost]:
    """A statement counts for the table that it writes, since dbt's comment is the same in a developer's build."""
    words = TableWords(models, catalog.dialect.names)
    writes = attempt(lambda: query_log.writes(words.patterns))
    if isinstance(writes, WarehouseError):
        catalog.reader.note_refusal("what the builds cost", writes)
        return {}
    session = session_reader([table.relation for table in catalog.tables], models)
    by_model: dict[Relation, list[tuple[str, LoggedWrite]]] = defaultdict(list)
    for write in writes:
        verb, tables = builds.written_by(write.text, session(write.database, write.schema, write.user))
        if len(own := [table for table in tables if table in models]) == 1:
            by_model[own[0]].append((verb, write))
    return {model: _added_up(found) for model, found in by_model.items()}


def _added_up(writes: Collection[tuple[str, LoggedWrite]]) -> BuildCost:
    """An incremental build creates, deletes and inserts, but as a rule does each only once."""
    by_verb = Counter[str]()
    for verb, write in writes:
        by_verb[verb] += int(write.calls)
    seconds, bytes_billed, credits = map(total, zip(*(write.figures for _, write in writes), strict=True))
    return BuildCost(max(by_verb.values()), seconds, bytes_billed, credits, None if seconds is None else "log")
