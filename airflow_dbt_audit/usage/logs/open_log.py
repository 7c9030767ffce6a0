"""Find the query log that a check is to read, and learn what it may lack."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.core.types import MOMENTS
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.usage import spell_length
from airflow_dbt_audit.usage.logs import server_log_records as records
from airflow_dbt_audit.usage.logs.gaps import holes
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.logs.server_log import open_server_log
from airflow_dbt_audit.usage.logs.snapshots.query_log import open_snapshots
from airflow_dbt_audit.usage.logs.snapshots.tables import holds_snapshots
from airflow_dbt_audit.usage.model_catalog import describe, looker
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage_log import Columns, LogSql
from airflow_dbt_audit.warehouse.protocol import Warehouse

_HOLE = "It has no row for that time. Load what is missing, or raise max_log_lag if nothing ran for so long."
_OTHER_PROJECTS = (
    "Other projects may read it, and their jobs cannot be seen. Grant roles/bigquery.resourceViewer on the "
    "organization, or name every reading project in projects and set projects_complete=True."
)


def check_log_choice(warehouse: Warehouse, options: UsageArguments) -> None:
    """Refuse, before any query, what this warehouse's log cannot give."""
    usage, title = warehouse.dialect.usage, warehouse.dialect.title
    if (options.projects or options.regions or options.projects_complete) and not usage.has_projects:
        raise InputError(f"{title} has one query log, so it takes neither projects nor regions.")
    if options.log_files and not usage.server_log:
        raise InputError(f"log_files takes the csvlog or jsonlog of Postgres, not of {title}. Give log_table.")
    if options.log_table or options.log_files:
        return
    if usage.retention is None:
        snapshots = (
            ", or one that QueryLogSnapshotOperator fills; or log_files, the server's own log" if usage.counters else ""
        )
        raise InputError(
            f"{title} keeps no query log. Give log_table: a table with query_text and start_time{snapshots}."
        )
    if options.length > usage.retention:
        raise InputError(
            f"{title} keeps its query log for {usage.retention.days} days, so the window cannot be "
            f"{spell_length(options.length)}. Shorten it, or give a log_table that goes back further."
        )


@contextmanager
def open_log(
    catalog: Catalog,
    options: UsageArguments,
    manifest: Manifest | None,
    models: Sequence[Relation],
    regions: Sequence[str],
    warnings: list[str],
) -> Iterator[QueryLog]:
    """The log, for as long as the block lasts. ``regions`` are where the models lie."""
    warehouse, own = catalog.warehouse, None
    with ExitStack() as cleanup:
        if options.log_files:
            name, lines = records.of_files(options.log_files, warehouse, warnings)
            query_log = cleanup.enter_context(open_server_log(catalog, options, name, lines))
        elif options.log_table:
            table = catalog.table(relation_of(options.log_table, manifest))
            query_log, own = _open_table(catalog, options, table, cleanup), table.relation
        else:
            query_log = _open_own_log(catalog, options, models, regions, warnings)
        query_log.stored_tables = lambda: _stored_tables(catalog, models[0].database, own)
        query_log.blind_spots += filter(None, [warehouse.dialect.usage.unseen_reads])
        yield query_log


def _open_table(catalog: Catalog, options: UsageArguments, table: Table, cleanup: ExitStack) -> QueryLog:
    """The table that the user named: a log of their own, a copy of the server's, or our snapshots."""
    warehouse, dialect = catalog.warehouse, catalog.warehouse.dialect
    label, columns = catalog.label(table.relation), {column.name.strip().lower(): column for column in table.columns}
    query_log = QueryLog(warehouse, options, grant="SELECT on it and the use of its schema")
    if holds_snapshots(columns):
        open_snapshots(query_log, catalog, options, label, columns)
    elif dialect.usage.server_log and records.holds_csvlog(columns):
        with query_log.reading(label, None):
            lines = records.of_table(warehouse, LogSql(dialect.usage, dialect.table(table.relation), columns))
            query_log = cleanup.enter_context(open_server_log(catalog, options, label, lines))
    else:
        part = _checked(label, dialect.usage.log(dialect.table(table.relation), columns))
        query_log.gaps += holes(query_log.add(label, part), options, _HOLE)
    _note_policies(query_log, warehouse, table.relation, columns)
    return query_log


def _note_policies(query_log: QueryLog, warehouse: Warehouse, table: Relation, columns: Columns) -> None:
    """A mask matters only on the text. One on the user merely counts more queries as people's."""
    texts = [
        warehouse.dialect.column(columns[name].name) for name in ("query_text", "query", "message") if name in columns
    ]
    policies = warehouse.policies(warehouse.dialect.sql("SELECT {texts} FROM {table}", texts=texts, table=table))
    query_log.blind_spots += policies.unchecked
    query_log.omissions += [
        f"The log may lack queries, since {policy} applies to this connection. Read it with a role that sees all."
        for policy in policies.found
    ]


def _open_own_log(
    catalog: Catalog, options: UsageArguments, models: Sequence[Relation], regions: Sequence[str], warnings: list[str]
) -> QueryLog:
    warehouse, usage = catalog.warehouse, catalog.warehouse.dialect.usage
    query_log, look = QueryLog(warehouse, options, usage.grant, usage.delay), looker(warehouse)
    databases = sorted({model.database for model in models})
    if usage.has_projects:
        query_log.projects = tuple(options.projects or sorted({*databases, catalog.namespace.database or databases[0]}))
    searched: Sequence[str | None] = sorted(
        {*regions, *(each.removeprefix("region-") for each in options.regions or ())}
    )
    for region in searched or [None]:
        for name, view in usage.own_logs(query_log.projects, region).items():
            with query_log.reading(name, region):
                part = usage.log(view, describe(warehouse, view), look)
            if not query_log.add(name, _checked(name, part), region):
                warnings.append(f"{name} has no rows.")
        with warehouse.in_region(region):
            outside = (
                {} if options.projects_complete else usage.outside_logs(databases, query_log.projects, region, look)
            )
        for name, part in outside.items():
            query_log.add_outside(name, part, region)
        if usage.has_projects and not (outside or options.projects_complete):
            query_log.omissions.append(_OTHER_PROJECTS)
    for database in databases:
        schemas = sorted({model.schema for model in models if model.database == database})
        for query in usage.unlogged_tables(database, schemas, look):
            query_log.doubted |= {Relation(database, schema, name): why for schema, name, why in warehouse.fetch(query)}
    return query_log


def _stored_tables(catalog: Catalog, database: str, log_table: Relation | None) -> set[Relation]:
    """Without the log's own tables, which may have been filled after the backup that they tell of."""
    tables = catalog.warehouse.tables(database, catalog.schemas(database))
    stored = {table.relation for table in tables if table.kind == "table"}
    return {each for each in stored if log_table not in (each, each._replace(name=each.name.rsplit("__", 1)[0]))}


def _checked(name: str, part: LogSql) -> LogSql:
    columns = part.columns
    for needed in (part.text_column, part.time_column):
        if needed not in columns:
            raise InputError(
                f"{name} is not a query log: it has no column {needed}.{nearest(needed, columns)} "
                "A log_table needs query_text and start_time; a view can rename them."
            )
    time = part.columns[part.time_column]
    if time.type.kind not in MOMENTS:
        raise InputError(
            f"In {name}, {time.name} is {time.type.sql}, not a timestamp. Cast it in a view, and name that."
        )
    return part
