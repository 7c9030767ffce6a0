"""Replace the literals of many texts at once with marks, which is several times faster than the lexer.

The patterns know nothing of quoted names or escapes. So a marked text counts only once the lexer has found each mark
to be a literal. All texts that give that marked text then have the same shape.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

#: A string that starts so may be a query, which a function runs.
QUERY_START = r"(?:[\s(]|--[^\n']*\n|/\*[^*']*\*/)*(?i:select|with)\s"
_COMMENT, _STRING, _NUMBER = "--\x02", "'\x01'", "99999"
# No pattern may swallow the mark of an earlier one, or a mark of a literal that this one was wrong about.
# A single digit stays, since it often stands for a column, as in GROUP BY 1.
_PATTERNS = ((r"--[^\n\r]*", _COMMENT), (r"'[^'\\\x02]*'", _STRING), (r"\b[1-9][0-9]+", _NUMBER))
_TEXTS_A_SLICE, _MOST_THREADS = 2_000, 4


def with_marks(texts: pa.Array) -> pa.Array:
    """Return the texts with marks for their line comments, strings and numbers, or NULL if one may hold a query."""
    import pyarrow as pa

    # Arrow releases the interpreter's lock, so the slices are marked at the same time.
    slices = [texts.slice(start, _TEXTS_A_SLICE) for start in range(0, len(texts) or 1, _TEXTS_A_SLICE)]
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as threads:
        return pa.concat_arrays(list(threads.map(_marked, slices)))


def _marked(texts: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    marked = texts
    for pattern, mark in _PATTERNS:
        marked = pc.replace_substring_regex(marked, pattern, mark)
    return pc.if_else(pc.match_substring_regex(texts, f"'{QUERY_START}"), None, marked)


def marked_positions(marked: str, literals: Sequence[str]) -> set[int] | None:
    """Tell which of a marked text's literals have a mark. Return None unless what the marks replaced was harmless."""
    harmless = {
        _COMMENT[-1]: [each for each in literals if each == _COMMENT],
        # Within another kind of string or a comment, what was replaced may have ended that.
        _STRING[1]: [each for each in literals if each[:1] in "'0123456789" and '"' not in each and "''" not in each],
        _NUMBER: literals,
    }
    if any(marked.count(mark) != sum(each.count(mark) for each in within) for mark, within in harmless.items()):
        return None
    return {position for position, each in enumerate(literals) if any(mark in each for mark in harmless)}
