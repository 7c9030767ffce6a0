"""A report is drawn here as one self-contained page."""

import base64
import hashlib
import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from airflow_dbt_audit.core.wording import one_line, plural, spell_time
from airflow_dbt_audit.reports.blocks import Grid, GridColumn
from airflow_dbt_audit.reports.charts import bar, percent
from airflow_dbt_audit.reports.inline import Element, Inline, element, plain
from airflow_dbt_audit.reports.views import view_of
from airflow_dbt_audit.results.base import Result

_Filled = tuple[GridColumn[Any], Sequence[Inline]]


@dataclass(frozen=True, kw_only=True)
class TaskHeader:
    """A page that Airflow serves says which try of which task instance it shows."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    url: str
    """It leads to the task's page in Airflow."""
    overview_url: str
    state: str | None
    try_number: int
    published_at: datetime | None
    version: str
    """The open page reloads when the server has another version."""
    error: str | None = None

    @property
    def has_failed(self) -> bool:
        """Tell whether the try failed, whatever its check found."""
        return self.error is not None or self.state in ("failed", "up_for_retry")


def as_html(result: Result | Mapping[str, Any], task_header: TaskHeader | None = None) -> str:
    view = view_of(result, is_page=True)
    return _page("result.html", view=view, result=view.result, task_header=task_header)


def notice(title: str, text: str, task_header: TaskHeader | None = None) -> str:
    """Return a page that says why there is no report."""
    return _page("notice.html", title=title, text=text, task_header=task_header)


def content_policy(*, served: bool = False) -> str:
    """Allow only the page's own style sheet and scripts. A page that Airflow serves may also ask about its task."""
    refreshing = f" '{_hash('task.js')}'; connect-src 'self'" if served else ""
    return (
        f"default-src 'none'; style-src '{_hash('page.css')}'; script-src '{_hash('page.js')}'{refreshing}; "
        "base-uri 'none'; form-action 'none'"
    )


def _page(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(values)
    # Half a surrogate pair, which JSON can carry, would make the page impossible to write as UTF-8.
    return page.encode(errors="backslashreplace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("airflow_dbt_audit.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Whatever a template prints, unless it is markup already, is drawn as inline content.
        finalize=lambda value: value if isinstance(value, Markup) else Markup(_draw(value)),
    )
    environment.filters.update(capitalized=_capitalized, percent=percent, plural=plural, time=spell_time)
    environment.globals.update(asset=_asset, bar=bar, content_policy=content_policy, table=_table)
    return environment


def _draw(inline: Inline) -> str:
    """Return HTML in which all text is escaped, and no control character can hide or reorder it."""
    if isinstance(inline, Element):
        attributes = "".join(f' {name}="{_draw(value)}"' for name, value in inline.attributes.items())
        return f"<{inline.tag}{attributes}>{_draw(inline.content)}</{inline.tag}>"
    return "".join(map(_draw, inline)) if isinstance(inline, tuple) else html.escape(one_line(plain(inline)))


def _capitalized(title: Inline) -> Inline:
    """Only our own words are plain text in a title, so a user's name keeps its case."""
    return title[:1].upper() + title[1:] if isinstance(title, str) else title


def _table(grid: Grid[Any]) -> Element:
    by_title: dict[str | int, list[_Filled]] = defaultdict(list)
    hosts = {column.within for column in grid.columns}
    for index, (column, cells) in enumerate(grid.cells()):
        title = plain(column.title)
        by_title[column.within or (title if title in hosts else index)].append((column, cells))
    columns = [list(_page_column(members, index == 0)) for index, members in enumerate(by_title.values())]
    header, *rows = (element("tr", *cells) for cells in zip(*columns, strict=True))
    return element("table", element("thead", header), element("tbody", *rows))


def _page_column(members: Sequence[_Filled], is_first: bool) -> Iterator[Element]:
    """Yield the heading and the cells of one column of the page, which may hold several of the grid's."""
    hosts = [(column, cells) for column, cells in members if not column.within]
    column, own_cells = hosts[0] if hosts else (GridColumn(members[0][0].within, str, css="prose"), ())
    css = "number" if column.is_numeric(own_cells) else column.css
    title = _capitalized(column.title)
    yield element(
        "th", element("span", title, css=f"key {column.tone}") if column.tone else title, css=css, scope="col"
    )
    for cells in zip(*([_inside(member, cell) for cell in cells] for member, cells in members), strict=True):
        tone = "muted" if cells == (0,) else column.tone or ""
        yield element("th" if is_first else "td", *cells, css=f"{css} {tone}".strip(), scope="row" if is_first else "")


def _inside(column: GridColumn[Any], cell: Inline) -> Inline:
    if not column.within or cell in (None, ""):
        return cell
    before, _, after = column.around.partition("{}")
    return element("div", before, cell, after, css=column.css) if column.css else (before, cell, after)


@cache
def _asset(name: str) -> Markup:
    return Markup((files("airflow_dbt_audit.reports") / "templates" / name).read_text(encoding="utf-8"))


def _hash(name: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()
