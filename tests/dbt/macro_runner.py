"""Runs our macros in Jinja with an imitation of dbt's context, on any sandbox.

It is how the macros' Snowflake and BigQuery SQL is tested, and it is quick. test_agreement.py holds it to real dbt.
"""

import datetime
import hashlib
import json
import re
from functools import cache, partial
from types import SimpleNamespace

from jinja2.sandbox import SandboxedEnvironment

from airflow_dbt_audit.dbt import PACKAGE_PATH


class CompilationError(Exception):
    pass


class Return(BaseException):
    pass


def throw(kind, value):
    raise kind(value)


class Relation:
    def __init__(self, name):
        self.identifier = name

    def render(self):
        return self.identifier

    __str__ = render


@cache
def template():
    code = "\n".join(path.read_text() for path in sorted(PACKAGE_PATH.rglob("*.sql")))
    # As dbt does, since Jinja exports no name that begins with an underscore.
    return SandboxedEnvironment(extensions=["jinja2.ext.do"]).from_string(code.replace("{% macro ", "{% macro dbt_"))


class Macros:
    """The package's macros as methods. `profile_table` is the relation of whatever source they ask for."""

    def __init__(self, sandbox, profile_table, *, execute=True, **variables):
        self.sandbox, self.logged, self.queries = sandbox, [], []
        self._module = template().make_module(
            {
                "airflow_dbt_audit": {
                    name: partial(self._call, name)
                    for name in re.findall(r"\bdbt_(\w+)", " ".join(dir(template().module)))
                },
                "adapter": {"dispatch": self._dispatch},
                "return": partial(throw, Return),
                "exceptions": {"raise_compiler_error": partial(throw, CompilationError)},
                "execute": execute,
                "local_md5": lambda text: hashlib.md5(text.encode()).hexdigest(),
                "log": lambda message, info: self.logged.append(message),
                "model": {"resource_type": "model"},
                "modules": {"re": re, "datetime": datetime, "pytz": {"utc": datetime.UTC}},
                "run_query": self._run_query,
                "source": lambda *names: Relation(profile_table),
                "target": {"type": sandbox.name, "database": sandbox.database},
                "tojson": json.dumps,
                "var": variables.get,
                "zip": zip,
            }
        )

    def __getattr__(self, name):
        return partial(self._call, name)

    def _dispatch(self, name, package):
        own = f"{self.sandbox.name}__{name}"
        return partial(self._call, own if hasattr(self._module, f"dbt_{own}") else f"default__{name}")

    def _call(self, name, *arguments, **keywords):
        try:
            return getattr(self._module, f"dbt_{name}")(*arguments, **keywords)
        except Return as returned:
            return returned.args[0]

    def _run_query(self, sql):
        self.queries.append(sql)
        hook = self.sandbox.hook
        with hook.session():
            return SimpleNamespace(column_names=[column.name for column in hook.describe(sql)], rows=hook.fetch(sql))
