"""The layout of a change audit, and its abridged form for a pull request."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_dbt_audit.reports.document import (
    Block,
    Bullets,
    Grid,
    Heading,
    Layout,
    Paragraph,
    as_markdown,
    listing,
    plural,
)

#: GitHub's limit is this many characters; counting bytes is safe however those are counted.
MAX_COMMENT_BYTES = 65_536

_WORDS = {
    "failed": "failed",
    "error": "could not be compared",
    "not_reported": "never reported",
    "passed": "passed",
    "new": "new",
    "deleted": "deleted",
    "skipped": "skipped",
}
_ROW_STATUSES = ("identical", "modified", "added", "removed")

Model = Mapping[str, Any]


def headline(passed: bool, counts: Mapping[str, int]) -> str:
    """The verdict in one line."""
    verdict = f"Change audit {'passed' if passed else 'failed'}"
    if not any(counts.values()):
        return f"{verdict}: no model changed."
    parts = ", ".join(f"{counts[status]:,} {words}" for status, words in _WORDS.items() if counts[status])
    return f"{verdict}: of {plural(sum(counts.values()), 'model')}, {parts}."


def as_comment(result: Mapping[str, Any]) -> str:
    """Markdown with as many of the models, worst first, as a pull-request comment holds."""

    def markdown(shown: int) -> str:
        return as_markdown([*_layout(result, shown), *_section("Warnings", result["warnings"])])

    def size(shown: int) -> int:
        return len(markdown(shown).encode())

    everything = len(result["models"])
    if size(everything) <= MAX_COMMENT_BYTES:
        return markdown(everything)
    return markdown(bisect_right(range(1, everything), MAX_COMMENT_BYTES, key=size))


def _layout(result: Mapping[str, Any], shown: int | None = None) -> list[Block]:
    models = result["models"][:shown]
    compared = [model for model in models if model["map_index"] is not None]
    others = [model for model in models if model["map_index"] is None]
    blocks: list[Block] = [Heading(headline(result["passed"], result["counts"]))]
    if compared:
        header = ["Model", "Result", "Why", *(status.capitalize() for status in _ROW_STATUSES), "Differing columns"]
        blocks.append(Grid(header, [_row(model) for model in compared]))
    blocks += _section("Details", [f"{model['model']}: {note}" for model in compared for note in _notes(model)])
    blocks += _section("Not compared", [_not_compared(model) for model in others])
    if left_out := len(result["models"]) - len(models):
        blocks.append(Paragraph(f"{plural(left_out, 'more model')} did not fit here. The task's log lists them all."))
    if result["exposures"]:
        blocks.append(Paragraph(f"Exposures downstream: {listing(result['exposures'], 20)}."))
    return blocks


def _section(title: str, items: Sequence[str]) -> list[Block]:
    return [Heading(title), Bullets(items)] if items else []


def _row(model: Model) -> list[Any]:
    verdict = model["status"].replace("_", " ")
    if model["status"] == "passed" and model["equal"] is not None:
        verdict = "equal" if model["equal"] else "differs, allowed"
    rows = [(model["rows"] or {}).get(status) for status in _ROW_STATUSES]
    return [model["model"], verdict, "; ".join(model["reasons"]), *rows, listing(model["differing_columns"])]


def _notes(model: Model) -> list[str]:
    detail = [model["detail"]] if model["detail"] and not model["equal"] else []
    return [*detail, *model["warnings"][:3]]


def _not_compared(model: Model) -> str:
    reasons = f" ({'; '.join(model['reasons'])})" if model["reasons"] else ""
    return f"{model['model']}: {model['change']}{reasons}. {model['detail'] or ''}".rstrip()


LAYOUTS: dict[str, Layout] = {"change_audit": _layout}
