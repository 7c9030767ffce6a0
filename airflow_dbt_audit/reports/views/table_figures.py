"""Reports on many comparisons show each table's figures through these columns and lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.reports.blocks import GridColumn
from airflow_dbt_audit.reports.charts import bar, slices
from airflow_dbt_audit.reports.inline import Inline, Tone, badge, lines, muted, names
from airflow_dbt_audit.reports.views.compare import ROW_TONES
from airflow_dbt_audit.results.table_figures import TableFigures

MOST_LINES = 10


def figure_columns(details: Callable[[Any], Inline]) -> list[GridColumn[Any]]:
    """Return the columns that follow a table's name and verdict."""
    return [
        GridColumn("Rows", lambda table: table.rows and bar(slices(asdict(table.rows), ROW_TONES)), in_text="none"),
        *map(_row_count, ROW_TONES),
        GridColumn("Details", details, in_text="list", within="Findings"),
        GridColumn(
            "Differing columns",
            lambda table: names(table.differing_columns, 5),
            within="Findings",
            around="Columns: {}",
            css="line",
        ),
        GridColumn("Rows in A", lambda t: t.row_counts and t.row_counts.a, within="Rows", around="{} in A", css="note"),
        GridColumn("Rows in B", lambda t: t.row_counts and t.row_counts.b, within="Rows", around="{} in B", css="note"),
        GridColumn(
            "Missing columns",
            lambda table: names(table.missing_columns, 5),
            optional=True,
            within="Findings",
            around="Missing: {}",
            css="line",
        ),
        GridColumn(
            "Waived",
            lambda table: "; ".join(_waivers(table)),
            in_text="list",
            within="Findings",
            around="Waived: {}",
            css="line",
        ),
    ]


def _row_count(status: str) -> GridColumn[Any]:
    """Return the column for a status. Repeated keys are rare, so theirs appears only where there are some."""
    is_repeated = status == "nonunique_pk"
    words = "with a repeated key" if is_repeated else status
    return GridColumn(
        words.capitalize(),
        lambda table: table.rows and getattr(table.rows, status),
        optional=is_repeated,
        within="Rows",
        around=f"{{}} {words}",
        css=f"key {ROW_TONES[status]}",
    )


def is_qualified(table: TableFigures) -> bool:
    """Tell whether the table is not simply equal, even if it passed."""
    return table.equal is False or bool(table.inconclusive)


def verdict(table: TableFigures, tone: Tone) -> Inline:
    """Return the table's status in words. ``tone`` is that of the status."""
    if table.status == "passed" and is_qualified(table):
        return badge("differs, allowed" if table.equal is False else "inconclusive, allowed", "warn")
    if table.status == "passed" and table.equal:
        return badge("equal, with waivers" if table.waivers else "equal", "good")
    return badge(table.status.replace("_", " "), tone)


def details(table: TableFigures, *, is_page: bool) -> Inline:
    """Return the comparison's headline, with its doubts and warnings."""
    detail = table.detail if is_page or table.status != "passed" or not table.equal else None
    reasons = [each.detail for each in table.inconclusive if each.detail not in (detail or "")]
    return lines([detail, _repeats(table), *reasons, *map(muted, table.warnings[: None if is_page else 3])])


def detail_lines(tables: Iterable[tuple[str, TableFigures]]) -> list[str]:
    """Return a summary's line for each of the first tables, which are given with their names."""
    texts = [" ".join(filter(None, [f"- {name}: {table.detail}", _repeats(table)])) for name, table in tables]
    return first_lines(texts, "- and {:,} more")


def waiver_lines(tables: Iterable[tuple[str, TableFigures]]) -> list[str]:
    """Return a summary's line for each waiver, with the names of the tables that have it."""
    waived: Mapping[str, list[str]] = defaultdict(list)
    for name, table in tables:
        for text in _waivers(table):
            waived[text].append(name)
    texts = [f"Waived for {listing(holders)}: {text}." for text, holders in waived.items()]
    return first_lines(texts, "The report has {:,} more waivers.")


def connections(tables: Iterable[TableFigures]) -> list[str]:
    pairs = {(table.a_conn_id, table.b_conn_id) for table in tables if table.a_conn_id}
    return [f"A on {a}, B on {b}" for a, b in sorted(pairs)]


def first_lines(items: Sequence[str], rest: str) -> list[str]:
    """Return the first lines, and count the others in the words ``rest``."""
    more = len(items) - MOST_LINES
    return [*items[:MOST_LINES], *([rest.format(more)] if more > 0 else [])]


def _waivers(table: TableFigures) -> list[str]:
    columns = [each.column_name for each in table.waivers if each.kind == "excluded_column" and each.column_name]
    if len(columns) <= MOST_LINES:
        return [each.detail for each in table.waivers]
    others = [each.detail for each in table.waivers if each.kind != "excluded_column"]
    return [*others, f"{listing(columns, MOST_LINES)} left out"]


def _repeats(table: TableFigures) -> str | None:
    """Say which side's key repeats, as it does after a join that fans out."""
    counts, rows = table.row_counts, table.rows
    if not (counts and rows and table.repeated_keys and (keys := table.repeated_keys.keys)):
        return None
    paired = rows.identical + rows.modified
    held = {"A": counts.a - paired - rows.removed, "B": counts.b - paired - rows.added}
    sides = " and ".join(side for side, count in held.items() if count > keys) or "one side or the other"
    return (
        f"The key repeats in {sides}: {plural(keys, 'key has', 'keys have')} {plural(held['A'], 'row')} in A and "
        f"{held['B']:,} in B. In all, A has {plural(counts.a, 'row')} and B {counts.b:,}."
    )
