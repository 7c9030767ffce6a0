"""A view says what a kind of result shows. It knows nothing of how each format draws that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.reports.blocks import Bullets, Paragraph, Section
from airflow_dbt_audit.reports.inline import Inline, Tone
from airflow_dbt_audit.reports.text import MarkdownWriter, TextWriter
from airflow_dbt_audit.results.base import Result

_Result = TypeVar("_Result", bound=Result)


@dataclass
class View(ABC, Generic[_Result]):
    """Every report has the summary's first line, then the facts, the sections and the result's warnings."""

    title: ClassVar[str]
    has_verdict: ClassVar[bool] = True
    """The page says "Passed" or "Failed"."""

    result: _Result
    view_of: Callable[[Result | Mapping[str, Any]], "View[Any]"]
    """It gives the view of a result that this one holds."""
    is_page: bool = False
    """A page can fold and scroll, so it has room for more rows than a log. What both show is the same."""

    @abstractmethod
    def summary_lines(self) -> Iterable[str]:
        """Yield the lines of the result's summary, with the verdict first."""

    def facts(self) -> Mapping[str, Inline]:
        """Return what was checked and how, by name. An empty fact is left out."""
        return {}

    def sections(self) -> Iterable[Section]:
        return ()

    def tone(self) -> Tone:
        """Return the colour of a page that passed, which is green only if there is nothing to look at."""
        return "none"

    def heading(self) -> str:
        return self.headline

    @cached_property
    def headline(self) -> str:
        return self.result.summary.partition("\n")[0]

    def summary(self) -> str:
        return "\n".join(map(one_line, self.summary_lines()))

    def text(self) -> str:
        return TextWriter().write(self.whole())

    def markdown(self) -> str:
        return MarkdownWriter().write(self.whole())

    def whole(self) -> list[Section]:
        """Return the report as nothing but sections."""
        facts = Bullets([(name, ": ", value) for name, value in self.facts().items() if value])
        warnings = Section("Warnings", Bullets(self.result.warnings))
        return [Section("", Paragraph(self.headline), facts), *self.sections(), warnings]
