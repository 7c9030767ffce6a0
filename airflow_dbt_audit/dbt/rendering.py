"""Render the Jinja that dbt allows in profiles.yml and dbt_project.yml."""

import json
import os
from ast import literal_eval
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from airflow_dbt_audit.errors import InputError

_REQUIRED: Any = object()


def env_var(name: str, default: Any = _REQUIRED) -> Any:
    """Do as dbt's function does: https://docs.getdbt.com/reference/dbt-jinja-functions/env_var"""
    if (value := os.environ.get(name, default)) is _REQUIRED:
        raise InputError(f"it needs the environment variable {name}, which is not set")
    return value


#: No ``--vars`` are known here, so a var is its default.
_FUNCTIONS = {"env_var": env_var, "var": lambda name, default: default, "fromjson": json.loads}


def rendered(value: Any, where: str, context: Mapping[str, Any]) -> Any:
    """Render each text in a YAML value. An error says ``where`` the value is, and never quotes it."""
    if isinstance(value, Mapping):
        return {key: rendered(item, where, context) for key, item in value.items()}
    if isinstance(value, list):
        return [rendered(item, where, context) for item in value]
    if not isinstance(value, str) or not any(mark in value for mark in ("{{", "{%", "{#")):
        return value
    try:
        parts = list(jinja().from_string(value).generate({**_FUNCTIONS, **context}))
        return parts[0].value if len(parts) == 1 and isinstance(parts[0], _Native) else "".join(parts)
    except InputError as error:
        reason = str(error)
    except Exception as error:  # A template can raise anything, and the message may quote a password.
        reason = f"its Jinja raised {type(error).__name__}. It may use env_var and dbt's filters, such as as_number"
    raise InputError(f"Cannot read {where}: {reason}.")


@cache
def jinja() -> Any:
    """Return an environment with dbt's extensions and filters. Jinja is imported only for a file that uses it."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
    environment = SandboxedEnvironment(undefined=StrictUndefined, extensions=extensions, finalize=_written)
    environment.filters |= {
        "as_text": str,
        "as_native": _converting("as_native", object),
        "as_bool": _converting("as_bool", bool),
        "as_number": _converting("as_number", int | float),
    }
    return environment


class _Native(str):
    """This text stands for a value of another type, which it becomes if it is all that a template writes."""

    value: Any

    def __str__(self) -> str:
        return self


def _written(value: Any) -> str:
    if isinstance(value, str):
        return value
    native = _Native(value)
    native.value = value
    return native


def _converting(name: str, wanted: Any) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        with suppress(ValueError, SyntaxError):
            value = literal_eval(str(value))
        if not isinstance(value, wanted):
            raise InputError(f"its value does not fit the filter {name}")
        return value

    return convert
