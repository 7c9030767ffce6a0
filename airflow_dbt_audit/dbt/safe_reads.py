"""Tell which columns a model reads through our dbt macros, which keep it running when they vanish."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jinja2
from jinja2 import nodes as syntax

from airflow_dbt_audit.arguments.safe_select import DEFAULTS
from airflow_dbt_audit.core.references import Reference
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.nodes import Node

# The macro _marked writes these. Manifests keep these comments, so every later release must read them.
_MARKED = re.compile(r"/\* safe_select (\w{8}) (\{[^*\n]*\}) \*/\n.*?\n/\* end safe_select \1 \*/", re.DOTALL)
_POSITIONAL = {
    "safe_select_list_from_profiles": ("table_name", "alias", "used_columns"),
    "safe_source": (
        "relation",
        "used_columns",
        "profile_src",
        "base_profile",
        "current_profile",
        "allow_missing_table",
    ),
}
_MAP = {"missing_defaults_map": ("table_name", "used_columns")}
_JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass(frozen=True)
class SafeRead:
    """One call of a macro. All names are as the model's author typed them."""

    #: This is a name of one to three parts. Without compiled SQL it may be a ``source`` or ``ref`` call instead.
    table_name: str
    #: It is None if dbt works them or the required ones out as it compiles, and there is no compiled SQL.
    columns: tuple[str, ...] | None
    #: The model fails when one of these is missing.
    required: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    allow_missing_table: bool = False
    #: These lack what a var may set. Where dbt works them out, the mapping is None, or a value is ``...``.
    defaults: Mapping[str, Any] | None = field(default=None, compare=False)
    column_defaults: Mapping[str, Any] | None = field(default=None, compare=False)


def safe_reads(node: Node) -> tuple[SafeRead, ...]:
    """Return the calls in the node's compiled SQL, which includes its ephemeral parents', or else in its own code."""
    if node.compiled_sql is None:
        return tuple(_from_code(node.raw_code))
    return tuple(_from_marker(marked[2]) for marked in _MARKED.finditer(node.compiled_sql))


def defaulting_reads(node: Node, manifest: Manifest) -> list[SafeRead]:
    """Return all calls that can give the node a default, whether or not they guard what it reads."""
    # Markers of the first release tell no defaults, and missing_defaults_map leaves no marker.
    written = {call.columns: call for call in _from_code(node.raw_code)}
    calls = [
        replace(call, defaults=twin.defaults, column_defaults=twin.column_defaults)
        if call.defaults is None and (twin := written.get(call.columns))
        else call
        for call in safe_reads(node)
    ]
    calls += _from_code(node.raw_code, _MAP)
    if node.compiled_sql is None and not calls and _calls_our_macros(node, manifest):
        return [SafeRead(parent.relation, None) for parent in manifest.parents(node) if parent.relation]
    return calls


def _calls_our_macros(node: Node, manifest: Manifest) -> bool:
    """A call also counts through a macro of the project's own, or for a table whose name is worked out."""
    return any(name.rpartition(".")[2] in _POSITIONAL for name in manifest.macro_code(node))


def without_safe_reads(sql: str) -> str:
    """Put NULL for each guarded column in compiled SQL, so that only the reads that would break are left."""
    return _MARKED.sub(lambda marked: ", ".join(f"NULL AS {name}" for name in _facts(marked[2])["outputs"]), sql)


def _facts(text: str) -> Any:
    # The macro cannot escape every control character that a name may hold.
    return json.loads(text, strict=False)


def _from_marker(text: str) -> SafeRead:
    facts = _facts(text)
    return SafeRead(
        facts["table"],
        tuple(facts["columns"]),
        tuple(facts["required"]),
        facts["renames"],
        facts["allow_missing_table"],
        facts.get("defaults"),
        facts.get("column_defaults"),
    )


def _from_code(code: str, macros: Mapping[str, tuple[str, ...]] = _POSITIONAL) -> Iterator[SafeRead]:
    if not any(macro in code for macro in macros):
        return
    try:
        template = _JINJA.parse(code)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return
    constants = _constants(template)
    for call in template.find_all(syntax.Call):
        if isinstance(call.node, syntax.Getattr) and call.node.attr in macros:
            given = dict(zip(macros[call.node.attr], call.args, strict=False))
            given |= {keyword.key: keyword.value for keyword in call.kwargs}
            values = {name: _value(argument, constants) for name, argument in given.items()}
            if isinstance(table_name := values.get("table_name") or values.get("relation"), str):
                yield _from_arguments(table_name, values, complete=not (call.dyn_args or call.dyn_kwargs))


def _from_arguments(table_name: str, values: Mapping[str, Any], *, complete: bool) -> SafeRead:
    columns, required = _names(values.get("used_columns")), _names(values.get("required_columns"))
    renames = values.get("renames")
    return SafeRead(
        table_name,
        columns if complete and required is not None else None,
        required or (),
        {old: new for old, new in renames.items() if isinstance(new, str)} if isinstance(renames, dict) else {},
        str(values.get("allow_missing_table")).lower() in ("true", "yes", "1"),
        _defaults(values.get("defaults")) if complete else None,
        own if isinstance(own := values.get("column_defaults") or {}, dict) else None,
    )


def _defaults(given: Any) -> Mapping[str, Any] | None:
    if isinstance(given, str):
        return dict.fromkeys(DEFAULTS)
    named = given or {}
    return {name.strip().lower(): value for name, value in named.items()} if isinstance(named, dict) else None


def _names(value: Any) -> tuple[str, ...] | None:
    names = [value] if isinstance(value, str) else value or ()
    return tuple(names) if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names) else None


def _constants(template: syntax.Template) -> dict[str, syntax.Expr]:
    """Return the variables that are set once and whose methods, which might change them, are never used."""
    stores = Counter(name.name for name in template.find_all(syntax.Name) if name.ctx != "load")
    touched = {use.node.name for use in template.find_all(syntax.Getattr) if isinstance(use.node, syntax.Name)}
    return {
        name: assignment.node  # type: ignore[misc]
        for assignment in template.find_all(syntax.Assign)
        if stores[name := getattr(assignment.target, "name", "")] == 1 and name not in touched
    }


def _value(node: syntax.Node, constants: Mapping[str, syntax.Expr]) -> Any:
    """Return what a literal, a constant or a ``source`` call stands for, or else ``...``. Nothing is evaluated."""
    match node:
        case syntax.Const(value=value):
            return value
        case syntax.Neg(node=syntax.Const(value=int() | float() as number)):
            return -number
        case syntax.List(items=items) | syntax.Tuple(items=items):
            return [_value(item, constants) for item in items]
        case syntax.Dict(items=pairs):
            return {str(_value(pair.key, constants)): _value(pair.value, constants) for pair in pairs}
        case syntax.Name(name=name) if name in constants:
            return _value(constants[name], {other: value for other, value in constants.items() if other != name})
        case syntax.Call(node=syntax.Name(name="source" | "ref" as function), args=arguments, kwargs=[]):
            if names := _names([_value(argument, constants) for argument in arguments]):
                return str(Reference(function, names[0] if len(names) > 1 else None, names[-1]))
    return ...
