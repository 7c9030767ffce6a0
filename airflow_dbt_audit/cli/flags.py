"""Make the commands' flags and help from the models of the jobs' arguments, and read them."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, NoReturn, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from airflow_dbt_audit import __version__, jobs
from airflow_dbt_audit.core.arguments import mapping
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError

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
    "doctor": jobs.DOCTOR,
}
_PURPOSES = {
    "compare": "Compare two relations or queries, row by row and column by column. A is the old side and B the new.",
    "profile": "Store the columns of tables as a schema profile, all at once or not at all.",
    "drift": "List the changes from the base profile to the current one, graded by harm. Nothing is written.",
    "accept": "Make the current profile the base. The old base stays in the history.",
    "history": "Read the history of profiled tables. Nothing is written.",
    "safe-select": "Write a select list in which each column that has gone from a table is a typed default.",
    "usage": "Tell from the query log which models and columns people have read lately.",
    "snapshot-log": "Store how often each statement ran since the last snapshot of Postgres's pg_stat_statements.",
    "doctor": "Report versions, missing grants and a self-test. It writes nothing and reads no table's rows.",
}
#: The reports have these too, but take too long to import for --help.
FORMATS = ("text", "markdown", "json", "html")
_FORMS = (
    "A list is words or a,b. A mapping is NAME=VALUE words, a JSON object, or @file.json. "
    "SQL is text, or a file whose name ends in .sql. Exit status: 0 passed, 1 check failed, 2 error."
)
_SQL = ("a_query", "b_query", "where")
_MAPPING: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME=VALUE"}


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Left to argparse, it is the program that refuses these, and it does not know its commands' flags.
        given, unknown = super().parse_known_args(args, namespace)
        if unknown:
            hint = nearest(unknown[0], self._option_string_actions) if unknown[0].startswith("-") else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}.{hint}".removesuffix("."))
        return given, unknown

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """Return the command's ``job``, and the arguments that were given."""
    given = vars(_parser().parse_args(argv))
    for name, value in given.items():
        if isinstance(value, list):
            given[name] = _collected(name, value, given["job"].fields.get(name))
        elif name in _SQL and re.fullmatch(r"[^\n]*\.sql", value, re.IGNORECASE):
            given[name] = _sql_in(_flag(name), value.removeprefix("@"))
    return given


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Compare tables, survive schema drift and find unused dbt models.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, job in COMMANDS.items():
        purpose = _PURPOSES[name]
        # An abbreviation that works today could clash with a flag of a later release.
        command = commands.add_parser(name, help=purpose, description=purpose, epilog=_FORMS, allow_abbrev=False)
        command.set_defaults(job=job)
        _add_common_flags(command, two_connections=job is jobs.COMPARE)
        for argument, field in job.fields.items():
            command.add_argument(_flag(argument), **_options(argument, field, job.default(argument)))
    demo = commands.add_parser("demo", help="Run three nights of the example DAG, on DuckDB in a scratch folder.")
    demo.add_argument("--reports", type=Path, default="demo-reports", help="The HTML reports go into this folder.")
    demo.set_defaults(job=None)
    return parser


def _add_common_flags(command: argparse.ArgumentParser, *, two_connections: bool) -> None:
    command.add_argument("--conn-id", required=True, help="This Airflow connection leads to the warehouse.")
    command.add_argument(
        "--hook-params", default=[], help="These are settings of the hook, such as role=AUDITOR.", **_MAPPING
    )
    if two_connections:
        command.add_argument("--b-conn-id", help="B is read through this connection, where it differs.")
        command.add_argument(
            "--b-hook-params", default=[], help="These are the --hook-params of B's connection.", **_MAPPING
        )
    command.add_argument(
        "--format", type=str.lower, choices=FORMATS, default="text", help="The result is printed in this format."
    )
    command.add_argument("--quiet", action="store_true", help="No progress is shown.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options(name: str, field: FieldInfo, default: Any) -> dict[str, Any]:
    shown = f"{default.total_seconds():g}" if isinstance(default, timedelta) else default
    ending = "" if field.is_required() or shown is None else f" Default: {shown}."
    text = f"{field.description}{ending}".replace("``", "").replace("%", "%%")
    common = {"required": field.is_required(), "default": argparse.SUPPRESS, "help": text}
    if bool in _types(field):
        return common | {"action": argparse.BooleanOptionalAction}
    if Mapping in _types(field):
        return common | _MAPPING
    if Sequence in _types(field) or name.endswith("_files"):
        return common | {"nargs": "+", "action": "extend", "metavar": "PATH" if name.endswith("_files") else "NAME"}
    return common | {"metavar": "SQL" if name in _SQL else "VALUE"}


def _types(field: FieldInfo) -> dict[Any, tuple[Any, ...]]:
    """Return each type that a field takes, with its type arguments."""
    is_union = get_origin(field.annotation) in (Union, UnionType)
    members = get_args(field.annotation) if is_union else [field.annotation]
    return {get_origin(each) or each: get_args(each) for each in members}


def _collected(name: str, words: list[str], field: FieldInfo | None) -> Any:
    """Return the value of a flag that takes several words."""
    if field is None:
        return _mapping(name, words)
    if name.endswith("_files"):
        return words
    if Mapping not in (types := _types(field)):
        names = [part for word in words for part in _split(word.rstrip().removesuffix(","))]
        return names[0] if len(names) == 1 else names
    # One word may stand for a whole mapping, as in --columns all and --defaults null.
    if str in types and len(words) == 1 and words[0].strip().isalpha():
        return words[0]
    if Sequence[str] not in types[Mapping]:
        return _mapping(name, words)
    return {key: _split(value) if isinstance(value, str) else value for key, value in _mapping(name, words).items()}


def _split(word: str) -> list[str]:
    """Read ``a,b`` as two names. A comma inside quotes or brackets, as in an SQL expression, divides nothing."""
    parts, depth = [""], 0
    for token in re.findall(r""""[^"]*"|`[^`]*`|'[^']*'|.""", word, re.DOTALL):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _sql_in(flag: str, path: str) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"{flag} names the file {path!r}, which cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{flag} names the file {path!r}, which is not UTF-8. Save it as UTF-8.") from None


def _mapping(name: str, words: list[str]) -> dict[str, Any]:
    flag = _flag(name)
    return _each_once(flag, [entry for word in words for entry in _entries(flag, word.strip()).items()])


def _each_once(flag: str, entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dictionary would silently keep the last value, and so check less than was asked for."""
    if repeated := [key for key, count in Counter(key for key, _ in entries).items() if count > 1]:
        raise InputError(f"{flag} has {repeated[0]!r} more than once. Give it once, with its whole value.")
    return dict(entries)


def _entries(flag: str, word: str) -> dict[str, Any]:
    if not word.startswith(("{", "@")):
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, a JSON object or @file.json, not {word!r}.")
        return {key.strip(): value.strip()}
    try:
        content = Path(word[1:]).expanduser().read_bytes() if word.startswith("@") else word
        entries = json.loads(content, object_pairs_hook=partial(_each_once, flag))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{flag} needs a JSON object, but could not read {word[:80]!r} as one: {error}.") from None
    return mapping(flag, entries)
