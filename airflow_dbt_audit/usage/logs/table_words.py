"""A quick test of whether a text can be about a table at all. It spares parsing, and never counts as a read."""

import re
from collections import defaultdict
from collections.abc import Iterable

from airflow_dbt_audit.core.tables import Relation

# Only ASCII, on which Python and every warehouse agree about letter case, and which needs no escaping in a pattern.
_ONLY_WORDS = bytes(code if re.fullmatch(rb"[a-z0-9_]", bytes([code])) else ord(" ") for code in range(256))
_DBT_SUFFIX = re.compile(r"__dbt_\w*")
#: BigQuery's `dataset.events_*` names every table that starts so.
_WILDCARD = re.compile(r"[.`]([^.`]*+)(?<=\*)`")


class Keywords:
    """Tables by the longest word in each one's name."""

    def __init__(self, relations: Iterable[Relation]) -> None:
        self._by_word: dict[str, list[Relation]] = defaultdict(list)
        for relation in relations:
            self._by_word[max(_words(relation.name), key=len, default="")].append(relation)

    @property
    def words(self) -> list[str]:
        """A text in lower case holds one of these, or a wildcard, if it may name one of the tables."""
        return sorted(self._by_word)

    def mentioned_in(self, text: str) -> list[Relation]:
        """The tables that the text may name."""
        found = [relation for word in self._by_word.keys() & {"", *_words(text)} for relation in self._by_word[word]]
        if "*`" in text:
            starts = tuple(name[:-1] for name in _WILDCARD.findall(text))
            found += [
                each for relations in self._by_word.values() for each in relations if each.name.startswith(starts)
            ]
        return found


def _words(text: str) -> list[str]:
    # This runs on each of dbt's statements, and is over twice as fast as a regular expression.
    return _DBT_SUFFIX.sub("", text.lower()).encode("ascii", "replace").translate(_ONLY_WORDS).decode().split()
