"""The public names are those that the manual lists, and none of their arguments goes away or changes its default."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from airflow_dbt_audit.cli.commands import COMMANDS
from airflow_dbt_audit.jobs import Job
from tests.support import ROOT

ROWS = re.findall(r"^\| `([a-z]+)` \|([^|]*)\|", (ROOT / "docs/public-api.md").read_text(), re.MULTILINE)
LISTED = {module: re.findall(r"`(\w+)`", names) for module, names in ROWS}
#: Lines may be added to this file. Changing or removing one breaks users' programs, and needs an upgrade step.
RELEASED = Path(__file__).with_name("released_arguments.txt")


def arguments():
    """`owner argument=default` for each argument of each public function, operator and command."""
    for module, names in LISTED.items():
        for name in names:
            public = getattr(import_module(f"airflow_dbt_audit.{module}"), name)
            yield from (f"{module}.{name} {argument}" for argument in own_arguments(public))
    yield from (f"command {name}={each.job.function_name.partition(':')[2]}" for name, each in COMMANDS.items())


def own_arguments(public):
    if model := getattr(public, "arguments_model", None):
        job = Job("", f"{model.__module__.rpartition('.')[2]}:{model.__name__}")
        fields = model.model_fields.items()
        return ["hook", *(name if field.is_required() else f"{name}={job.default(name)!r}" for name, field in fields)]
    if inspect.isfunction(public):
        functions = [public]
    elif inspect.isclass(public) and re.search("Operator|Sensor|Trigger|Group", public.__name__):
        inherited = [base.__init__ for base in public.__mro__[:-1]]
        functions = [each for each in inherited if getattr(each, "__module__", "").startswith("airflow_dbt_audit")]
    else:
        functions = []
    found = {name: one for each in reversed(functions) for name, one in inspect.signature(each).parameters.items()}
    found.pop("self", None)
    return [str(one.replace(annotation=one.empty)) for one in found.values()]


@pytest.mark.parametrize("module", LISTED)
def test_a_module_exports_what_is_listed(module):
    assert sorted(import_module(f"airflow_dbt_audit.{module}").__all__) == sorted(LISTED[module])


def test_every_released_argument_is_kept_and_every_new_one_is_recorded():
    assert set(arguments()) == set(RELEASED.read_text().splitlines())
