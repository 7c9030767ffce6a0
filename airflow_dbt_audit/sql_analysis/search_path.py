"""Follow the statements that change where a session looks for tables."""

import re

from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.sql_analysis.known_tables import KnownTables
from airflow_dbt_audit.sql_analysis.lexer import Statement

_FLAGS = re.IGNORECASE | re.DOTALL
_USE = re.compile(r"use\s++(?!role\s|warehouse\s|secondary\s)(?:(database|schema)\s++)?(.+)", _FLAGS)
_SET_PATH = re.compile(r"set\s++(?:(?:session|local)\s++)?(?:search_path|schema)\b\s*+(?:to\b|=)?(.+)", _FLAGS)
_OTHER_WAY = re.compile(r"^(?:reset|alter\s++session)\b.*\bsearch_path", _FLAGS)
_ITEM = re.compile(r"""(?:"[^"]*"|[^,'"])+""")


def namespace_after(statement: Statement, namespace: Namespace, known: KnownTables) -> Namespace | None:
    """Return where the session looks after the statement, or None if the statement does not change that."""
    try:
        if use := _USE.fullmatch(statement.sql):
            return _after_use((use[1] or "").lower(), use[2], namespace, known)
        if path := _SET_PATH.fullmatch(statement.sql):
            return _after_set(path[1], namespace, known)
    except InputError:
        return Namespace(None)
    is_moved = _OTHER_WAY.search(statement.code) or re.search(known.rules.session_statements, statement.code, _FLAGS)
    return Namespace(None) if is_moved else None


def _after_use(kind: str, name: str, namespace: Namespace, known: KnownTables) -> Namespace:
    *outer, last = _stored(name, known)
    if outer:
        return Namespace(outer[0], (last,))
    if kind == "schema" or (known.rules.database_as_schema and last.lower() not in known.databases):
        return Namespace(namespace.database, (last,))
    return Namespace(last, tuple(filter(None, [known.rules.default_schema])))


def _after_set(items: str, namespace: Namespace, known: KnownTables) -> Namespace:
    paths = [_stored(item, known) for item in _ITEM.findall(items) if item.strip()]
    schemas = tuple(path[-1] for path in paths)
    if any(re.fullmatch(r"default|\$\d+", schema, re.IGNORECASE) for schema in schemas):
        schemas = ()
    return Namespace(None if any(len(path) > 1 for path in paths) else namespace.database, schemas)


def _stored(name: str, known: KnownTables) -> list[str]:
    parts = known.names.split(name)
    if any("(" in part.text for part in parts if not part.quoted):
        raise InputError("The name is computed.")
    return [known.names.stored(part) for part in parts]
