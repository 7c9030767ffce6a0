"""Gather the code that makes a model, seed, snapshot, function or project hook, as far as a manifest holds it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.hook_sql import Effect, effect_of
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.templates import Template, read_template

#: The settings that hold SQL which dbt runs around a model, and never writes back compiled.
HOOK_SETTINGS = ("pre-hook", "post-hook", "sql_header")
OWN_PACKAGE = "airflow_dbt_audit"

_CLOCK = frozenset({"run_started_at", "invocation_id", "thread_id", "now", "utcnow", "today", "py_current_timestring"})
_QUERIES = frozenset({"run_query", "statement", "get_columns_in_relation", "get_relation", "load_relation"})


class Code:
    """Code is some Jinja together with every macro that it may run."""

    def __init__(self, manifest: Manifest, package: str, texts: Iterable[str], macros: Iterable[str] = ()) -> None:
        self.texts = tuple(texts)
        self._macros, self._package = manifest.macros, package
        called = (manifest.macros.run_by(text, package) for text in self.texts)
        self.macros = manifest.macros.with_callees(macros, package).union(*called)

    @cached_property
    def templates(self) -> list[Template]:
        """Leave out dbt's macros and ours, which read nothing of a project's but what they are given."""
        theirs = (each for each in sorted(self.macros) if not self._macros.is_built_in(each))
        codes = (self._macros.code(each) for each in theirs if not each.startswith(f"macro.{OWN_PACKAGE}."))
        return [read_template(code) for code in (*self.texts, *codes)]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(template.names for template in self.templates))

    @cached_property
    def settings(self) -> frozenset[str]:
        return frozenset().union(*(template.settings for template in self.templates))

    @cached_property
    def sql(self) -> list[str]:
        return [text for template in self.templates for text in template.sql]

    @cached_property
    def effect(self) -> Effect:
        only_logs = bool(self.names & {"log", "print"}) and not (self._sends or "adapter" in self.names)
        return effect_of(self.sql, may_be_silent=only_logs)

    def mentions(self, word: str) -> bool:
        """Tell whether the word is a name or a text in its Jinja."""
        return word in self.names or any(word in template.strings for template in self.templates)

    @property
    def is_local(self) -> bool:
        """Tell whether it runs no macros but its own package's and dbt's."""
        own = f"macro.{self._package}."
        return all(each.startswith(own) or self._macros.is_built_in(each) for each in self.macros)

    @property
    def reads_clock(self) -> bool:
        return bool(_CLOCK & self.names)

    @property
    def queries(self) -> bool:
        """Tell whether it sends statements to the warehouse while it is rendered."""
        return self._sends or "execute" in self.names

    @property
    def _sends(self) -> bool:
        return any(each.rpartition(".")[2] in _QUERIES for each in self.macros)


class Definition:
    """A definition is one entry of a manifest, with its code."""

    def __init__(self, manifest: Manifest, entry: Entry) -> None:
        self.manifest, self.entry = manifest, entry
        self.unique_id: str = entry["unique_id"]
        self.kind: str = entry["resource_type"]
        self.package: str = entry["package_name"]
        #: dbt has rendered the Jinja in the config, except for that in hooks.
        self.config: Entry = entry.get("config") or {}
        self.parent_ids: set[str] = set((entry.get("depends_on") or {}).get("nodes") or ())
        self.is_python = entry.get("language") == "python"
        self.code = same_line_ends(entry.get("raw_code") or "")
        self.compiled: str | None = None if self.is_python else entry.get("compiled_code")

    @property
    def label(self) -> str:
        if self.kind == "operation":
            return f"the on-run-{'start' if self.runs_first else 'end'} hook of {self.package}"
        node = self.manifest.nodes.get(self.unique_id)
        return node.label if node else f"the function {self.entry['name']}"

    @property
    def runs_first(self) -> bool:
        return self.kind == "operation" and "-on-run-start-" in self.unique_id

    @cached_property
    def body(self) -> Code:
        """Return its own file."""
        return Code(self.manifest, self.package, [] if self.is_python else [self.code])

    @cached_property
    def hooks(self) -> list[Code]:
        """Return the SQL that runs around it and may change rows. A project hook is its own."""
        if self.kind == "operation":
            hooks = [self.body]
        else:
            texts = (text for setting in HOOK_SETTINGS for text in hook_texts(self.config.get(setting)))
            hooks = [Code(self.manifest, self.package, [text]) for text in texts]
        return [hook for hook in hooks if not hook.effect.is_harmless]

    @cached_property
    def building(self) -> Code:
        """Return its materialization and strategy."""
        macros = self.manifest.macros.building(self.config) if self.kind != "operation" else ()
        return Code(self.manifest, self.package, (), macros)

    @cached_property
    def recorded_macros(self) -> set[str]:
        """Return what dbt itself saw it call."""
        return self.manifest.macros.with_callees((self.entry.get("depends_on") or {}).get("macros") or (), self.package)

    @cached_property
    def words(self) -> frozenset[str]:
        """Return every word of its SQL in lower case, but for what its hooks write, and the name of its own table."""
        in_hooks = _words(sql for hook in self.hooks for sql in hook.sql)
        in_body = _words([self.code, self.compiled or "", *self.body.sql])
        own = _words([self.entry.get("alias") or self.entry.get("identifier") or ""])
        return frozenset((in_hooks | in_body).difference(*(hook.effect.names for hook in self.hooks)) | own)


def _words(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).lower()))


def definitions(manifest: Manifest) -> dict[str, Definition]:
    """Return everything in a manifest that holds or makes rows, by unique id."""
    content = manifest.content
    entries = {**content["nodes"], **content["sources"], **(content.get("functions") or {})}
    kinds = (*BUILT_KINDS, "source", "function", "operation")
    return {key: Definition(manifest, entry) for key, entry in entries.items() if entry["resource_type"] in kinds}


def hook_texts(setting: Any) -> Iterator[str]:
    """Return the SQL in a hook setting, which is a text, a dictionary or a list of either."""
    for hook in setting if isinstance(setting, list) else [setting]:
        text = hook.get("sql") if isinstance(hook, dict) else hook
        if isinstance(text, str) and text.strip():
            yield same_line_ends(text)


def same_line_ends(code: str) -> str:
    """Checkouts of one commit may differ in their line ends."""
    return code.replace("\r\n", "\n").strip()
