"""Tell what a node's Jinja refers to, without running it."""

import re
from contextlib import suppress

from airflow_dbt_audit.core.references import parse_reference
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.errors import InputError

_CALL = r"\b(?:ref|source)\s*\([^()]*\)"
_RELATION = re.compile(rf"\{{\{{-?\s*({_CALL}|this)\s*-?\}}\}}")
_NO_OUTPUT = re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_TAG_OR_BRANCH = re.compile(
    r"\{%-?\s*(?:if|call|set\s+\w+\s*-?%\}).*\{%-?\s*end(?:if|call|set)|\{%.*?%\}|\{\{.*?\}\}", re.DOTALL
)


def referred_to(code: str, manifest: Manifest) -> list[Node]:
    """Return the nodes that ``ref`` and ``source`` calls with constant arguments mean."""
    return [node for call in re.findall(_CALL, code) if (node := _node(call, manifest))]


def plain_sql(code: str, manifest: Manifest, this: Node | None = None) -> str | None:
    """Compile code whose Jinja only names relations and sets a config, since ``dbt parse`` does not."""

    def spelt(call: re.Match[str]) -> str:
        node = this if call[1] == "this" else _node(call[1], manifest)
        if node and node.ephemeral and (inner := plain_sql(node.raw_code, manifest)):
            return f"(\n{inner}\n)"
        return (node and node.relation) or call[0]

    sql = _RELATION.sub(spelt, _NO_OUTPUT.sub("", code))
    return None if "{{" in sql or "{%" in sql or not sql.strip() else sql


def computed_parts(code: str) -> str:
    """Return what compiled SQL may lack: Jinja's own expressions, and the branches that were not taken."""
    return re.sub(_CALL, "", " ".join(_TAG_OR_BRANCH.findall(_NO_OUTPUT.sub("", code))))


def jinja_tags(code: str) -> str:
    """Return the Jinja of code, without its comments and config."""
    return " ".join(re.findall(r"\{%.*?%\}|\{\{.*?\}\}", _NO_OUTPUT.sub("", code), re.DOTALL))


def without_references(code: str) -> str:
    """Code without its comments, config, and ``ref`` and ``source`` calls."""
    return re.sub(_CALL, "", _NO_OUTPUT.sub("", code))


def _node(call: str, manifest: Manifest) -> Node | None:
    with suppress(InputError):
        reference = parse_reference(call)
        return reference and manifest.resolve(reference)
    return None
