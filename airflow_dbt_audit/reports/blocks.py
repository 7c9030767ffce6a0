"""A report is made of sections, and a section of blocks. A block with nothing in it is left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from airflow_dbt_audit.reports.charts import Slice
from airflow_dbt_audit.reports.inline import Inline, Tone

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Paragraph:
    content: Inline
    css: str = ""


@dataclass(frozen=True)
class Bullets:
    content: Sequence[Inline]


@dataclass(frozen=True)
class CodeBlock:
    content: str


@dataclass(frozen=True)
class Overview:
    """On the page it is a large bar with its figures underneath."""

    content: Sequence[Slice]
    unit: str | None = None
    """With a unit, text has the figures as a table. Without one, it leaves them to the headline."""


@dataclass(frozen=True)
class GridColumn(Generic[_Row]):
    """A column of a table is defined once, for every format."""

    title: Inline
    cell: Callable[[_Row], Inline]
    _: KW_ONLY
    optional: bool = False
    """An optional column is left out if all of its cells are empty or zero."""
    in_text: Literal["column", "list", "none"] = "column"
    """Sentences are too wide for a log's table, so they are listed below it. A chart has no text."""
    css: str = ""
    tone: Tone | None = None
    """It colours the heading, and each count that is not zero."""
    within: str | None = None
    """To keep the page narrow, the cell is drawn inside the column with this title."""
    around: str = "{}"
    """There, these words take the place of its heading."""

    def is_numeric(self, cells: Sequence[Inline]) -> bool:
        return self.css == "number" or any(isinstance(cell, int | float) for cell in cells)


@dataclass(frozen=True)
class Grid(Generic[_Row]):
    """A grid is a table with a row for each item of its content."""

    content: Sequence[_Row]
    columns: Sequence[GridColumn[_Row]]
    subject: Callable[[_Row], str] = str
    """It names a row in the lists below the table, where rows with the same sentence share a line."""
    most_subjects: int = 10_000

    def cells(self) -> list[tuple[GridColumn[_Row], list[Inline]]]:
        """Return each column that is shown, with its cells."""
        filled = [(column, list(map(column.cell, self.content))) for column in self.columns]
        return [(column, cells) for column, cells in filled if not column.optional or any(cells)]


@dataclass(frozen=True)
class Subsections:
    """On the page they form one list, which can be filtered like a table."""

    content: Sequence[Section]


Block = Paragraph | Bullets | CodeBlock | Overview | Grid[Any] | Subsections


class Section:
    """A section is true if it has something to show. ``fold`` lets the reader of the page open and close it."""

    def __init__(
        self,
        title: str,
        *blocks: Block,
        note: Inline = None,
        fold: Literal["open", "closed"] | None = None,
        anchor: str | None = None,
    ) -> None:
        self.title, self.note, self.fold = title, note, fold
        self.anchor = anchor or title.lower().replace(" ", "-")
        self.blocks = [block for block in blocks if block.content]

    def __bool__(self) -> bool:
        return bool(self.blocks)
