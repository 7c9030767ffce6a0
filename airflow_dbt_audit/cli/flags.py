"""The commands and their flags, which follow from the jobs' signatures."""

import argparse
import inspect
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from airflow_dbt_audit import __version__, jobs
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.formats import FORMATS

PROGRAM = "airflow-dbt-audit"
COMMANDS = {
    "compare": jobs.COMPARE,
    "profile": jobs.PROFILE,
    "drift": jobs.DETECT,
    "accept": jobs.ACCEPT,
    "history": jobs.HISTORY,
    "safe-select": jobs.SAFE_SELECT,
    "usage": jobs.USAGE,
    "snapshot-log": jobs.SNAPSHOT_LOG,
}
_FORMS = (
    "A list is words or a,b. A mapping is NAME=VALUE words, a JSON object, or @file.json. "
    "Exit status: 0 passed, 1 check failed, 2 error."
)
_MAPPING: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME=VALUE"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The command's ``job``, and the arguments that were given."""
    given = vars(_parser().parse_args(argv))
    for name, value in given.items():
        if isinstance(value, list):
            given[name] = _collected(name, value, given["job"].parameters.get(name))
    return given


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Compare tables, survive schema drift and find unused dbt models.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, job in COMMANDS.items():
        purpose = (inspect.getdoc(job.function) or "").partition("\n")[0]
        # An abbreviation that works today could clash with a flag of a later release.
        command = commands.add_parser(name, help=purpose, description=purpose, epilog=_FORMS, allow_abbrev=False)
        command.set_defaults(job=job)
        _add_common_flags(command, two_connections=job is jobs.COMPARE)
        for parameter in job.parameters.values():
            command.add_argument(_flag(parameter.name), **_options(parameter, job.descriptions[parameter.name]))
    demo = commands.add_parser("demo", help="Run three nights of the example DAG, on DuckDB in a scratch folder.")
    demo.add_argument("--reports", type=Path, default="demo-reports", help="the folder for the HTML reports")
    demo.set_defaults(job=None)
    return parser


def _add_common_flags(command: argparse.ArgumentParser, *, two_connections: bool) -> None:
    command.add_argument("--conn-id", required=True, help="the Airflow connection to the warehouse.")
    command.add_argument("--hook-params", default=[], help="such as role=AUDITOR or location=EU.", **_MAPPING)
    if two_connections:
        command.add_argument("--b-conn-id", help="B's connection, where it differs.")
        command.add_argument("--b-hook-params", default=[], help="--hook-params for that connection.", **_MAPPING)
    command.add_argument("--format", type=str.lower, choices=FORMATS, default="text")
    command.add_argument("--quiet", action="store_true", help="show no progress.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options(parameter: inspect.Parameter, description: str) -> dict[str, Any]:
    required = parameter.default is parameter.empty
    default = "" if required or parameter.default is None else f" Default: {parameter.default}."
    text = (description + default).replace("``", "").replace("%", "%%")
    common = {"required": required, "default": argparse.SUPPRESS, "help": text}
    if isinstance(parameter.default, bool):
        return common | {"action": argparse.BooleanOptionalAction}
    if _takes(parameter, "Mapping"):
        return common | _MAPPING
    if _takes(parameter, "Sequence"):
        return common | {"nargs": "+", "action": "extend", "metavar": "NAME"}
    return common | {"metavar": parameter.name.rpartition("_")[2].upper()}


def _takes(parameter: inspect.Parameter, kind: str) -> bool:
    return kind in str(parameter.annotation)


def _collected(name: str, words: list[str], parameter: inspect.Parameter | None) -> Any:
    """The value of a flag that takes several words."""
    if parameter is None:
        return _mapping(name, words)
    if not _takes(parameter, "Mapping"):
        names = [part for word in words for part in _split(word)]
        return names[0] if len(names) == 1 else names
    if not _takes(parameter, "Sequence"):
        return _mapping(name, words)
    # A mapping to lists, or one word that stands for it: usage's --columns orders=id,amount or --columns all.
    if len(words) == 1 and words[0].strip().isalpha():
        return words[0]
    return {key: _split(value) if isinstance(value, str) else value for key, value in _mapping(name, words).items()}


def _split(word: str) -> list[str]:
    """``a,b`` as two names. A comma inside quotes or brackets, as in an SQL expression, divides nothing."""
    parts, depth = [""], 0
    for token in re.findall(r""""[^"]*"|`[^`]*`|'[^']*'|.""", word, re.DOTALL):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _mapping(name: str, words: list[str]) -> dict[str, Any]:
    return {key: value for word in words for key, value in _entries(_flag(name), word.strip()).items()}


def _entries(flag: str, word: str) -> dict[str, Any]:
    if not word.startswith(("{", "@")):
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, a JSON object or @file.json, not {word!r}.")
        return {key.strip(): value.strip()}
    try:
        return dict(json.loads(Path(word[1:]).expanduser().read_bytes() if word.startswith("@") else word))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{flag} needs a JSON object, but could not read {word[:80]!r} as one: {error}.") from None
