"""Work out the database, schema and alias that dbt gives a node under a target, without running dbt.

https://docs.getdbt.com/docs/build/custom-schemas#how-does-dbt-generate-a-models-schema-name
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.dbt.rendering import env_var, jinja, rendered
from airflow_dbt_audit.errors import InputError

_KEYS = ("database", "schema", "alias", "target_database", "target_schema", "enabled")
#: BigQuery's adapter takes these other names in a config.
_ALIASES = {"project": "database", "dataset": "schema", "target_project": "target_database"}
_ALIASES |= {"target_dataset": "target_schema"}
_MAY_CONFIGURE = re.compile(rf"""(?s)\bconfig\s*\(.*?(\b({"|".join((*_KEYS, *_ALIASES))})['"]?\s*[=:]|\*\*)""")


class NodeName(NamedTuple):
    database: str | None
    schema: str | None
    table: str | None


@dataclass(frozen=True)
class TargetNames:
    """This is ``target`` as dbt's macros see it, with the defaults of its adapter."""

    _target: Target
    database: str | None
    schema: str | None

    def __getitem__(self, key: str) -> Any:
        if key in ("name", "target_name"):
            return self._target.name
        if (value := self._target.get(key)) is None:
            raise KeyError(key)
        return value


class _Return(Exception):
    """This is how dbt's ``return`` leaves a macro."""


class NodeNamer:
    """A namer renders the project's own configs and ``generate_*_name`` macros, and knows dbt's by heart."""

    def __init__(self, manifest: Manifest, variables: Mapping[str, Any], target: TargetNames) -> None:
        self._manifest, self._target = manifest, target
        self._variables = {**variables, **(variables.get(str(manifest.project)) or {})}
        self._macro = cache(self._compile)
        self._context = {"target": target, "var": self._var, "env_var": env_var, "project_name": manifest.project}

    def name_of(self, entry: Entry) -> NodeName | None:
        """Return the name of a model, seed or snapshot, or None if it depends on something that only dbt knows."""
        try:
            return self._built(entry)
        except Exception:  # A template can raise anything.
            return None

    def source_name(self, entry: Entry, written_for: "NodeNamer") -> NodeName | None:
        """Return a source's name, or None. Before 1.9, dbt does not record whether a source names its database."""
        is_default = entry["database"] == written_for._target.database
        written = entry.get("unrendered_database", None if is_default else entry["database"])
        try:
            database, schema = self._render([written, entry.get("unrendered_schema")])
        except InputError:
            return None
        return NodeName(database or self._target.database, schema or entry["schema"], entry["identifier"])

    def is_enabled(self, entry: Entry) -> bool | None:
        """Tell whether dbt builds the node, or return None if only dbt knows."""
        try:
            return str(self._config(entry)["enabled"]).lower() != "false"
        except Exception:
            return None

    def _built(self, entry: Entry) -> NodeName:
        config, names = self._config(entry), {"database": self._target.database, "schema": self._target.schema}
        names["alias"] = entry["name"]
        for part in ("database", "schema", "alias"):
            node = {**entry, **names, "config": {**entry["config"], **config}}
            name = self._generator(f"generate_{part}_name", entry["package_name"])(config[part], node)
            names[part] = name and str(name).strip()
        if entry["resource_type"] == "snapshot":
            names |= {part: config[f"target_{part}"] or names[part] for part in ("database", "schema")}
        return NodeName(*names.values())

    def _config(self, entry: Entry) -> dict[str, Any]:
        written = {_ALIASES.get(key, key): value for key, value in (entry.get("unrendered_config") or {}).items()}
        config = {key: entry["config"].get(key) for key in _KEYS}
        config |= {key: self._render(written[key]) for key in _KEYS if "{" in str(written.get(key))}
        # Of a config call in the node's file, the manifest holds only the outcome under the target that wrote it.
        expressions = _config_expressions(entry.get("raw_code") or "")
        return config | {key: _defined(each.make_module(self._context).value) for key, each in expressions.items()}

    def _render(self, value: Any) -> Any:
        return rendered(value, "a config", self._context)

    def _var(self, name: str, *default: Any) -> Any:
        return self._render(self._variables[name]) if name in self._variables else default[0]

    def _generator(self, name: str, package: str) -> Callable[..., Any]:
        """Return the macro that dbt calls: the package's own, or the project's, or the one that it dispatches to."""
        for unique_id in (f"macro.{package}.{name}", f"macro.{self._manifest.project}.{name}"):
            if unique_id in self._manifest.macros:
                return self._macro(unique_id)
        return self._dispatch(name)

    def _dispatch(self, name: str, macro_namespace: str = "dbt") -> Callable[..., Any]:
        for package in (self._manifest.project, macro_namespace):
            for prefix in (self._manifest.adapter, "default"):
                if package != "dbt" and (unique_id := f"macro.{package}.{prefix}__{name}") in self._manifest.macros:
                    return self._macro(unique_id)
        return partial(_DEFAULT_GENERATORS[name], self._target)

    def _compile(self, unique_id: str) -> Callable[..., Any]:
        """Return a macro as a function."""
        _, package, name = unique_id.split(".", 2)
        module = jinja().from_string(self._manifest.macros.code(unique_id)).make_module(self._macro_context(package))

        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                return getattr(module, name)(*arguments, **keywords)
            except _Return as returned:
                return _defined(returned.args[0])

        return call

    def _macro_context(self, package: str) -> dict[str, Any]:
        def call(unique_id: str, *arguments: Any, **keywords: Any) -> Any:
            return self._macro(unique_id)(*arguments, **keywords)

        by_package: dict[str, dict[str, Any]] = {"dbt": {}}
        for unique_id in self._manifest.content["macros"]:
            _, owner, name = unique_id.split(".", 2)
            by_package.setdefault(owner, {})[name] = partial(call, unique_id)
        by_package["dbt"] |= {
            f"default__{name}": partial(each, self._target) for name, each in _DEFAULT_GENERATORS.items()
        }
        bare = by_package["dbt"] | by_package.get(str(self._manifest.project), {}) | by_package[package]
        functions = {"return": _return, "log": lambda *_, **__: "", "adapter": SimpleNamespace(dispatch=self._dispatch)}
        return {**by_package, **bare, **self._context, **functions, "modules": {"re": re}, "execute": False}


def _return(value: Any) -> None:
    raise _Return(value)


def _defined(value: Any) -> Any:
    """Jinja raises for an undefined value only once it is used."""
    str(value)
    return value


@cache
def _config_expressions(code: str) -> dict[str, Any]:
    """Return a template that sets ``value`` for each naming argument of the file's ``config`` calls."""
    if not _MAY_CONFIGURE.search(code):
        return {}
    from jinja2 import nodes

    tree = jinja().parse(code)
    found: dict[str, Any] = {}
    conditional = {id(call) for branch in tree.find_all(nodes.If) for call in branch.find_all(nodes.Call)}
    for call in (each for each in tree.find_all(nodes.Call) if getattr(each.node, "name", None) == "config"):
        given = {each.key: each.value for each in call.kwargs}
        given |= {pair.key.as_const(): pair.value for each in call.args for pair in each.items}
        naming = {name: value for key, value in given.items() if (name := _ALIASES.get(key, key)) in _KEYS}
        if call.dyn_kwargs or (naming and id(call) in conditional):
            raise ValueError("The config depends on the code around it.")
        found |= naming
    return {
        key: jinja().from_string(nodes.Template([nodes.Assign(nodes.Name("value", "store"), value, lineno=1)]))
        for key, value in found.items()
    }


def _default_alias(_: TargetNames, custom: str | None, node: Entry) -> str:
    version = node.get("version")
    return custom or (f"{node['name']}_v{str(version).replace('.', '_')}" if version else node["name"])


_DEFAULT_GENERATORS: dict[str, Callable[..., Any]] = {
    "generate_database_name": lambda target, custom, node: target.database if custom is None else custom,
    "generate_schema_name": lambda target, custom, node: (
        target.schema if custom is None else f"{target.schema}_{custom.strip()}"
    ),
    "generate_alias_name": _default_alias,
}
