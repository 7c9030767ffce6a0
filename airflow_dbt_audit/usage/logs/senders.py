"""Who sent an entry, and from what session."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.usage.logs.entries import MIXED, TOOL, Entry


def sender_by_patterns(options: UsageArguments, keeps_first_text: bool) -> Callable[[Entry], str]:
    """Completes what the warehouse decided with the user's own patterns."""
    comment, tag = options.comment_pattern, options.tag_pattern
    commented = MIXED if keeps_first_text else TOOL

    def sender(entry: Entry) -> str:
        if entry.sender == TOOL or (tag and _matches(tag, entry.tag)):
            return TOOL
        if comment and (_matches(comment, entry.text) or _matches(comment, entry.script)):
            return commented
        return entry.sender

    return sender


def _matches(pattern: re.Pattern[str], text: str | None) -> bool:
    return bool(pattern.pattern and text and pattern.search(text))


def sessions(known: Collection[Relation], models: Collection[Relation]) -> Callable[..., Namespace]:
    """Reads a log's database and schema, which may be quoted, qualified, a search path as text or array, or missing."""
    databases = {relation.database for relation in models}
    home = next(iter(databases)) if len(databases) == 1 else None
    schemas = {relation.schema for relation in known}

    @lru_cache(maxsize=4096)
    def namespace(database: str | None, schema: str | None, user: str | None) -> Namespace:
        path = [schema] if schema in schemas else [_bare(item) for item in re.split("[,.]", schema or "")]
        searched = (user if item == "$user" else item for item in path)
        return Namespace(_bare(database or "") or home, tuple(filter(None, searched)))

    return namespace


def _bare(name: str) -> str:
    return name.strip().strip("\"'`[]{}")
