"""A comparison's report says why the sides differ and what limits its verdict, then gives counts, samples and SQL."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from decimal import Context, Decimal

from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.reports.blocks import Bullets, Grid, GridColumn, Overview, Paragraph, Section
from airflow_dbt_audit.reports.charts import Slice, bar, percent
from airflow_dbt_audit.reports.inline import Inline, Tone, aside, badge, code, element, muted, plain, sortable
from airflow_dbt_audit.reports.views import compare_summary as wording
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.reports.views.compare_queries import queries_section, query_link
from airflow_dbt_audit.reports.views.compare_samples import SampleTables
from airflow_dbt_audit.results.compare import CompareResult, SideName
from airflow_dbt_audit.results.compare_findings import ColumnResult, ColumnSums, RowStatuses, SchemaEntry

_STATUSES: dict[str, tuple[str, str, Tone]] = {
    "identical": ("✅", "identical", "good"),
    "modified": ("❌", "modified", "warn"),
    "added": ("🆕", "added (only in B)", "info"),
    "removed": ("🚫", "removed (only in A)", "bad"),
    "nonunique_pk": ("🔁", "set aside (key repeats)", "odd"),
}
ROW_TONES = {status: tone for status, (*_, tone) in _STATUSES.items()}
# A column's bar has the buckets with a tone. The missing keys are the same for every column, and in the bar of rows.
_BUCKETS: dict[str, tuple[str, Tone | None]] = {
    "perfect_match": ("match", "good"),
    "both_null": ("both null", "good"),
    "values_differ": ("values differ", "warn"),
    "null_in_a_only": ("null in A only", "info"),
    "null_in_b_only": ("null in B only", "bad"),
    "missing_from_a": ("missing from A", None),
    "missing_from_b": ("missing from B", None),
}
_KEY_SOURCES = {"constraint": "a dbt constraint", "unique_key": "dbt's unique_key", "test": "a dbt unique test"}


class CompareView(View[CompareResult]):
    title = "Comparison"

    def summary_lines(self) -> Iterator[str]:
        return wording.summary_lines(self.result)

    def heading(self) -> str:
        """Return the headline without "Passed: " or "Failed: ", which the page's badge already says."""
        return self.headline.partition(": ")[2]

    def tone(self) -> Tone:
        return "warn" if wording.is_qualified(self.result) else "good" if self.result.equal else "none"

    def facts(self) -> dict[str, Inline]:
        result, (a, b) = self.result, wording.labels(self.result)
        counts, window, details = result.row_counts, result.window, result.details
        facts: dict[str, Inline] = {
            "A (old)": _side(result.a, a, counts.a if counts else None),
            "B (new)": _side(result.b, b, counts.b if counts else None),
            "Key": self._key() if result.rows else None,
            "Depth": result.depth if result.depth != "rows" else None,
            "Not expected": wording.unexpected(result),
            "Allowed": " ".join(wording.what_is_allowed(result)),
            "Transfer": result.transfer.detail if result.transfer else None,
            # A log and a comment have a date of their own.
            "Compared on": str(result.compared_on) if result.compared_on and self.is_page else None,
        }
        if window and window.start is not None:
            facts["Window"] = code(window.column), f" from {window.start} to {window.end}"
        if details:
            facts["Details"] = (
                "in ",
                code(details.table),
                ", under the comparison_id ",
                code(repr(details.comparison_id)),
            )
        return facts

    def sections(self) -> Iterator[Section]:
        result = self.result
        yield self._explanations()
        yield Section("Inconclusive", Bullets([(badge(x.reason, "bad"), ": ", x.detail) for x in result.inconclusive]))
        yield Section("Waived", Bullets(wording.waiver_phrases(result)))
        yield Section("Not checked", Bullets(result.unchecked))
        if result.rows and result.rows != RowStatuses():
            yield self._rows(result.rows)
        yield self._columns()
        yield self._sums()
        if result.depth != "schema":
            changed = [entry for entry in result.schema if not (entry.type_match or entry.excluded)]
            yield Section("Schema differences", _schema(changed))
        yield from SampleTables(result, self.is_page).sections()
        yield queries_section(result, self.is_page)
        if result.depth == "schema" or self.is_page:
            yield Section("Schema", _schema(result.schema), fold="closed" if result.rows else "open")

    def _emoji(self, emoji: str) -> str:
        """A page has colours in place of emojis."""
        return f"{emoji} " if self.result.emojis and not self.is_page else ""

    def _key(self) -> Inline:
        if not (key := self.result.primary_key):
            return "none, so a changed row counts as one removed and one added"
        source = _KEY_SOURCES.get(self.result.primary_key_source or "")
        return code(", ".join(key)), muted(f", taken from {source}") if source else None

    def _explanations(self) -> Section:
        result, most = self.result, 1000 if self.is_page else 20
        explanations = wording.in_reading_order(result)
        items: list[Inline] = [
            (
                each.text,
                aside(badge("expected", "good") if wording.is_expected(result, each) else None),
                query_link(result, each.status, each.column_name),
            )
            for each in explanations[:most]
        ]
        rest = len(explanations) - most
        return Section("Explanations", Bullets(items), Paragraph(f"There are {rest:,} more." if rest > 0 else None))

    def _sums(self) -> Section:
        columns = [(each.column_name, each.sums) for each in wording.conflicting_columns(self.result) if each.sums]
        grid = Grid(
            columns,
            [
                GridColumn("column", lambda pair: code(pair[0])),
                GridColumn("sum in A", lambda pair: _figure(pair[1].a), css="number"),
                GridColumn("sum in B", lambda pair: _figure(pair[1].b), css="number"),
                GridColumn("change", lambda pair: _change(pair[1]), css="number"),
            ],
        )
        return Section("Sums", grid, note="over all rows of each side")

    def _rows(self, rows: RowStatuses) -> Section:
        counts = asdict(rows)
        parts = [
            Slice(self._emoji(emoji) + words, counts[status], tone)
            for status, (emoji, words, tone) in _STATUSES.items()
            # Without a key no row can be modified, so a count of 0 would mislead.
            if counts[status] or (status != "nonunique_pk" and (status != "modified" or self.result.primary_key))
        ]
        return Section("Rows", Overview(parts, unit="rows"))

    def _columns(self) -> Section:
        worst = wording.conflicting_columns(self.result)
        columns = [*worst, *(column for column in self.result.columns or () if not column.has_difference)]
        if columns and not any(each.perfect_match or each.conflicting_values for each in columns):
            return Section("Columns", Paragraph("No key occurs once on each side, so no column has counts."))
        grid = Grid(
            columns,
            [
                GridColumn("column", self._column_name),
                GridColumn("keys that both sides have", _column_bar, in_text="none", css="wide"),
                GridColumn("agree", _agreement, css="share"),
                *map(_bucket, _BUCKETS),
                # A result that was cut has no buckets, but still has their sum.
                GridColumn(
                    "conflicts", lambda c: None if c.values else c.conflicting_values, optional=True, tone="warn"
                ),
            ],
        )
        return Section("Columns", grid, note=f"{len(worst):,} of {len(columns):,} with conflicts")

    def _column_name(self, column: ColumnResult) -> Inline:
        is_expected = column.has_difference and wording.expects_column(self.result, column.column_name)
        emoji = self._emoji("🟡" if is_expected else "❌" if column.has_difference else "✅")
        return emoji, code(column.column_name), aside(badge("expected", "good") if is_expected else None)


def _figure(total: str | None) -> Inline:
    return "none" if total is None else sortable(f"{Decimal(total):,}", float(total))


def _change(sums: ColumnSums) -> Inline:
    a, b = Decimal(sums.a or 0), Decimal(sums.b or 0)
    if not (a.is_finite() and b.is_finite()):
        return None
    if a == b:
        return "none"
    change = Context(prec=200).subtract(b, a)
    share = change / abs(a) if a else None
    in_percent = share and (f"{share:+,.2%}" if abs(share) >= Decimal("0.0001") else "under 0.01%")
    return sortable((f"{change:+,}", aside(muted(in_percent) if in_percent else None)), float(change))


def _side(side: SideName, label: str, rows: int | None) -> Inline:
    relation = code(side.relation, "muted") if side.relation != side.label else None
    return code(label), aside(relation), None if rows is None else muted(f", {plural(rows, 'row')}")


def _agreement(column: ColumnResult) -> str | None:
    paired = column.perfect_match + column.conflicting_values
    return percent(column.perfect_match, paired).rjust(7) if paired else None


def _bucket(name: str) -> GridColumn[ColumnResult]:
    words, tone = _BUCKETS[name]
    return GridColumn(words, lambda c: c.values and getattr(c.values, name).count, optional=True, tone=tone)


def _column_bar(column: ColumnResult) -> Inline:
    if not (buckets := column.values):
        return bar(
            [Slice("match", column.perfect_match, "good"), Slice("conflicts", column.conflicting_values, "warn")]
        )
    return bar([Slice(words, getattr(buckets, name).count, tone) for name, (words, tone) in _BUCKETS.items() if tone])


def _schema(entries: Sequence[SchemaEntry]) -> Grid[SchemaEntry]:
    return Grid(
        entries,
        [
            GridColumn("column", lambda entry: code(entry.column_name)),
            GridColumn("position in A", lambda entry: entry.a_position),
            GridColumn("type in A", lambda entry: code(entry.a_type)),
            GridColumn("position in B", lambda entry: entry.b_position),
            GridColumn("type in B", lambda entry: code(entry.b_type)),
            GridColumn("note", _schema_notes),
        ],
    )


def _schema_notes(entry: SchemaEntry) -> Inline:
    is_shared = entry.in_a and entry.in_b
    is_renamed = is_shared and str(entry.b_column_name).lower() != entry.column_name.lower()
    notes: list[tuple[bool, Inline]] = [
        (not entry.in_b, badge("only in A", "none" if entry.excluded else "bad")),
        (not entry.in_a, badge("only in B", "info")),
        (is_shared and not entry.type_match, badge("types differ", "warn")),
        (is_shared and not entry.position_match, muted("moved")),
        (is_renamed, (code(entry.b_column_name), " in B")),
        (entry.excluded, badge("left out", "none")),
    ]
    shown = [note for applies, note in notes if applies]
    return element("span", *((note, " ") for note in shown), text=", ".join(map(plain, shown)))
