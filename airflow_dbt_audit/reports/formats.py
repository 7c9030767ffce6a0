"""The formats in which a result can be written."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from airflow_dbt_audit.core.arguments import choice
from airflow_dbt_audit.reports.change_audit import as_comment
from airflow_dbt_audit.reports.document import as_markdown, as_text
from airflow_dbt_audit.reports.html import as_html
from airflow_dbt_audit.reports.layouts import blocks


def _markdown(result: Mapping[str, Any]) -> str:
    return as_comment(result) if result["kind"] == "change_audit" else as_markdown(blocks(result))


FORMATS: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "text": lambda result: as_text(blocks(result)),
    "markdown": _markdown,
    "json": lambda result: json.dumps(result, indent=2),
    "html": as_html,
}
_BY_SUFFIX = {".txt": "text", ".md": "markdown", ".json": "json"}


def render(result: Any, format_name: str) -> str:
    """A result's ``to_dict()``, such as one pulled from an XCom, as text, markdown, json or html."""
    return FORMATS[choice("The format", format_name, FORMATS)](
        result if isinstance(result, Mapping) else result.to_dict()
    )


def format_of(suffix: str) -> str:
    """The format that a file name's ending asks for; HTML unless it asks for another."""
    return _BY_SUFFIX.get(suffix.lower(), "html")


class _Interim:
    def __init__(self, result: Any) -> None:
        self.result = result

    def summary(self) -> str:
        from airflow_dbt_audit.core.wording import listing, one_line, plural
        from airflow_dbt_audit.reports import change_audit, compare, doctor, safe_select, usage
        from airflow_dbt_audit.reports import drift_wording as w
        from airflow_dbt_audit.results.base import as_plain

        r = self.result
        plain = {
            "compare": compare.summarise,
            "change_audit": change_audit.summarise,
            "doctor": doctor.summarise,
            "usage": usage.usage_summary,
            "query_log_snapshot": usage.snapshot_summary,
            "safe_select": lambda p: safe_select.summary(p["table"], p["columns"], table_missing=p["table_missing"]),
        }
        if r.kind in plain:
            return plain[r.kind](as_plain(r))
        if r.kind == "profile":
            counts = f"{plural(r.table_count, 'table')} with {plural(r.column_count, 'column')}"
            lines = [f"Profiled {counts} as {r.profile_name!r} in {r.profile_table}."]
            lines += [f"Entered in {r.base_profile!r}: {listing(r.new_tables)}."] * bool(r.new_tables)
            lines += [f"Missing: {listing(r.missing_tables)}."] * bool(r.missing_tables)
            return "\n".join(map(one_line, lines))
        if r.kind == "drift":
            if not r.changes:
                retired = f" {w.still_missing(r.retired_columns)}" if r.retired_columns else ""
                return f"No schema drift in {plural(r.tables_checked, 'table')}.{retired}"
            return "\n".join([f"Schema drift: {w.overview(r.changes)}", *w.change_lines(r.changes)])
        if r.kind == "accept":
            if not r.has_findings:
                return f"Nothing to accept into {r.base_profile!r}."
            sizes = {"change": len(r.changes), "rename": len(r.renames)}
            accepted = " and ".join(plural(count, noun) for noun, count in sizes.items() if count)
            renames = w.bullets([f"{each.table}.{each.column} is read from {each.renamed_to}" for each in r.renames])
            return "\n".join([f"Accepted {accepted} into {r.base_profile!r}.", *w.change_lines(r.changes), *renames])
        return (
            f"History of {plural(len(r.relations), 'table')}: {plural(len(r.snapshots), 'snapshot')}, "
            f"{plural(len(r.changes), 'change')}."
        )

    def to_text(self) -> str:
        return render(self.result, "text")

    def to_markdown(self) -> str:
        return render(self.result, "markdown")

    def to_html(self) -> str:
        return render(self.result, "html")


def view_of(result: Any, *, is_page: bool = False) -> Any:
    return _Interim(result)
