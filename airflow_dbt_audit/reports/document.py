"""A report as a few kinds of block, and those blocks as plain text or Markdown."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# Controls, marks of direction, and blanks that pass for a space or for nothing. Not the joiners, which scripts need.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202f\u2060-\u2069\ufeff]")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Grid:
    """A table. Numbers get thousands separators and are aligned right; None is an empty cell."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


Block = Heading | Paragraph | Bullets | Code | Grid
#: Lays out one kind of result, given as its ``to_dict()``.
Layout = Callable[[Mapping[str, Any]], list[Block]]


def plural(count: int, noun: str, several: str | None = None) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """``a, b, c and 4 more``."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def as_text(blocks: Iterable[Block]) -> str:
    """For a log or a terminal."""
    return "\n\n".join(filter(None, map(_text, blocks)))


def as_markdown(blocks: Iterable[Block]) -> str:
    """For a pull request or an approval step. No value can turn into markup, a link or a mention."""
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _text(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{one_line(text)}\n{'-' * min(_width(one_line(text)), 100)}"
        case Paragraph(text):
            return one_line(text)
        case Bullets(items):
            return "\n".join(f"- {one_line(item)}" for item in items)
        case Code(text):
            return text
        case Grid():
            return _text_grid(block)


def _text_grid(grid: Grid) -> str:
    lines = [[one_line(cell_text(cell)) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    right = numeric_columns(grid)
    return "\n".join("  ".join(map(_pad, line, widths, right)).rstrip() for line in lines)


def _pad(text: str, width: int, right: bool) -> str:
    blanks = " " * (width - _width(text))
    return blanks + text if right else text + blanks


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if unicodedata.category(char) != "Mn")


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_escape(text)}"
        case Paragraph(text):
            return _escape(text)
        case Bullets(items):
            return "\n".join(f"- {_escape(item)}" for item in items)
        case Code(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{text}\n{fence}"
        case Grid(header, rows):
            lines = [[_escape(cell_text(cell)) for cell in row] for row in (header, *rows)]
            lines.insert(1, ["--:" if right else "---" for right in numeric_columns(block)])
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    entities = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore between letters is no emphasis, and most names have one.
    escaped = re.sub(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)", r"\\\g<0>", entities)
    return escaped.replace("@", "@&#8203;")


def one_line(text: str) -> str:
    """Spell out unseen characters, so that a value cannot forge log lines, steer a terminal or pass for another."""
    return _UNSEEN.sub(lambda char: ascii(char[0])[1:-1], text)


def cell_text(cell: Any) -> str:
    """How a cell's value is written."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:,}" if isinstance(cell, int | float) else "" if cell is None else str(cell)


def numeric_columns(grid: Grid) -> list[bool]:
    """For each column, whether it holds numbers."""
    return [any(type(row[place]) in (int, float) for row in grid.rows) for place in range(len(grid.header))]
