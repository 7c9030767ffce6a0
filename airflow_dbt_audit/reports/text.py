"""Sections are drawn here as plain text for a log, or as Markdown."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from airflow_dbt_audit.core.wording import listing, one_line
from airflow_dbt_audit.reports.blocks import (
    Block,
    Bullets,
    CodeBlock,
    Grid,
    GridColumn,
    Overview,
    Paragraph,
    Section,
    Subsections,
)
from airflow_dbt_audit.reports.charts import Slice, percent
from airflow_dbt_audit.reports.inline import Inline, plain

# An underscore between letters is no emphasis, and most names have one.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)")


class TextWriter:
    """It writes sections for a log or a terminal."""

    def write(self, sections: Iterable[Section]) -> str:
        parts: list[str] = []
        for section in filter(None, sections):
            parts += [self.heading(self._title(section)), *self._blocks(section.blocks)]
        return "\n\n".join(filter(None, parts))

    def escape(self, inline: Inline) -> str:
        return one_line(plain(inline))

    def heading(self, title: str) -> str:
        return title and f"{title}\n{'-' * min(_width(title), 100)}"

    def code(self, text: str) -> str:
        return text

    def table(self, columns: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
        """Lay out the columns, each of which starts with its title."""
        padded = []
        for (title, *cells), is_numeric in zip(columns, numeric, strict=True):
            width = max(map(_width, [title, *cells]))
            pad = str.rjust if is_numeric else str.ljust
            padded.append([pad(text, width + len(text) - _width(text)) for text in (title, "-" * width, *cells)])
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))

    def _title(self, section: Section) -> str:
        return self.escape((section.title, ": " if section.note else None, section.note))

    def _blocks(self, blocks: Iterable[Block]) -> Iterator[str]:
        for block in blocks:
            match block:
                case Paragraph(content):
                    yield self.escape(content)
                case Bullets(items):
                    yield "\n".join(f"- {self.escape(item)}" for item in items)
                case CodeBlock(text):
                    yield self.code(text)
                case Overview(parts, str(unit)):
                    yield from self._grid(_figures(parts, unit))
                case Grid():
                    yield from self._grid(block)
                case Subsections(sections):
                    for section in sections:
                        yield from (self._title(section), *self._blocks(section.blocks))

    def _grid(self, grid: Grid[Any]) -> Iterator[str]:
        filled = grid.cells()
        shown = [(column, cells) for column, cells in filled if column.in_text == "column"]
        yield self.table(
            [list(map(self.escape, [column.title, *cells])) for column, cells in shown],
            [column.is_numeric(cells) for column, cells in shown],
        )
        for column, cells in filled:
            if column.in_text == "list" and (items := _listed(grid, cells)):
                yield from self._blocks([Paragraph((column.title, ":")), Bullets(items)])


class MarkdownWriter(TextWriter):
    """It writes for a pull request or an approval step, where no value may turn into markup, a link or a mention."""

    def escape(self, inline: Inline) -> str:
        text = html.escape(super().escape(inline), quote=False)
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text).replace("@", "@&#8203;")

    def heading(self, title: str) -> str:
        return title and f"### {title}"

    def code(self, text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}\n{text}\n{fence}"

    def table(self, columns: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
        header, *rows = zip(*columns, strict=True)
        rule = ["--:" if is_numeric else "---" for is_numeric in numeric]
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _figures(parts: Sequence[Slice], unit: str) -> Grid[Slice]:
    total = sum(part.size for part in parts)
    return Grid(
        [part for part in parts if part.size],
        [
            GridColumn("status", lambda part: part.label),
            GridColumn(unit, lambda part: part.size),
            GridColumn("share", lambda part: percent(part.size, total).rjust(7)),
        ],
    )


def _listed(grid: Grid[Any], cells: Sequence[Inline]) -> list[str]:
    subjects: dict[str, dict[str, None]] = defaultdict(dict)
    for row, cell in zip(grid.content, cells, strict=True):
        subjects[plain(cell)][grid.subject(row)] = None
    return [f"{listing(list(names), grid.most_subjects)}: {text}" for text, names in subjects.items() if text]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if unicodedata.category(char) != "Mn")
