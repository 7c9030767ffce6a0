"""Find the statements that change what a name means: renames, swaps, and definitions of views or prepared queries."""

import re
from typing import NamedTuple

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.errors import InputError

DBT_SUFFIX = re.compile(r"__dbt_(?:tmp|backup)\w*$", re.IGNORECASE)
#: A text in lower case matches this POSIX regular expression if it may hold a change.
MAY_CHANGE = "(rename|prepare)[[:space:]]|swap[[:space:]]+with|set[[:space:]]+schema|[[:space:]]view[[:space:]]"

_FLAGS = re.IGNORECASE | re.DOTALL
_PART = r"""(?:"(?:[^"]|"")++"|`[^`]++`|[\w$-]++)"""
_NAME = rf"{_PART}(?:\s*+\.\s*+{_PART})*+"
_IF_EXISTS = r"(?:if\s++(?:not\s++)?exists\s++)?"
_ALTER = re.compile(
    rf"alter\s++(?:\w++\s++)??(table|view|schema|database)\s++{_IF_EXISTS}(?:only\s++)?({_NAME})\s*+(.*)", _FLAGS
)
_MOVE = re.compile(rf"(rename\s++to|swap\s++with|set\s++schema)\b\s*+({_NAME})", _FLAGS)
_RENAME_COLUMN = re.compile(rf"\brename\s++(?:column\s++)?{_IF_EXISTS}({_PART})\s*+to\b\s*+({_PART})", _FLAGS)
_CREATE_VIEW = re.compile(rf"create\s++(?:(?!table\b)\w++\s++){{0,5}}?view\s++{_IF_EXISTS}({_NAME})", _FLAGS)
_PREPARE = re.compile(rf"prepare\s++({_PART})\s*+(?:\(|as\b)", _FLAGS)
_EXECUTE = re.compile(rf"(?:^|\bas\s++|\banaly[sz]e\s++)execute\s++(?!immediate\b)({_PART})\s*+(?:\(|$)", _FLAGS)
_DEPTHS = {"database": 1, "schema": 2, "table": 3, "view": 3}


class ObjectName(NamedTuple):
    """The parts are as stored. Those that a statement leaves open, or that lie below what it is about, are None."""

    database: str | None = None
    schema: str | None = None
    name: str | None = None
    column: str | None = None

    def covers(self, other: "ObjectName") -> bool:
        """Tell whether the other is, or lies in, what this names."""
        return all(own is None or own.lower() == (part or "").lower() for own, part in zip(self, other, strict=True))

    def completed_from(self, other: "ObjectName") -> "ObjectName":
        return ObjectName(*(own or part for own, part in zip(self, other, strict=True)))


class ObjectRename(NamedTuple):
    old: ObjectName
    new: ObjectName


class ViewDefinition(NamedTuple):
    view: ObjectName


class Preparation(NamedTuple):
    """A statement prepares, or executes, the query that has this name in lower case."""

    name: str
    is_run: bool


NameChange = ObjectRename | ViewDefinition | Preparation


def may_change(text: str) -> bool:
    """Test a text quickly, which spares most texts the parser."""
    lower = text.lower()
    return bool(
        ("alter" in lower and _ALTER.search(lower))
        or ("view" in lower and _CREATE_VIEW.search(lower))
        or ("prepare" in lower and _PREPARE.search(lower))
    )


def changes_in(sql: str, namespace: Namespace, names: NameRules) -> list[NameChange]:
    """Return what a statement without comments changes. dbt's renames to and from temporary names do not count."""
    if found := _PREPARE.match(sql) or ("execute" in sql.lower() and _EXECUTE.search(sql)):
        return [Preparation(found[1].strip('"').lower(), is_run=found.re is _EXECUTE)]
    session = ObjectName(namespace.database, namespace.schemas[0] if len(namespace.schemas) == 1 else None)
    try:
        if created := _CREATE_VIEW.match(sql):
            view = _path(created[1], 3, session, names)
            return [ViewDefinition(view._replace(name=DBT_SUFFIX.sub("", view.name or "")))]
        renames = _renames(altered, session, names) if (altered := _ALTER.match(sql)) else []
    except InputError:
        return []
    return [each for each in renames if not any(DBT_SUFFIX.search(path.name or "") for path in each)]


def _renames(altered: re.Match[str], session: ObjectName, names: NameRules) -> list[ObjectRename]:
    depth = _DEPTHS[altered[1].lower()]
    old = _path(altered[2], depth, session, names)
    if not (move := _MOVE.match(altered[3])):
        pairs = ([names.stored(names.split(name)[0]) for name in pair] for pair in _RENAME_COLUMN.findall(altered[3]))
        return [ObjectRename(old._replace(column=before), old._replace(column=after)) for before, after in pairs]
    verb = move[1].split()[0].lower()
    if verb == "set":
        return [ObjectRename(old, old._replace(schema=_path(move[2], 2, old, names).schema))]
    # Warehouses disagree on whether a bare new name lies beside the old one or in the session's schema.
    parents = [old, session] if session.schema else [old]
    renames = [ObjectRename(old, new) for new in {_path(move[2], depth, parent, names) for parent in parents}]
    return [*renames, *(ObjectRename(new, old) for old, new in renames if verb == "swap")]


def _path(text: str, depth: int, within: ObjectName, names: NameRules) -> ObjectName:
    parts = [names.stored(part) for part in names.split(text)][-depth:]
    return ObjectName(*within[: depth - len(parts)], *parts)
