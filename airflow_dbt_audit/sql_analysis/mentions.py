"""Guess which known tables a text that cannot be parsed might read."""

import re
from collections.abc import Iterator

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables, TableMatch

_QUOTES = str.maketrans("", "", '"`')
_WORD = r"[\w$]++"
_NAME = re.compile(rf"(\b(?:insert|merge)\s++into\s++)?({_WORD}(?:\s*+\.[\s.]*+{_WORD})*+)(\.?\*)?")
_LAST_NAME = re.compile(r"(?:\b(?:from|join)(?:\s++|$)|(?P<schema>[\w$]++)\.)(?P<start>[\w$]*+)$")
_LAST_PART = re.compile(r"\.([\w$]++)$")
_MOVES_SESSION = re.compile(r"\buse\s|search_path")
_ESCAPED_BLANK = re.compile(r"\\[nrt]")


def mentioned_tables(text: str, known: KnownTables, namespace: Namespace) -> TableMatch:
    """Return the tables whose names stand in the text, in any case, unless they plainly mean another schema's."""
    plain = text.lower().translate(_QUOTES)
    plain = f"{_ESCAPED_BLANK.sub(' ', plain)} {plain}" if "\\" in plain else plain
    searched = set()
    if namespace.schemas and not _MOVES_SESSION.search(plain):
        searched = {schema.lower() for schema in (*namespace.schemas, known.rules.default_schema or "")}
    found = {*_with_odd_names(plain, known), *_cut_short(plain, known)}
    for written_to, name, wildcard in set(_NAME.findall(plain)):
        if not written_to:
            found.update(_meant(re.findall(_WORD, name), wildcard, known, searched))
    return TableMatch(tuple(sorted(found)), sure=False)


def ends_inside_name(text: str, known: KnownTables) -> bool:
    """Tell whether a text ends as ``mart.ord`` or ``o.no`` does: in the start of a known name, which itself is none."""
    if not (last := _LAST_PART.search(text[-known.names.max_bytes * 2 :].lower())):
        return False
    names = {*known.by_name, *map(str.lower, known.column_keys)}
    return last[1] not in names and any(name.startswith(last[1]) for name in names)


def _meant(path: list[str], wildcard: str, known: KnownTables, searched: set[str]) -> Iterator[Relation]:
    for qualifier, word in zip([None, *path], path, strict=False):
        for relation in known.by_name.get(word[: known.names.max_bytes], ()):
            if _may_qualify(qualifier, relation) if qualifier else not searched or relation.schema.lower() in searched:
                yield relation
    if wildcard == ".*":
        yield from _starting_with("", path[-1], known)
    elif wildcard and len(path) > 1:
        yield from _starting_with(path[-1], path[-2], known)


def _may_qualify(word: str, relation: Relation) -> bool:
    # Of a name such as my-project, only the last word stands before the dot.
    return any(re.findall(_WORD, name.lower())[-1:] == [word] for name in (relation.schema, relation.database))


def _starting_with(start: str, qualifier: str | None, known: KnownTables) -> Iterator[Relation]:
    for name, relations in known.by_name.items():
        if name.startswith(start):
            yield from (each for each in relations if qualifier is None or _may_qualify(qualifier, each))


def _with_odd_names(plain: str, known: KnownTables) -> Iterator[Relation]:
    for name, relations in known.by_name.items():
        if not name.isidentifier() and not re.fullmatch(_WORD, name) and name.translate(_QUOTES) in plain:
            yield from relations


def _cut_short(plain: str, known: KnownTables) -> Iterator[Relation]:
    """Yield the tables whose name the text may have been about to finish."""
    if not (last := _LAST_NAME.search(plain[-known.names.max_bytes * 2 :])):
        return
    start, schema = last["start"], last["schema"]
    if start not in known.by_name:
        yield from _starting_with(start, schema, known)
        if schema is None or schema in known.databases:
            yield from (each for each in known.tables if any(name.lower().startswith(start) for name in each[:2]))
