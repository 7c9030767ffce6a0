"""Tell from dbt's SQL whether it is the same for two targets, and whether it kept a table that was there."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow_dbt_audit.dbt.definitions import Definition, same_line_ends
from airflow_dbt_audit.dbt.manifest import Manifest, Node

#: Without --full-refresh, dbt keeps the query that one of these was created with.
KEEP_THEIR_QUERY = ("materialized_view", "dynamic_table")
#: dbt pastes an ephemeral model into its readers under this prefix.
EPHEMERAL_PREFIX = "__dbt__cte__"

_WORD = re.compile(r"([\w$-]+)")
_QUALIFIES = re.compile(r"[\"`\\]*\.")
_RUN_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d{6}")
_THIS = r"\{\{-?\s*this\s*-?\}\}"
_PLAIN_BRANCH = re.compile(
    rf"\{{%-?\s*if\s+is_incremental\(\s*\)\s*-?%\}}((?:[^{{]|{_THIS}|\{{(?![{{%#]))*)\{{%-?\s*endif\s*-?%\}}"
)
#: A comment that holds Jinja is kept, since dbt runs that Jinja.
_COMMENTS = re.compile(
    r"""(?P<kept>'[^']*'|"[^"]*"|`[^`]*`|\{\{.*?\}\}|\{%.*?%\})|(?:\s|\{#.*?#\}|--[^\n{]*(?![^\n])|/\*[^{]*?\*/)+""",
    re.DOTALL,
)


class TargetPair:
    """The two dbt targets give other names to the same databases and schemas, which is no change."""

    def __init__(self, a: Mapping[str, Definition], b: Mapping[str, Definition]) -> None:
        # Each pair is what A and B call one database or schema. A source that lies elsewhere holds other rows.
        self._name_pairs = {
            (str(a[key].entry.get(part)), str(new.entry.get(part)))
            for key, new in b.items()
            if key in a and new.kind != "source"
            for part in ("database", "schema")
        }

    def same_text(self, old: str, new: str) -> bool:
        """Tell whether two texts differ at most in the target that qualifies a name."""
        if old == new:
            return True
        olds, news = _WORD.split(old), _WORD.split(new)
        return len(olds) == len(news) and all(
            pair[0] == pair[1] or (self._are_target_names(*pair) and _QUALIFIES.match(news[at + 1]))
            for at, pair in enumerate(zip(olds, news, strict=True))
        )

    def _are_target_names(self, old: str, new: str) -> bool:
        """Tell whether two words are the two targets' names, perhaps with the same addition, as in ``prod_raw``."""
        return any(old.replace(before, after, 1) == new for before, after in self._name_pairs)

    def same_compiled(self, old: Definition, new: Definition) -> bool:
        """Tell whether both were compiled to the same SQL, but for their targets and the run."""
        # Under --defer, B's SQL names production's tables.
        named = {
            node.relation: node.unique_id
            for side in (old, new)
            if side.unique_id in side.manifest.nodes
            for node in _relations_named(side.manifest, side.manifest.nodes[side.unique_id])
            if node.relation
        }
        texts = _without_run_details(old, named), _without_run_details(new, named)
        # Releases of dbt leave different blank lines where a tag stood.
        return self.same_text(
            *(texts if old.manifest.dbt_release == new.manifest.dbt_release else map(_trimmed, texts))
        )


def has_hidden_branch(definition: Definition) -> bool:
    """Tell whether its compiled SQL depends on whether its table existed, in a way that cannot be taken out again."""
    if definition.config.get("materialized") != "incremental":
        return False
    if definition.config.get("incremental_strategy") == "microbatch":
        return True
    in_macros = any("is_incremental" in template.names for template in definition.body.templates[1:])
    return in_macros or "is_incremental" in _PLAIN_BRANCH.sub("", definition.code)


def adds_to_its_table(definition: Definition) -> bool:
    """Tell whether an incremental model was compiled to add to a table that was already there."""
    sql, relation = same_line_ends(definition.compiled or ""), definition.entry.get("relation_name")
    if not (sql and relation and "is_incremental" in definition.body.names):
        return False
    if has_hidden_branch(definition):
        return re.search(rf"\b(from|join)\s+{re.escape(relation)}(?!\w)", sql, re.IGNORECASE) is not None
    branches = (re.sub(_THIS, lambda _: relation, branch).strip() for branch in _PLAIN_BRANCH.findall(definition.code))
    return any(branch and branch in sql for branch in branches)


def adds_by_other_sql(old: Definition, new: Definition) -> bool:
    """Tell whether B added to its table by an ``is_incremental()`` branch that is not A's."""
    return adds_to_its_table(new) and _PLAIN_BRANCH.findall(old.code) != _PLAIN_BRANCH.findall(new.code)


def same_but_for_comments(old: str, new: str) -> bool:
    """Tell whether two files differ at most in comments and spacing."""
    # Warehouses disagree on where a text or comment with these ends.
    if any(mark in code for code in (old, new) for mark in ("\\", "$$", "'''", '"""', "//")):
        return old == new
    before, after = (_COMMENTS.sub(lambda found: found["kept"] or " ", code).strip() for code in (old, new))
    return before == after


def statement_keeps_table(definition: Definition, sql: str) -> bool:
    """Tell whether what dbt ran added to a table, as it does even without is_incremental(), or only refreshed it."""

    def has(words: str) -> bool:
        table = re.escape(str(definition.entry.get("relation_name")))
        return re.search(rf"\b{words}\s+{table}(?!\w)", sql, re.IGNORECASE) is not None

    if definition.config.get("materialized") in KEEP_THEIR_QUERY:
        return has(r"(refresh|alter)\s+(materialized\s+view|dynamic\s+table)") and not has(r"create[\w\s]*")
    # Under a contract, a new table is created empty and then filled.
    return _is_incremental(definition) and has(r"(insert|merge)\s+into") and not has("table")


def response_keeps_table(definition: Definition, response: Any) -> bool:
    """Tell whether dbt kept the table, by the adapter's response in the run results."""
    code = str(response.get("code") if isinstance(response, dict) else "").upper()
    if definition.config.get("materialized") in KEEP_THEIR_QUERY:
        return code.startswith(("REFRESH", "ALTER", "SKIP"))
    has_contract = (definition.config.get("contract") or {}).get("enforced")
    return _is_incremental(definition) and (code == "MERGE" or (code == "INSERT" and not has_contract))


def _is_incremental(definition: Definition) -> bool:
    """A microbatch model adds its later batches to a new table too."""
    config = definition.config
    return config.get("materialized") == "incremental" and config.get("incremental_strategy") != "microbatch"


def as_first_build(definition: Definition) -> str:
    """Return the compiled SQL without the run's time and id, and without its plain ``is_incremental()`` branches."""
    sql = same_line_ends(definition.compiled or "")
    if definition.body.reads_clock:
        sql = _RUN_TIME.sub("", sql.replace(definition.manifest.invocation_id or "\0", ""))
    # Production adds to its table, while the change builds one anew.
    for branch in _PLAIN_BRANCH.findall(definition.code):
        sql = sql.replace(re.sub(_THIS, lambda _: str(definition.entry.get("relation_name")), branch).strip(), "")
    return sql


def _without_run_details(definition: Definition, named: Mapping[str, str]) -> str:
    sql = as_first_build(definition)
    for relation in sorted(named, key=len, reverse=True):
        sql = sql.replace(relation, named[relation])
    return _trimmed(sql) if _PLAIN_BRANCH.search(definition.code) else sql


def _trimmed(sql: str) -> str:
    return "\n".join(filter(None, map(str.strip, sql.splitlines())))


def _relations_named(manifest: Manifest, node: Node) -> Iterator[Node]:
    """Yield the node itself and what it reads, also through ephemeral models, whose SQL is part of its own."""
    yield node
    for parent in manifest.parents(node):
        yield from _relations_named(manifest, parent) if parent.ephemeral else [parent]
