"""Turn the tests of the dbt_model_usage package in a properties file into ``meta.audit.usage``."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from airflow_dbt_audit.dbt.settings_keys import COLUMN
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.init import yaml_edits
from airflow_dbt_audit.init.yaml_edits import TextEdit, child, deep_merged, entry, is_block, items, value_of

TESTS = ("model_queried_within_last", "column_queried_within_last")
_KEYS = ("num_units", "time_unit", "threshold")
_LISTS = ("data_tests", "tests")


class _Holder(NamedTuple):
    """A holder is a model or column, with the one usage test of its list."""

    node: yaml.Node
    list_name: str
    position: int
    addition: dict[str, Any]


def converted(text: str) -> str:
    """Return the file with each test turned that says all in plain values. Any other stays as it is."""
    # A model's edit may hold those of its columns, so they come first.
    for is_column in (True, False):
        text = yaml_edits.applied(text, [edit for holder in _holders(text, is_column) for edit in _edits(text, holder)])
    return text


def _holders(text: str, is_column: bool) -> Iterator[_Holder]:
    root = yaml.compose(text)
    nodes = [node for kind in ("models", "seeds", "snapshots") for node in items(child(root, kind))]
    holders = [column for node in nodes for column in items(child(node, "columns"))] if is_column else nodes
    # The lines of an anchor stand for each of its aliases, and those of an alias are elsewhere.
    shared = [token.start_mark for token in yaml.scan(text) if isinstance(token, yaml.AnchorToken | yaml.AliasToken)]
    for node in holders:
        is_shared = any(node.start_mark.index <= each.index < node.end_mark.index for each in shared)
        if not is_shared and (holder := _holder(node)):
            yield holder


def _holder(node: yaml.Node) -> _Holder | None:
    found = [
        (name, position, test)
        for name in _LISTS
        for position, test in enumerate(items(child(node, name)))
        if _test_name(test).rpartition(".")[2] in TESTS
    ]
    if len(found) != 1 or (usage := _settings(value_of(found[0][2]))) is None:
        return None
    written, meta = value_of(node), {"meta": {"audit": {"usage": usage}}}
    # dbt refuses a meta in both places, and wants a new one under config.
    is_outer = "meta" in written
    own = written.get("meta") if is_outer else (written.get("config") or {}).get("meta")
    if not isinstance(own or {}, dict) or (((own or {}).get("audit") or {}).get("usage") or {}).keys() & usage.keys():
        return None
    return _Holder(node, found[0][0], found[0][1], meta if is_outer else {"config": meta})


def _test_name(test: yaml.Node) -> str:
    value = value_of(test)
    return str(value.get("test_name") or next(iter(value), "")) if isinstance(value, dict) else str(value)


def _settings(test: Any) -> dict[str, Any] | None:
    """Return None unless the test is enabled, and has a window that dbt need not render."""
    body = next(iter(test.values())) if isinstance(test, dict) and "test_name" not in test else test
    if not isinstance(body, dict):
        return None
    given = {**body, **(body.get("config") or {}), **(body.get("arguments") or {})}
    usage = {key: given[key] for key in _KEYS if key in given}
    try:
        COLUMN.read({"usage": usage}, "meta.audit")
    except InputError:
        return None
    return usage if given.get("enabled", True) is True and usage and "column_name" not in given else None


def _edits(text: str, holder: _Holder) -> Iterator[TextEdit]:
    node, name, position, addition = holder
    key, tests = entry(node, name) or (node, node)
    others = [value_of(test) for index, test in enumerate(items(tests)) if index != position]
    if not is_block(node):
        kept = {each: value for each, value in (value_of(node) | {name: others}).items() if each != name or others}
        yield yaml_edits.rewritten(node, deep_merged(kept, addition))
        return
    if not others:
        yield yaml_edits.removed(text, key, tests)
    elif is_block(tests):
        yield yaml_edits.removed(text, items(tests)[position], items(tests)[position])
    else:
        yield yaml_edits.rewritten(tests, others)
    yield yaml_edits.merged(text, node, addition)
