"""Show that a model which dbt did not compile would still give production's SQL.

A build of ``state:modified+`` compiles only what it selects, and dbt does not select a model whose var has changed.
So the model's Jinja is rendered here with B's vars. Whatever else it needs, such as ``env_var`` or a query, is left
undefined, and the model then stays in doubt.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from airflow_dbt_audit.change_audit.compiled_sql import EPHEMERAL_PREFIX
from airflow_dbt_audit.core.references import Reference
from airflow_dbt_audit.dbt.definitions import Definition, same_line_ends
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.run_results import run_results_beside

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_PASTED = rf"(?i:with)\s+(?i:recursive\s+)?{EPHEMERAL_PREFIX}.*\)\s*"
_UNTIL_WITH = re.compile(r"((?:\s|--[^\n]*\n|/\*.*?\*/)*+)with\s+(?:recursive\s+)?", re.IGNORECASE | re.DOTALL)


class _ReturnError(Exception):
    """This carries the value of a macro's ``return``."""


class BuildSettings:
    """These are the vars and the target with which the command that wrote B's manifest ran."""

    def __init__(self, variables: Mapping[str, Any], target: Mapping[str, Any]) -> None:
        self._variables, self._target = variables, target

    @classmethod
    def of(cls, manifest: Manifest) -> "BuildSettings | None":
        """Return None unless the manifest lies in its project, beside its run results, and is newer than the vars."""
        file = Path(str(manifest.file)).absolute()
        project_file = file.parent.parent / "dbt_project.yml"
        try:
            project = yaml.safe_load(project_file.read_bytes())
            is_current = project_file.stat().st_mtime <= file.stat().st_mtime
        except (OSError, yaml.YAMLError):
            return None
        run = run_results_beside(manifest)
        if not (is_current and run and run.invocation_id == manifest.invocation_id and isinstance(project, dict)):
            return None
        shared, given = project.get("vars") or {}, run.arguments.get("vars")
        is_whole = project.get("name") == manifest.project and not project_file.with_name("vars.yml").exists()
        if not (is_whole and isinstance(shared, dict) and isinstance(given, dict)):
            return None
        # https://docs.getdbt.com/docs/build/project-variables#variable-precedence
        own = shared.get(manifest.project)
        variables = {**shared, **(own if isinstance(own, dict) else {}), **given}
        return cls(variables, {"type": manifest.adapter, "name": run.arguments.get("target") or StrictUndefined()})

    def gives_compiled_sql(self, old: Definition) -> bool:
        """Tell whether production's model, rendered with these settings, gives the SQL that production compiled."""
        if not old.compiled or old.package != old.manifest.project:
            return False
        try:
            rendered = [self._render(old, is_incremental=each) for each in (False, True)]
        except Exception:  # A project's Jinja can raise anything, and then it shows nothing.
            return False
        return any(_is_compiled_from(sql, same_line_ends(old.compiled)) for sql in rendered)

    def _render(self, node: Definition, *, is_incremental: bool) -> str:
        context: dict[str, Any] = {
            "var": self._var,
            "target": self._target,
            "ref": partial(_relation, node.manifest, "ref"),
            "source": partial(_relation, node.manifest, "source"),
            "this": node.entry.get("relation_name"),
            "config": lambda *_, **__: "",
            "execute": True,
            "is_incremental": lambda: is_incremental,
            "return": _return,
        }
        own = f"macro.{node.package}."
        for unique_id in (each for each in node.body.macros if each.startswith(own)):
            name = unique_id.removeprefix(own)
            context[name] = _macro(name, node.manifest.macros.code(unique_id), context)
        context[node.package] = SimpleNamespace(**context)
        return same_line_ends(_JINJA.from_string(node.code).render(context))

    def _var(self, name: str, default: Any = KeyError) -> Any:
        value = self._variables.get(name, default)
        if value is KeyError or (isinstance(value, str) and re.search(r"\{[{%#]", value)):
            raise KeyError(name)
        return value


def _relation(manifest: Manifest, function: str, *names: str, v: Any = None, version: Any = None) -> str | None:
    wanted = v or version
    node = manifest.resolve(Reference(function, names[0] if names[1:] else None, names[-1], wanted and str(wanted)))
    return f"{EPHEMERAL_PREFIX}{node.table}" if node.ephemeral else node.relation


def _return(value: Any) -> NoReturn:
    raise _ReturnError(value)


def _macro(name: str, code: str, context: Mapping[str, Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return getattr(_JINJA.from_string(code).make_module(dict(context)), name)(*arguments, **named)
        except _ReturnError as returned:
            return returned.args[0]

    return call


def _is_compiled_from(rendered: str, compiled: str) -> bool:
    """dbt puts the ephemeral models that a model reads at the start of its WITH clause, which it adds if need be."""
    if rendered == compiled or EPHEMERAL_PREFIX not in rendered:
        return rendered == compiled
    head = _UNTIL_WITH.match(rendered)
    before, rest, between = (head[1], rendered[head.end() :], r",\s*") if head else ("", rendered, "")
    pattern = re.escape(before) + _PASTED + between
    return compiled.endswith(rest) and bool(re.fullmatch(pattern, compiled.removesuffix(rest), re.DOTALL))
