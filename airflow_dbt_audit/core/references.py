"""Read ``ref('orders')`` and ``source('sfdc', 'account')`` as people type them. No I/O, so it suits DAG parsing."""

import re
from typing import NamedTuple

from airflow_dbt_audit.core.names import MAX_NAME_LENGTH
from airflow_dbt_audit.errors import InputError

_OPENING = re.compile(r"\s*(?:\{\{-?\s*)?(ref|source)\s*\(", re.IGNORECASE)
_CLOSING = re.compile(r"\)\s*(?:-?\}\}\s*)?\Z")
# A shell eats the quotes, and a chat program curls them.
_ARGUMENT = re.compile(
    r"""\s*(?:(\w+)\s*=\s*)?(?:'([^']+)'|"([^"]+)"|[\u2018\u201c]([^\u2019\u201d]+)[\u2019\u201d]|([\w.-]+))\s*(?:,|\Z)"""
)


class Reference(NamedTuple):
    """A reference is a call of ``ref`` or ``source``."""

    function: str
    #: The scope is the package of a ``ref``, or the source of a ``source``.
    scope: str | None
    name: str
    version: str | None = None

    def __str__(self) -> str:
        names = [repr(name) for name in (self.scope, self.name) if name]
        return f"{self.function}({', '.join(names + ([f'v={self.version}'] if self.version else []))})"


def parse_reference(text: str) -> Reference | None:
    """Return the call that the text spells, or None if the text is an ordinary name."""
    if not (opening := _OPENING.match(text)):
        return None
    function = opening[1].lower()
    closing = _CLOSING.search(text) if len(text) <= MAX_NAME_LENGTH else None
    match function, _arguments(text[opening.end() : closing.start()].strip()) if closing else None:
        case "source", [(None, source), (None, table)]:
            return Reference(function, source, table)
        case "ref", [(None, name)]:
            return Reference(function, None, name)
        case "ref", [(None, package), (None, name)]:
            return Reference(function, package, name)
        case "ref", [(None, name), ("v" | "version", version)]:
            return Reference(function, None, name, version)
        case "ref", [(None, package), (None, name), ("v" | "version", version)]:
            return Reference(function, package, name, version)
    raise InputError(
        f"Cannot read {text[:200]!r}. Write ref('model'), ref('package', 'model'), ref('model', v=2) "
        "or source('source', 'table')."
    )


def _arguments(text: str) -> list[tuple[str | None, str]] | None:
    """Return each argument's keyword and value, or None if anything else stands between the brackets."""
    arguments, position = [], 0
    while position < len(text):
        if not (argument := _ARGUMENT.match(text, position)):
            return None
        keyword, *spellings = argument.groups()
        arguments.append((keyword, next(filter(None, spellings)).strip()))
        position = argument.end()
    return arguments


def check_reference(text: str, *, has_manifest: bool, argument: str = "manifest") -> Reference | None:
    """Parse a call, and refuse it where there is no manifest to resolve it."""
    reference = parse_reference(text)
    if reference and not has_manifest:
        raise InputError(f"{reference} needs {argument}: the path of the manifest.json that dbt writes in target/.")
    return reference
