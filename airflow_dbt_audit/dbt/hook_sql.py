"""Tell what a dbt hook may do to rows. Only first words are read, since a hook is a template and no whole SQL."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from airflow_dbt_audit.dbt.templates import EXPRESSION, TAG, THIS, VALUE

_FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
_COMMENT_OR_TEXT = re.compile(r"--[^\n]* | /\*.*?\*/ | (\$\w*\$).*?\1 | '''.*?''' | \"\"\".*?\"\"\" | '[^']*'", _FLAGS)
_STATEMENT = re.compile(
    r"""(alter|analy[sz]e|attach|begin|call|checkpoint|cluster|comment|commit|copy|create|declare|delete|detach|do|drop
    |end|execute|grant|import|insert|install|load|merge|pragma|refresh|reindex|replace|reset|revoke|select|set|truncate
    |undrop|unset|update|use|vacuum|with)(\s|$)""",
    _FLAGS,
)
_HARMLESS = re.compile(
    r"""(analy[sz]e|checkpoint|cluster|comment|commit|end|grant|install|reindex|revoke|vacuum)\b
    | begin(\s+transaction)?$
    | (create|drop)\s+(unique\s+)?(index|statistics)\b
    | create\s+(schema|role)\b
    | alter\s+default\s+privileges\b
    | alter\s+\w+\s+.*\b(owner\s+to|cluster\s+by|set\s+tag|add\s+(constraint|primary\s+key|foreign\s+key|unique))\b
    | (alter\s+session\s+)?(un)?set\s+(local\s+)?(query_tag|application_name|\w*timeout\w*|\w*mem(ory_limit)?|threads)\b
    | use\s+warehouse\b
    | select\b([^(]*$|.*\bfrom\b)""",
    _FLAGS,
)
_PART = r"""(?:"[^"]+"|`[^`]+`|[^\s.(,"`]+)"""
_WRITES = re.compile(
    rf"""(?:
        (?:create(?:\s+or\s+replace)?|drop|alter|refresh)\s+(?:\w+\s+){{0,2}}?
        (?:function|macro|table(?!\s+function)|view|sequence|type)\s+(?:if\s+(?:not\s+)?exists\s+)?
        | (?:insert|merge)\s+(?:or\s+\w+\s+)?(?:overwrite\s+)?(?:into\s+)? | delete\s+(?:from\s+)? | update\s+
        | truncate\s+(?:table\s+)? | copy\s+(?:into\s+)?
    )(?:only\s+)?(?P<name>{_PART}(?:\.{_PART})*)(?P<several>\s*,)?""",
    _FLAGS,
)


class Effect(NamedTuple):
    """An effect is what some statements may change."""

    #: They write these tables and functions, named in lower case without schemas. ``THIS`` is the hook's model.
    names: frozenset[str]
    #: If this is set, they may do more, such as call a procedure or change the session's time zone.
    is_open: bool

    @property
    def is_harmless(self) -> bool:
        return not (self.names or self.is_open)


def effect_of(texts: Iterable[str], *, may_be_silent: bool = False) -> Effect:
    """Return the effect of a hook, from its own SQL and that of its macros.

    Text that starts no statement is passed over.

    :param may_be_silent: whether it has a purpose besides SQL. Any other hook without a statement gets it elsewhere.
    """
    wholes = [whole.strip() for text in texts for whole in _COMMENT_OR_TEXT.sub(" ", text).split(";")]
    pieces = (piece.lstrip(f"{VALUE}{EXPRESSION} \t\r\n").rstrip() for whole in wholes for piece in whole.split(TAG))
    statements = list(filter(_STATEMENT.match, pieces))
    is_unwritten = not (statements or may_be_silent) or any(whole.startswith(VALUE) for whole in wholes)
    names = [_written(statement) for statement in statements if not _HARMLESS.match(statement)]
    return Effect(frozenset(filter(None, names)), is_open=is_unwritten or None in names)


def _written(statement: str) -> str | None:
    if not (found := _WRITES.match(statement)) or found["several"]:
        return None
    name = re.sub(r'["`]', "", found["name"]).rpartition(".")[2].lower()
    return name if name == THIS or re.fullmatch(r"\w+", name) else None
