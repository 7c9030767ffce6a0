"""Layouts of safe select results."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_dbt_audit.reports.document import Block, Code, Grid, Heading, Layout, Paragraph, listing, one_line, plural


def summary(table: str, columns: Sequence[Mapping[str, Any]], *, table_missing: bool) -> str:
    """The verdict, then the columns that are not read as usual."""
    defaulted = [column["column_name"] for column in columns if column["read_from"] is None]
    renamed = [
        f"{column['column_name']} from {column['read_from']}" for column in columns if column["status"] == "renamed"
    ]
    if table_missing:
        return one_line(f"{table} is missing: a query with no rows stands in for it.")
    total = plural(len(columns), "used column")
    lines = [
        f"{table}: {len(defaulted):,} of {total} missing." if defaulted else f"{table}: no used column is missing."
    ]
    lines += [f"Defaults stand in for {listing(defaulted, 10)}."] if defaulted else []
    lines += [f"Read under another name: {listing(renamed, 10)}."] if renamed else []
    return "\n".join(map(one_line, lines))


def _layout(result: Mapping[str, Any]) -> list[Block]:
    substituted = [
        (
            column["column_name"],
            column["status"],
            column["read_from"] or result["missing_defaults"][column["column_name"]],
        )
        for column in result["columns"]
        if column["status"] != "present"
    ]
    return [
        Paragraph(result["summary"].splitlines()[0]),
        *([Grid(("column", "status", "stand-in"), substituted)] if substituted else []),
        Heading("Select list"),
        Code(result["select_list"]),
        Heading("Query"),
        Code(result["query"]),
    ]


LAYOUTS: dict[str, Layout] = {"safe_select": _layout}
