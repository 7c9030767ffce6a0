"""Tell code from strings and comments with regular expressions, which is far cheaper than tokenizing."""

import re
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from airflow_dbt_audit.sql_analysis.literal_marks import QUERY_START
from airflow_dbt_audit.warehouse.dialect.reading import ReadingRules

#: A regular expression cannot count, so comments that nest deeper than this are taken as never closed.
_COMMENT_DEPTH = 4
_LAST_WORD = 10
_DOLLAR_TAG = r"(?:[^\W\d]\w*+)?"
_NEEDS_MORE = re.compile(r"(?:[,.=<>|+]|\s(?:and|or|where|on|join|from|union|by|as|in))$", re.IGNORECASE)
_NUMBER = r"[0-9]++(?:\.[0-9]++)?"


class Statement(NamedTuple):
    """The SQL of a statement has no comments."""

    sql: str
    #: The code is the SQL with every string emptied.
    code: str


class Lexer:
    """A lexer knows one warehouse's strings, quoted names and comments."""

    def __init__(self, rules: ReadingRules, quote: str) -> None:
        self._rules = rules
        name = rf"{quote}[^{quote}]*+{quote}"
        plain = "|".join(_string(mark, rules.backslash_escapes) for mark in rules.string_quotes)
        escaped = _string("'", backslash=True)
        string = rf"(?<=\b[eE]){escaped}|{plain}|(?<![\w$])\$(?P<tag>{_DOLLAR_TAG})\$.*?\$(?P=tag)\$"
        comment = "|".join([*(rf"{mark}[^\n\r]*+" for mark in rules.line_comments), _block(rules.nested_comments)])
        opener = "|".join([*rules.string_quotes, *rules.line_comments, quote, r"/\*", rf"(?<![\w$])\${_DOLLAR_TAG}\$"])
        self._tokens = re.compile(
            rf"(?=['\"`$;/#-])(?:{name}|(?P<string>{string})|(?P<comment>{comment})|(?P<end>;)"
            rf"|(?P<parameter>(?<![\w$.])\$[0-9]++)|(?:{opener}).*)",
            re.DOTALL,
        )
        # Digits belong to a name in t1, $1, #1, project-1, dataset.2024 and 2024_orders.
        digits = r"(?:(?<=[\w$#.\x80-\U0010ffff])|(?<=\w-))[0-9]++|[0-9]++(?=\w)"
        # The commonest of them are taken on the way, which spares a try of each alternative.
        words = r"[^'\"`$/#0-9-]++(?:(?<=[a-zA-Z_])[0-9]++[^'\"`$/#0-9-]*+)*+"
        code = rf"(?:{words}|{digits}|{name}|(?!{opener})[^0-9])*+"
        item = rf"(?:-?{_NUMBER}(?!\w)|{plain})"
        in_list = rf"(?:(?<=[iI][nN] \()|(?<=[iI][nN]\()){item}(?:\s*+,\s*+{item})*+"
        # LIMIT 0 is of a kind of its own, since it reads nothing. So is a string that may be a query.
        kind = rf"0(?<=[tTpP]\s0)|(?:['\"]++|\$\w*+\$){QUERY_START}|[^0-9]?"
        self._pieces = re.compile(
            rf"({code})(?:(?=({kind}))({in_list}|{_NUMBER}|{string}|{comment})|(.*))",
            re.DOTALL,
        ).findall

    def shape(self, text: str) -> tuple[Hashable, tuple[str, ...]]:
        """Return a key for texts that differ only in literals, comments and IN lists' lengths, and the literals."""
        code, kinds, literals, _, unclosed = zip(*self._pieces(text), strict=True)
        return (code, "1".join(kinds), "".join(unclosed)), literals

    def code(self, text: str) -> str:
        """Return the text without its literals and comments."""
        return " ".join(code + unclosed for code, *_, unclosed in self._pieces(text)).strip()

    def is_unfinished(self, text: str) -> bool:
        """Tell whether a text ends inside a string, comment or brackets, or after a comma, an operator or the like."""
        pieces = self._pieces(text)
        code = "".join(code + ("0" if literal else "") for code, _, literal, *_ in pieces).rstrip()
        is_open = any(piece[-1] for piece in pieces) or code.count("(") > code.count(")")
        return is_open or bool(_NEEDS_MORE.search(code[-_LAST_WORD:]))

    def statements(self, text: str) -> Iterator[Statement]:
        """Yield the statements that are not empty. From a quote or comment that never closes, all is code."""
        pieces: list[tuple[str, str]] = []
        position = 0
        for token in self._tokens.finditer(text):
            between, position = text[position : token.start()], token.end()
            pieces += [(between, between), self._spelt(token)]
            if token["end"]:
                yield from _statement(pieces)
                pieces = []
        yield from _statement([*pieces, (text[position:], text[position:])])

    def _spelt(self, token: re.Match[str]) -> tuple[str, str]:
        if token["comment"] or token["end"]:
            return " ", " "
        if token["parameter"] and not self._rules.dollar_positions:
            # A log that hides literals also writes $1 where only a string parses, as in DATE $1.
            return f"'{token[0]}'", "''"
        return token[0], "''" if token["string"] else token[0]


@cache
def lexer_for(rules: ReadingRules, quote: str) -> Lexer:
    """Return the lexer for a warehouse's rules and the quote around its names."""
    return Lexer(rules, quote)


def _string(mark: str, backslash: bool) -> str:
    quote = mark[0]
    if len(mark) > 1:
        return rf"{mark}(?:[^{quote}\\]++|\\.|(?!{mark}){quote})*+{mark}"
    inside = rf"[^{quote}\\]++|\\." if backslash else rf"[^{quote}]++"
    return rf"{quote}(?:{inside}|{quote}{quote})*+{quote}"


def _block(nested: bool) -> str:
    if not nested:
        return r"/\*.*?\*/"
    inner = "(?!)"
    for _ in range(_COMMENT_DEPTH):
        inner = rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|{inner})*+\*/"
    return inner


def _statement(pieces: list[tuple[str, str]]) -> Iterator[Statement]:
    sql, code = ("".join(parts).strip().lstrip("\ufeff") for parts in zip(*pieces, strict=True))
    if sql:
        yield Statement(sql, code)
