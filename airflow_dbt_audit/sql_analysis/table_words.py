"""Test quickly whether a text can be about a table at all. This spares parsing, and never counts as a read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.tables import Relation

# Only ASCII counts: Python and every warehouse agree about its letter case, and it needs no escaping in a pattern.
_ONLY_WORDS = bytes(code if re.fullmatch(rb"[a-z0-9_]", bytes([code])) else ord(" ") for code in range(256))
_DBT_SUFFIX = re.compile(r"__dbt_\w*")


class TableWords:
    """This index finds tables by the longest word in each one's name."""

    def __init__(self, relations: Iterable[Relation], names: NameRules) -> None:
        # Where tables have shards, the quoted name dataset.events_* means every table that starts so.
        self._wildcard_end = f"*{names.quote}" if names.has_shards else None
        self._wildcards = re.compile(rf"[.{names.quote}]([^.{names.quote}]*)\*{names.quote}")
        self._by_word: dict[bytes, list[Relation]] = defaultdict(list)
        for relation in relations:
            self._by_word[max(_words(relation.name), key=len, default=b"")].append(relation)
        self._known_among = frozenset(self._by_word).intersection

    @property
    def patterns(self) -> list[str]:
        """A text in lower case matches one of these POSIX patterns if it may name one of the tables."""
        words = sorted(word.decode() for word in self._by_word)
        return [*words, *([self._wildcard_end.replace("*", "[*]")] if self._wildcard_end else [])]

    def mentioned_in(self, text: str) -> list[Relation]:
        """Return the tables that the text may name."""
        found = [relation for word in self._known_among([b"", *_words(text)]) for relation in self._by_word[word]]
        if self._wildcard_end and self._wildcard_end in text:
            starts = tuple(self._wildcards.findall(text))
            found += [each for each in chain(*self._by_word.values()) if each.name.startswith(starts)]
        return found


def _words(text: str) -> list[bytes]:
    # This runs on each of dbt's statements, and is over twice as fast as a regular expression.
    return _DBT_SUFFIX.sub("", text.lower()).encode("ascii", "replace").translate(_ONLY_WORDS).split()
