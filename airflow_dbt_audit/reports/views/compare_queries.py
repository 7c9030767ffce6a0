"""A comparison's report offers the SQL that lists each finding's rows."""

from airflow_dbt_audit.reports.blocks import CodeBlock, Paragraph, Section, Subsections
from airflow_dbt_audit.reports.inline import Inline, element
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.compare_findings import FindingQuery

_ANCHOR = "sql"
_QUERIES_IN_A_LOG = 5
_TITLES = {"added": "Added rows", "removed": "Removed rows", "nonunique_pk": "Repeated keys"}


def queries_section(result: CompareResult, is_page: bool) -> Section:
    shown = result.queries if is_page else result.queries[:_QUERIES_IN_A_LOG]
    parts = [Section(_title(query), CodeBlock(query.sql), anchor=str(at)) for at, query in enumerate(shown)]
    note = None if shown == result.queries else f"the first {len(shown)} of {len(result.queries):,}"
    return Section(
        "SQL for the rows", Paragraph(_advice(result) if shown else None), Subsections(parts), note=note, anchor=_ANCHOR
    )


def query_link(result: CompareResult, status: str, column_name: str | None) -> Inline:
    """Return a page's link to a finding's SQL, if the result has that."""
    for at, query in enumerate(result.queries):
        if (query.status, query.column_name) == (status, column_name):
            return element("span", " ", element("a", "SQL", href=f"#{_ANCHOR}-{at}"), text="")
    return None


def _title(query: FindingQuery) -> str:
    what = _TITLES.get(query.status) or f"Conflicts in {query.column_name}"
    return f"{what} (run on {query.side.upper()})" if query.side else what


def _advice(result: CompareResult) -> str:
    advice = []
    if result.queries[0].side:
        advice.append("The sides are in two places, so these look up the samples. details_table stores every row.")
    if queried := [f"{name}_query" for name, side in (("a", result.a), ("b", result.b)) if not side.relation]:
        used = [name for name in queried if any(name in query.sql for query in result.queries)]
        advice += [f"Put WITH {', '.join(f'{name} AS (...)' for name in used)} first."] if used else []
    return " ".join(advice)
