"""Make the commands' flags and help from the models of the jobs' arguments, and read them."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from airflow_dbt_audit import __version__
from airflow_dbt_audit.cli.commands import COMMANDS, Command
from airflow_dbt_audit.cli.values import SQL, WHOLE_WORDS, flag_of, types_of, value_of
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.jobs import PATH_ENDINGS

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

PROGRAM = "airflow-dbt-audit"
#: The reports have these too, but take too long to import for --help.
FORMATS = ("text", "markdown", "json", "html")
_FORMS = (
    "A list is words or a,b. A mapping is NAME=VALUE words, a JSON object, or @file.json. "
    "SQL is text, or a file whose name ends in .sql. Exit status: 0 passed, 1 check failed, 2 error."
)
_WORDS: dict[str, Any] = {"nargs": "+", "action": "extend"}
_MAPPING = _WORDS | {"metavar": "NAME=VALUE"}
#: dbt has the same short flags.
_SHORT = {"select": ["-s"]}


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
    """Return the ``command``, and the arguments that were given."""
    words = sys.argv[1:] if argv is None else argv
    given = vars(_parser(words[:1]).parse_args(words))
    fields = given["command"].job.fields if given["command"] else {}
    return {name: value_of(name, typed, fields.get(name)) for name, typed in given.items()}


def _parser(with_flags: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """Only the command that is run needs its flags, whose models take a while to import."""
    parser = _Parser(prog=PROGRAM, description="Compare tables, survive schema drift and find unused dbt models.")
    parser.add_argument("--version", action="version", version=__version__)
    parsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        texts: dict[str, Any] = {"help": command.purpose, "description": command.purpose, "epilog": _FORMS}
        # An abbreviation that works today could clash with a flag of a later release.
        flags = parsers.add_parser(name, **texts, allow_abbrev=False, argument_default=argparse.SUPPRESS)
        flags.set_defaults(command=command)
        if name in with_flags:
            _add_flags(flags, command)
    demo = parsers.add_parser("demo", help="Run three nights of the example DAG, on DuckDB in a scratch folder.")
    demo.add_argument("--reports", type=Path, default="demo-reports", help="The HTML reports go into this folder.")
    demo.set_defaults(command=None)
    return parser


def _add_flags(flags: argparse.ArgumentParser, command: Command) -> None:
    _add_job_flags(flags, command)
    _add_project_flags(where := flags.add_argument_group("where the project and the warehouse are"))
    if command.connects:
        _add_connection_flags(where, command)
        _add_output_flags(flags.add_argument_group("where the result goes"), command)
    flags.add_argument("--quiet", action="store_true", help="No progress is shown.")


def _add_job_flags(flags: argparse.ArgumentParser, command: Command) -> None:
    if command.takes_model:
        text = "Both sides are this dbt model, as built by --target and --b-target, or by --state and --target."
        flags.add_argument("model", nargs="?", metavar="MODEL", help=text)
    if command.takes_state:
        flags.add_argument("--state", metavar="DIR", help="This folder holds production's manifest.json, for side A.")
    for name, field in command.job.fields.items():
        flags.add_argument(flag_of(name), *_SHORT.get(name, ()), **_options(name, field, command.job.default(name)))


def _add_project_flags(flags: Any) -> None:
    add = flags.add_argument
    add("--project-dir", metavar="DIR", help="This is the dbt project. By default it is the one that you are in.")
    add("--profiles-dir", metavar="DIR", help="This folder holds profiles.yml. By default it is found as dbt finds it.")
    add("--target", "-t", metavar="NAME", help="This dbt target leads to the warehouse. By default it is dbt's.")


def _add_connection_flags(flags: Any, command: Command) -> None:
    add = flags.add_argument
    add("--conn-id", metavar="ID", help="This Airflow connection leads to the warehouse, in place of a dbt target.")
    add("--hook-params", help="These are settings of the hook, such as role=AUDITOR.", **_MAPPING)
    if command.has_two_sides:
        add("--b-target", metavar="NAME", help="B is read through this dbt target. By default it is read as A is.")
        add("--b-conn-id", metavar="ID", help="B is read through this Airflow connection.")
        add("--b-hook-params", help="These are the --hook-params of B's connection.", **_MAPPING)


def _add_output_flags(flags: Any, command: Command) -> None:
    text = f"The result is printed in this format. Default: {command.default_format}."
    flags.add_argument("--format", type=str.lower, choices=FORMATS, default=command.default_format, help=text)
    text = "The result is also written to these files. A name that ends in .md, .txt or .json gives that, not HTML."
    flags.add_argument("--report-path", metavar="PATH", help=text, **_WORDS)
    for name, field in command.storing_fields.items():
        flags.add_argument(flag_of(name), **_options(name, field, None))


def _options(name: str, field: FieldInfo, default: Any) -> dict[str, Any]:
    shown = f"{default.total_seconds():g}" if isinstance(default, timedelta) else default
    ending = "" if field.is_required() or shown is None else f" Default: {shown}."
    text = f"{field.description}{ending}".replace("``", "").replace("%", "%%")
    # A manifest may come from the project.
    common = {"required": field.is_required() and not name.endswith("manifest"), "help": text}
    if name in WHOLE_WORDS:
        return common | _WORDS | {"metavar": WHOLE_WORDS[name]}
    if bool in types_of(field):
        return common | {"action": argparse.BooleanOptionalAction}
    if Mapping in types_of(field):
        return common | _MAPPING
    if Sequence in types_of(field):
        return common | _WORDS | {"metavar": "NAME"}
    return common | {"metavar": "SQL" if name in SQL else "PATH" if name.endswith(PATH_ENDINGS) else "VALUE"}
