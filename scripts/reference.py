"""Write docs/reference/ from the argument models, signatures and result types: `python -m scripts.reference`."""

import argparse
import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date, datetime, timedelta
from enum import Enum
from itertools import chain, pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from airflow_dbt_audit import compare, doctor, drift, history, operators, sensors, usage
from airflow_dbt_audit.arguments.change_audit import ChangePlanArguments
from airflow_dbt_audit.arguments.history import StoreArguments
from airflow_dbt_audit.cli import flags
from airflow_dbt_audit.results.base import Absent, Result, keys_of
from airflow_dbt_audit.results.compare_findings import Value
from airflow_dbt_audit.results.kinds import RESULT_TYPES

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
_NOTICE = "<!-- `python -m scripts.reference` writes this page from the docstrings. Edit those instead. -->"
_REQUIRED = inspect.Parameter.empty
_JSON_TYPES = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    datetime: "time",
    date: "date",
    NoneType: "null",
}


def pages() -> dict[Path, str]:
    """Return the text of each page, by its path."""
    parts = {"operators": _operators(), "functions": _functions(), "commands": _commands(), "results": _results()}
    return {FOLDER / f"{name}.md": "\n\n".join([_NOTICE, *filter(None, each)]) + "\n" for name, each in parts.items()}


def _operators() -> Iterator[str]:
    yield "# Operators"
    yield "Import the sensor from `airflow_dbt_audit.sensors`, and all others from `airflow_dbt_audit.operators`."
    yield "Each also takes Airflow's usual arguments, and returns its [result](results.md) as JSON."
    for task in (getattr(module, name) for module in (operators, sensors) for name in module.__all__):
        ours = [base for base in reversed(task.__mro__) if base.__module__.startswith("airflow_dbt_audit")]
        meanings = _field_meanings(
            task.job.model if hasattr(task, "job") else getattr(task, "arguments_model", ChangePlanArguments)
        )
        for base in ours:
            meanings |= _parameter_meanings(base)
        yield from (f"## {task.__name__}", _purpose(task), _arguments(_defaults(task.__init__), meanings))
        yield _markdown(meanings.get(inspect.getfullargspec(inspect.unwrap(task.__init__)).varkw, ""))


def _functions() -> Iterator[str]:
    yield "# Functions"
    yield "A `hook` comes from `get_audit_hook(conn_id, **hook_params)` or `get_dbt_hook(project_dir, target=None)`."
    yield "Both are in `airflow_dbt_audit.hooks`."
    yield "The arguments after it are keywords. See [an example](../how-to/shell-and-python.md#from-python)."
    for package in (compare, drift, usage, history, doctor):
        for function in filter(inspect.isfunction, (getattr(package, name) for name in package.__all__)):
            if model := getattr(function, "arguments_model", None):
                fields = model.model_fields.items()
                defaults = {name: _REQUIRED if field.is_required() else field.default for name, field in fields}
                call, meanings = "hook, ...", _field_meanings(model)
            else:
                defaults = _defaults(function)
                shared = StoreArguments if package is history else ChangePlanArguments
                call, meanings = "...", _field_meanings(shared) | _parameter_meanings(function)
            yield from (f"## {function.__name__}", f"`{package.__name__}.{function.__name__}({call})`")
            yield from (_purpose(function), _arguments(defaults, meanings))


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield f"Run `{flags.PROGRAM} COMMAND`. See [how to write values](../how-to/shell-and-python.md#from-a-shell)."
    # argparse has no public way to list a parser's commands and flags.
    (commands,) = (each for each in flags._parser()._actions if isinstance(each, argparse._SubParsersAction))
    rows = {
        name: [_flag_row(each) for each in parser._actions if each.dest != "help"]
        for name, parser in commands.choices.items()
    }
    counts = Counter(chain.from_iterable(rows.values()))
    shared = [row for row, count in counts.items() if count > len(rows) / 2]
    yield from ("## Shared flags", _table(("Flag", "Meaning"), shared))
    for listed in commands._choices_actions:
        yield from (f"## {listed.dest}", listed.help, _about_shared(shared, rows[listed.dest]))
        yield _table(("Flag", "Meaning"), (row for row in rows[listed.dest] if row not in shared))


def _about_shared(shared: Sequence[tuple[str, str]], own: Sequence[tuple[str, str]]) -> str:
    """Say which shared flags a command takes. One that has a meaning of its own there is not lacking."""
    lacking = [re.match(r"`[\w-]+", flag)[0] + "`" for flag, _ in shared if flag not in dict(own)]
    if len(lacking) == len(shared):
        return ""
    return "It takes the [shared flags](#shared-flags)" + (f", except {', '.join(lacking)}." if lacking else ".")


def _flag_row(option: argparse.Action) -> tuple[str, str]:
    value = "{" + ",".join(option.choices) + "}" if option.choices else option.metavar
    spellings = ", ".join(f"`{flag} {value}`" if value else f"`{flag}`" for flag in option.option_strings)
    # This text is plain, so Markdown must not take a * or < in it for markup.
    meaning = re.sub(r"([*<])", r"\\\1", " ".join(option.help.replace("%%", "%").split()))
    return spellings, meaning + (" It is required." if option.required else "")


def _results() -> Iterator[str]:
    yield "# Results"
    yield "Times are ISO 8601 text, in UTC. A key such as `depth` or `fail_on` repeats the argument of that name."
    yield "Every result has these keys:"
    common = [
        ("`kind`", "text", "It is one of the kinds below."),
        ("`version`", "integer", f"It is the version of the result's format, now {Result.version}."),
        ("`summary`", "text", "It is a few lines for an alert, with the verdict first. It holds no values of rows."),
    ]
    records: list[type] = []
    yield _table(("Key", "Type", "Meaning"), [*common, *_key_rows(Result).values()])
    for kind, result in RESULT_TYPES.items():
        own = [row for name, row in _key_rows(result).items() if name not in _key_rows(Result)]
        yield from (f"## Kind `{kind}`", _purpose(result), _table(("Key", "Type", "Meaning"), own))
        if result.cuts:
            yield "If it is too large for an XCom, these are left out in turn:"
            yield "\n".join(f"1. {cut.what}" for cut in result.cuts)
        for record in _records_in(result):
            if record not in records:
                records.append(record)
                yield from (f"### {record.__name__}", _purpose(record))
                yield _table(("Key", "Type", "Meaning"), _key_rows(record).values())


def _records_in(annotation: Any) -> Iterator[type]:
    """Yield the dataclasses that a type holds, at any depth."""
    for part in _key_types(annotation).values() if is_dataclass(annotation) else get_args(annotation):
        if is_dataclass(part):
            yield part
        yield from _records_in(part)


def _key_types(record: Any) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {key.name: hints[key.name] for key in keys_of(record)}


def _key_rows(record: type) -> dict[str, tuple[str, str, str]]:
    meanings = {
        above.target.id: below.value.value
        for base in filter(is_dataclass, reversed(record.__mro__))
        for above, below in pairwise(ast.parse(inspect.getsource(base)).body[0].body)
        if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    types = _key_types(record)
    return {name: (f"`{name}`", _json_type(each), _markdown(meanings.get(name, ""))) for name, each in types.items()}


def _json_type(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in (Value, Any):
        return "value"
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_json_type(part) for part in parts if part is not Absent))
    if origin is Literal:
        return " or ".join(f"`{part}`" for part in parts)
    if origin in (tuple, list, Sequence, dict, Mapping):
        container, member = ("mapping to", parts[1]) if origin in (dict, Mapping) else ("list of", parts[0])
        held = _json_type(member)
        return f"{container} ({held})" if " or " in held else f"{container} {held}"
    if is_dataclass(annotation):
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return " or ".join(f"`{member.value}`" for member in annotation)
    return _JSON_TYPES[annotation]


def _defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.name != "self" and each.kind != each.VAR_KEYWORD}


def _field_meanings(model: Any) -> dict[str, str]:
    return {name: field.description for name, field in model.model_fields.items()}


def _parameter_meanings(documented: Any) -> dict[str, str]:
    return dict(re.findall(r":param (\w+):(.*?)(?=\n\s*:param|\n\n|\Z)", documented.__doc__ or "", re.DOTALL))


def _arguments(defaults: Mapping[str, Any], meanings: Mapping[str, str]) -> str:
    if undescribed := [name for name in defaults if not meanings.get(name)]:
        raise ValueError(f"Give {', '.join(undescribed)} a docstring in its model, or a :param line in its class.")
    rows = [(f"`{name}`", _default(default), _markdown(meanings[name])) for name, default in defaults.items()]
    return _table(("Argument", "Default", "Meaning"), rows)


def _default(value: Any) -> str:
    if isinstance(value, timedelta):
        return f"`{value.total_seconds():g}` seconds"
    return "required" if value is _REQUIRED else "" if value in (None, (), {}) else f"`{value!r}`".replace("'", '"')


def _purpose(documented: Any) -> str:
    """Return a docstring without its parameters. That of a dataclass without one is only its signature."""
    text = (documented.__doc__ or "").partition(":param")[0]
    return "" if text.startswith(f"{documented.__name__}(") else _markdown(text)


def _markdown(docstring: str) -> str:
    return re.sub(r":\w+:(?=`)", "", " ".join(docstring.split())).replace("``", "`")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
