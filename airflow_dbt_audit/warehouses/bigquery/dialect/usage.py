"""Read BigQuery's INFORMATION_SCHEMA.JOBS, of which each project has one in each region."""

import json
from collections.abc import Sequence
from datetime import timedelta

from sqlglot import exp

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.usage import Columns, LogSql, Period, Referenced, UsageSql

# A script is counted through its statements, each of which is a job, but may alone carry dbt's comment and labels.
_SCRIPTS = """
SELECT l.job_id AS script_id, MAX({text}) AS script_text, MAX({labels}) AS script_labels
FROM {table} AS l WHERE {within} AND {kind} = 'SCRIPT' GROUP BY script_id
"""
_LONGEST_SCRIPT = timedelta(days=1)
_READS_TABLES = "COALESCE({kind}, '') <> 'SCRIPT' AND COALESCE({job_type}, '') <> 'LOAD'"
_LABELS = "ARRAY_TO_STRING(ARRAY(SELECT CONCAT(t.key, ':', COALESCE(t.value, '')) FROM UNNEST({column}) AS t), ',')"
_RECORDS = ("referenced_tables", "referenced_logical_views")
_FROM_ELSEWHERE = """
l.project_id NOT IN ({searched}) AND EXISTS (SELECT 1 FROM UNNEST({read}) AS r WHERE r.project_id IN ({databases}))
"""
# A job with more tables than this need not list them all: https://docs.cloud.google.com/bigquery/docs/reference/rest/v2/Job
_MAX_LISTED = 50
_FAILED = "COALESCE({state}, 'DONE') <> 'DONE' OR {reason} IS NOT NULL"


class JobsSql(LogSql):
    """This class reads a JOBS view, or a copy of one."""

    text_column = "query"
    time_column = "creation_time"
    may_cut_texts = False

    def rows(self, period: Period) -> exp.Select:
        kind = self.text("statement_type")
        rows = self.builder.template(
            "SELECT 1 FROM {table} AS l WHERE {within} AND {reads_tables}",
            table=self.table,
            within=self.within(period),
            reads_tables=self.builder.template(_READS_TABLES, kind=kind, job_type=self.text("job_type")),
        )
        if not self._has_scripts:
            return rows
        within = self.within(Period(period.start and period.start - _LONGEST_SCRIPT, period.end))
        slots = {"text": self.text("query"), "labels": self._labels(), "within": within, "kind": kind}
        scripts = self.builder.template(_SCRIPTS, table=self.table, **slots).subquery("s")
        return rows.join(scripts, on=exp.column("script_id", "s").eq(self.column("parent_job_id")), join_type="left")

    def fields(self) -> dict[str, exp.Expr]:
        labels = self.builder.template(
            "NULLIF(ARRAY_TO_STRING([NULLIF({own}, ''), NULLIF({script}, '')], ','), '')",
            own=self._labels(),
            script=self._of_script("script_labels"),
        )
        reason, read = self._field("error_result", "reason"), self._read()
        return {
            "entry_id": self.entry_id("job_id"),
            "query_text": self.text("query"),
            "script_text": self._of_script("script_text"),
            "shape_hash": self._field("query_info", "query_hashes", "normalized_literals"),
            "user_name": self.text("user_email"),
            "tag_text": labels,
            "database_name": self.text("project_id"),
            "statement_kind": self.builder.template(
                "COALESCE({kind}, NULLIF({job_type}, 'QUERY'))",
                kind=self.text("statement_type"),
                job_type=self.text("job_type"),
            ),
            "referenced": self.builder.template("TO_JSON_STRING({read})", read=read) if read else self.no_text(),
            "is_failed": self.builder.template(_FAILED, state=self.text("state"), reason=reason),
            "is_ours": self.usage.matches(labels, f"(^|,)app:{TAG}(,|$)"),
            "is_dbt": self.usage.matches(labels, "(^|,)dbt_invocation_id:"),
        }

    def costs(self) -> tuple[exp.Expr, exp.Expr, exp.Expr]:
        seconds, _, credits = super().costs()
        return seconds, self.number("total_bytes_billed"), credits

    def _read(self) -> exp.Expr | None:
        """List the tables and views on record: https://docs.cloud.google.com/bigquery/docs/information-schema-jobs"""
        lists = [self.builder.template("COALESCE({c}, [])", c=self.column(c)) for c in _RECORDS if c in self.columns]
        return exp.Anonymous(this="ARRAY_CONCAT", expressions=lists) if lists[1:] else next(iter(lists), None)

    @property
    def _has_scripts(self) -> bool:
        return self.columns.keys() >= {"job_id", "parent_job_id"}

    def _of_script(self, name: str) -> exp.Expr:
        return exp.column(name, "s") if self._has_scripts else self.no_text()

    def _labels(self) -> exp.Expr:
        return self._if_there("labels", _LABELS)

    def _if_there(self, name: str, template: str) -> exp.Expr:
        return self.builder.template(template, column=self.column(name)) if name in self.columns else self.no_text()

    def _field(self, name: str, *path: str) -> exp.Expr:
        """Return a text field of a struct column, or NULL if the table lacks it."""
        found: ColumnType | None = self.columns[name].type if name in self.columns else None
        for field in path:
            found = found and dict(found.fields).get(field)
        return exp.Dot.build([self.column(name), *map(exp.to_identifier, path)]) if found else self.no_text()


class OtherProjectsSql(JobsSql):
    """The organization's other projects may read the models' projects. The view of their jobs has no texts.

    https://docs.cloud.google.com/bigquery/docs/information-schema-jobs-by-organization
    """

    def __init__(
        self, usage: UsageSql, table: exp.Table, columns: Columns, databases: Sequence[str], searched: Sequence[str]
    ) -> None:
        super().__init__(usage, table, columns)
        self._is_wanted = self.builder.template(
            _FROM_ELSEWHERE, read=self._read(), databases=databases, searched=searched
        )

    def texts(self) -> None:
        return None

    def rows(self, period: Period) -> exp.Select:
        return super().rows(period).where(self._is_wanted)


class BigQueryUsageSql(UsageSql):
    """A log table may also be a copy of a JOBS view."""

    log_sources = "airflow_dbt_audit.warehouses.bigquery.logs:BigQueryLogSources"
    literals_matter = "immediate|(table|query)[[:space:]]*[(]"

    def micros(self, column: exp.Expr, described: Column) -> exp.Expr:
        zoned = described.type.kind is Kind.TIMESTAMPTZ
        template = "UNIX_MICROS({time})" if zoned else "UNIX_MICROS(TIMESTAMP({time}, 'UTC'))"
        return self.builder.template(template, time=column)

    def matches(self, text: exp.Expr, pattern: str) -> exp.Expr:
        return self.builder.template("REGEXP_CONTAINS({text}, {pattern})", text=text, pattern=pattern)

    def is_whole(self, recorded: str) -> bool:
        # A cache hit lists nothing.
        return 0 < len(self.referenced(recorded)) < _MAX_LISTED

    def log(self, table: exp.Table, columns: Columns) -> LogSql:
        is_jobs = "query_text" not in columns and columns.keys() >= {JobsSql.text_column, JobsSql.time_column}
        return (JobsSql if is_jobs else LogSql)(self, table, columns)

    def referenced(self, recorded: str) -> list[Referenced]:
        return [
            Referenced(f"{table['project_id']}.{table['dataset_id']}.{table['table_id']}")
            for table in json.loads(recorded) or ()
        ]
