"""A report's cells and sentences are plain values, which elements may style for the page."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from airflow_dbt_audit.core.wording import listing

Tone = Literal["good", "bad", "warn", "info", "odd", "none"]
"""Each tone is a class of the style sheet."""


@dataclass(frozen=True)
class Element:
    """On the page it is an HTML element. Text and Markdown show its content, or ``text`` if it has one."""

    tag: str
    content: Inline
    attributes: Mapping[str, str]
    text: str | None


Inline: TypeAlias = str | int | float | Element | tuple["Inline", ...] | None
"""A tuple's items follow one another, numbers get thousands separators, and None is nothing."""


def plain(inline: Inline) -> str:
    """Return the words without their style."""
    if isinstance(inline, Element):
        return plain(inline.content) if inline.text is None else inline.text
    if isinstance(inline, tuple):
        return "".join(map(plain, inline))
    return f"{inline:,}" if isinstance(inline, int | float) else str(inline or "")


def element(tag: str, *content: Inline, css: str = "", text: str | None = None, **attributes: str) -> Element:
    named = {name.replace("_", "-"): value for name, value in {"class": css, **attributes}.items() if value}
    return Element(tag, content, named, text)


def code(content: Inline, css: str = "") -> Inline:
    return element("code", content, css=css) if content else None


def muted(*content: Inline) -> Element:
    return element("span", *content, css="muted")


def badge(word: str, tone: Tone) -> Element:
    """Return a status, which text spells as the result's dictionary does."""
    return element("span", word.replace("_", " "), css=f"badge {tone}", text=str(word))


def sortable(content: Inline, number: float | None) -> Inline:
    """Return a cell that the page sorts by a number, such as a size that is spelt in its own unit."""
    return content if number is None else element("data", content, value=str(number))


def aside(content: Inline) -> Inline:
    """Return an addition to a name. Text has no style to set it apart, and so puts it in brackets."""
    return element("span", " ", content, text=f" ({plain(content)})") if content else None


def names(items: Sequence[Inline], most: int = 8) -> Inline:
    """Return a list of names. Past the first few, the page folds them away and text only counts them."""
    shown = [code(item) if isinstance(item, str) else item for item in items]
    rest = shown[most:]
    folded = element("details", element("summary", "and ", len(rest), " more"), _joined(rest), css="more")
    text = listing(list(map(plain, shown)), most).strip()
    return element("span", _joined(shown[:most]), folded if rest else None, text=text) if items else None


def lines(items: Iterable[Inline], separator: str = " ") -> Inline:
    """Return the items that are not empty, each on a line of its own. Text has them on one line."""
    shown = [element("div", item) for item in items if item]
    return element("div", *shown, text=separator.join(map(plain, shown))) if shown else None


def _joined(items: Sequence[Inline]) -> Inline:
    return tuple((", " if index else None, item) for index, item in enumerate(items))
