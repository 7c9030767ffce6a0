"""Match names, as users type them, against names as warehouses store them."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.errors import InputError

MAX_NAME_LENGTH = 4096


class Part(NamedTuple):
    """A part is one dot-separated piece of a name."""

    text: str
    quoted: bool = False
    #: In a wildcard part, ``*`` and ``?`` stand for other characters.
    wildcard: bool = False
    #: An exact part is a stored name that no user typed, and so means nothing else.
    exact: bool = False


class Name(NamedTuple):
    """A name is a relation or pattern as typed. The parts that were left out are None."""

    text: str
    database: Part | None
    schema: Part | None
    table: Part

    @property
    def wildcard(self) -> bool:
        return any(part.wildcard for part in (self.database, self.schema, self.table) if part)


@dataclass(frozen=True)
class NameRules:
    """These rules say how one warehouse quotes names and treats their letter case."""

    quote: str = '"'
    #: The warehouse does this to an unquoted name before it stores or looks for it.
    fold: Callable[[str], str] = str
    #: If this is set, ``"Orders"`` and ``"orders"`` are two tables.
    tables_case_sensitive: bool = True
    columns_case_sensitive: bool = True
    #: If this is set, one pair of quotes may hold a whole dotted path.
    quotes_hold_paths: bool = False
    #: The warehouse stores a table name of up to this length uncut.
    max_bytes: int = 255
    #: If this is set, the warehouse accepts a longer name of any kind, and cuts it to that length.
    cuts_names: bool = False
    #: If this is set, a setting can make the warehouse fold quoted names too.
    may_fold_quoted: bool = False
    #: If this is set, ``events_*`` names one table that is made of the shards ``events_YYYYMMDD``.
    has_shards: bool = False

    def split(self, text: str) -> list[Part]:
        """Split a dotted name into its parts."""
        if len(text) > MAX_NAME_LENGTH:
            raise InputError(f"The name {text[:40]!r}... is longer than {MAX_NAME_LENGTH} characters.")
        q = self.quote
        part = rf"\s*(?:{q}((?:[^{q}]|{q}{q})+){q}\s*|([^{q}.\s][^{q}.]*))"
        if not re.fullmatch(rf"{part}(?:\.{part})*", text):
            raise InputError(
                f"{text!r} is not a name. Write table, schema.table or database.schema.table, "
                f"and put {q} around a part that holds a dot or a quote."
            )
        return [found for match in re.finditer(rf"{part}(?:\.|$)", text) for found in self._parts(*match.groups())]

    def _parts(self, quoted: str | None, bare: str) -> list[Part]:
        if quoted is None:
            return [Part(bare.strip(), wildcard=_has_wildcard(bare))]
        text = quoted.replace(self.quote * 2, self.quote)
        if self.quotes_hold_paths:
            if "" in text.split("."):
                raise InputError(f"{quoted!r} is not a name: one of its parts is empty.")
            return [Part(piece, quoted=True, wildcard=_has_wildcard(piece)) for piece in text.split(".")]
        return [Part(text, quoted=True)]

    def parse(self, text: str) -> Name:
        """Read ``table``, ``schema.table`` or ``database.schema.table``."""
        *outer, table = self.split(text)
        if len(outer) > 2:
            raise InputError(f"{text!r} has too many parts. Write table, schema.table or database.schema.table.")
        database, schema = [None, None, *outer][-2:]
        return Name(text.strip(), database, schema, table)

    def one(self, name: Name) -> Name:
        """Where one table is wanted, ``events_*`` is not a pattern but the name of a sharded table."""
        if self.has_shards and re.fullmatch(r"[^*?]+\*", name.table.text):
            return name._replace(table=name.table._replace(wildcard=False))
        return name

    def cut(self, text: str) -> str:
        """Return as much of a name as the warehouse keeps."""
        return text.encode(errors="replace")[: self.max_bytes].decode(errors="ignore") if self.cuts_names else text

    def stored(self, part: Part) -> str:
        """Return the name under which the warehouse would create this part."""
        return part.text if part.quoted else self.fold(part.text)

    def pick(self, part: Part, stored_names: Collection[str]) -> list[str]:
        """Return the stored names that a part means: any number for a pattern, otherwise at most one."""
        # dbt quotes the name of a sharded source, which then means no other table with that prefix.
        if part.wildcard and not (part.quoted and part.text in stored_names):
            pattern = re.compile(fnmatch.translate(part.text.replace("[", "[[]")), re.IGNORECASE)
            return [name for name in stored_names if pattern.match(name)]
        folded = self.fold(part.text) if self.may_fold_quoted and not part.exact else part.text
        for spelling in map(self.cut, (self.stored(part), part.text, folded)):
            if spelling in stored_names:
                return [spelling]
        if part.quoted and self.tables_case_sensitive:
            return []
        return _ignoring_case(self.cut(part.text), stored_names)

    def spell(self, *stored_names: str) -> str:
        """Write stored names as a user would type them, with quotes only where they are needed."""
        return ".".join(self._spell(name) for name in stored_names)

    def _spell(self, name: str) -> str:
        if re.fullmatch(r"\w[\w$-]*", name) and self.fold(name) == name:
            return name
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote


def find_name(wanted: str, names: Collection[str], rules: NameRules | None = None) -> str | None:
    """Match a column name: exactly, else without stray blanks or quotes, else in any case if only one fits.

    :param rules: those of the warehouse that stores the names, which may have cut a long one.
    """
    trimmed = wanted.strip()
    unquoted = re.sub(r'^(["`])(.+)\1$', r"\2", trimmed, flags=re.DOTALL)
    cut = rules.cut(unquoted) if rules else unquoted
    for spelling in (wanted, trimmed, unquoted, cut):
        if spelling in names:
            return spelling
    return next(iter(_ignoring_case(cut, names)), None)


def match_name(
    wanted: str, names: Collection[str], *, where: str, what: str = "column", rules: NameRules | None = None
) -> str:
    """Do as :func:`find_name`, but make a miss an error that lists the nearest names."""
    found = find_name(wanted, names, rules)
    if found is None:
        raise InputError(f"There is no {what} {wanted!r} in {where}.{nearest(wanted, names)}")
    return found


def nearest(wanted: str, names: Iterable[str]) -> str:
    """Return a sentence, with a leading blank, that lists the names most like the wanted one."""
    by_lower = {name.lower(): name for name in names}
    close = difflib.get_close_matches(wanted.lower(), by_lower, n=3, cutoff=0)
    return f" Nearest: {', '.join(by_lower[name] for name in close)}." if close else ""


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def _ignoring_case(wanted: str, names: Iterable[str]) -> list[str]:
    found = sorted({name for name in names if name.lower() == wanted.lower()})
    if len(found) > 1:
        raise InputError(f"{wanted!r} could mean {' or '.join(map(repr, found))}. Write it in its exact letter case.")
    return found
