"""The report on two schemas names both sides and every waiver, and lists each table, the worst first."""

from collections.abc import Iterator

from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.reports.blocks import Bullets, Grid, GridColumn, Overview, Section
from airflow_dbt_audit.reports.charts import slices
from airflow_dbt_audit.reports.inline import Inline, Tone, badge, code, names
from airflow_dbt_audit.reports.views import table_figures
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult, SchemaSide, TableComparison

_STATUSES: dict[str, tuple[str, Tone]] = {
    "failed": ("failed", "bad"),
    "error": ("could not be compared", "odd"),
    "only_in_a": ("only in A", "bad"),
    "only_in_b": ("only in B", "info"),
    "passed": ("passed", "good"),
}
_TONES = {status: tone for status, (_, tone) in _STATUSES.items()}


class SchemaCompareView(View[SchemaCompareResult]):
    title = "Schema comparison"

    def summary_lines(self) -> Iterator[str]:
        result, counts = self.result, self.result.counts
        parts = ", ".join(f"{counts[each]:,} {words}" for each, (words, _) in _STATUSES.items() if counts.get(each))
        verdict = "failed" if not result.passed else "passed, with waivers" if self._has_waivers else "passed"
        yield f"Schema comparison {verdict}: of {plural(sum(counts.values()), 'table')}, {parts}."
        yield f"A is {_side(result.a)}, and B is {_side(result.b)}."
        notable = (each for each in result.tables if each.status != "passed" or not each.equal)
        yield from table_figures.detail_lines((each.table, each) for each in notable)
        yield from (f"Waived: {waiver.detail}." for waiver in result.waivers)
        yield from table_figures.waiver_lines((each.table, each) for each in result.tables)
        yield from result.warnings

    @property
    def _has_waivers(self) -> bool:
        return bool(self.result.waivers) or any(
            each.waivers or not each.equal for each in self.result.tables if each.status == "passed"
        )

    def tone(self) -> Tone:
        return "warn" if any(map(table_figures.is_qualified, self.result.tables)) else "good"

    def facts(self) -> dict[str, Inline]:
        return {"A (old)": _side(self.result.a), "B (new)": _side(self.result.b)}

    def sections(self) -> Iterator[Section]:
        yield Section("Waivers", Bullets([waiver.detail for waiver in self.result.waivers]))
        columns: list[GridColumn[TableComparison]] = [
            GridColumn("Table", lambda table: code(table.table)),
            GridColumn("Result", _verdict),
            GridColumn("Key", _key, within="Table", around="Key: {}", css="note"),
            *table_figures.figure_columns(self._details),
        ]
        yield Section(
            "Tables",
            Overview([part for part in slices(self.result.counts, _TONES) if part.size]),
            Grid(self.result.tables, columns, subject=lambda table: table.table),
            note="worst first",
        )

    def _details(self, table: TableComparison) -> Inline:
        return table_figures.details(table, is_page=self.is_page)


def _side(side: SchemaSide) -> str:
    return f"{side.schema} on {side.conn_id} ({side.warehouse})"


def _verdict(table: TableComparison) -> Inline:
    words, tone = _STATUSES[table.status]
    if table.carried_over:
        return badge("equal earlier", "info")
    return badge(words, tone) if table.status.startswith("only") else table_figures.verdict(table, tone)


def _key(table: TableComparison) -> Inline:
    return names(table.primary_key) if table.primary_key else "whole rows" if table.rows else None
