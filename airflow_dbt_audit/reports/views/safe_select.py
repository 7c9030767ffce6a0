"""The report of a safe select shows the columns that are not read as usual, and the SQL."""

from collections.abc import Iterator

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.reports.blocks import CodeBlock, Grid, GridColumn, Section
from airflow_dbt_audit.reports.inline import badge, code
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.safe_select import SafeSelectResult


class SafeSelectView(View[SafeSelectResult]):
    title = "Safe select"

    def summary_lines(self) -> Iterator[str]:
        table, columns = self.result.table, self.result.columns
        if self.result.table_missing:
            yield f"{table} is missing: a query with no rows stands in for it."
            return
        if missing := [column.column_name for column in columns if column.read_from is None]:
            yield f"{table}: {len(missing):,} of {plural(len(columns), 'used column')} missing."
            yield f"Defaults stand in for {listing(missing, 10)}."
        else:
            yield f"{table}: no used column is missing."
        if renamed := [f"{each.column_name} from {each.read_from}" for each in columns if each.status == "renamed"]:
            yield f"Read under another name: {listing(renamed, 10)}."

    def sections(self) -> Iterator[Section]:
        defaults = self.result.missing_defaults
        columns = Grid(
            [column for column in self.result.columns if column.status != "present"],
            [
                GridColumn("column", lambda column: code(column.column_name)),
                GridColumn("status", lambda column: badge(column.status, "warn")),
                GridColumn("read as", lambda column: code(column.read_from or defaults[column.column_name])),
            ],
        )
        yield Section("Columns", columns)
        yield Section("Select list", CodeBlock(self.result.select_list))
        yield Section("Query", CodeBlock(self.result.query))
