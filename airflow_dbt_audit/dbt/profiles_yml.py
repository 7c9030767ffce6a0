"""Read the targets of dbt's profiles.yml. No message quotes a value from it, since any may be a secret."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.dbt.rendering import env_var, rendered
from airflow_dbt_audit.errors import InputError

#: dbt's adapters take these other names for a key.
_ALIASES = {"dbname": "database", "project": "database", "catalog": "database", "dataset": "schema", "pass": "password"}
_SECRET_NAME = re.compile(r"pass|pwd|secret|token(?!_uri)|key(?!file|_path)|connection_string", re.IGNORECASE)
_SECRET_IN_ADDRESS = re.compile(r"://[^/:@]*:([^@]+)@|(?:password|token|secret|key)=([^&;\s]+)", re.IGNORECASE)


def read_yaml(file: Path) -> dict[str, Any]:
    """Read a YAML file that holds a dictionary."""
    try:
        content = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"is not valid YAML: see line {mark.line + 1}" if mark else "is not valid YAML in UTF-8"
    else:
        if isinstance(content, dict):
            return content
        problem = "is empty, or holds no keys"
    # This is raised outside the handler, because the parser's error quotes the line.
    raise InputError(f"{file} {problem}.")


class Target:
    """A target is one of a profile's outputs. A key is rendered when it is read, so only those need their variables."""

    def __init__(self, name: str, written: Mapping[str, Any], project_dir: Path) -> None:
        self.name, self.project_dir = name, project_dir
        self._written = {_ALIASES.get(key, key): value for key, value in written.items()}
        #: These are the secrets among all that was read so far.
        self.secrets: set[str] = set()

    def __repr__(self) -> str:
        return f"Target({self.name!r})"

    def get(self, key: str, default: Any = None) -> Any:
        """Return a key's value, or the default if it is absent or empty. Aliases such as ``dbname`` are understood."""
        where = f"{key} of the target {self.name!r} in profiles.yml"
        value = rendered(self._written.get(_ALIASES.get(key, key)), where, {"env_var": self._env_var})
        self.secrets.update(_secrets_in(key, value))
        return default if value in (None, "") else value

    def texts(self, *keys: str) -> dict[str, str]:
        """Return those of the keys that have a value, as text, since YAML reads a password of digits as a number."""
        return {key: str(value) for key in keys if (value := self.get(key)) is not None}

    def required(self, key: str) -> str:
        if (value := self.get(key)) is None:
            raise self.error(f"it has no {key}. Add that key.")
        return str(value)

    def path(self, value: str) -> str:
        """Return a file's absolute path. dbt takes it from where it runs, which is here or the project's folder."""
        # Unlike pathlib, these raise no error that quotes the value, which may be a key that was taken for a path.
        candidates = [os.path.realpath(folder / os.path.expanduser(value)) for folder in (self.project_dir, Path.cwd())]
        found = list(filter(os.path.exists, dict.fromkeys(candidates)))
        if len(found) > 1:
            raise self.error(f"it could mean {found[0]} or {found[1]}. Run this in the project's folder.")
        return [*found, *candidates][0]

    def error(self, reason: str) -> InputError:
        return InputError(f"The target {self.name!r} in profiles.yml cannot be used: {reason}")

    @property
    def type(self) -> str:
        return self.required("type").strip().lower()

    @property
    def database(self) -> str | None:
        return self.texts("database").get("database")

    @property
    def schema(self) -> str | None:
        return self.texts("schema").get("schema")

    def _env_var(self, name: str, *default: Any, **keywords: Any) -> Any:
        value = env_var(name, *default, **keywords)
        self.secrets.update(_secrets_in(name, value))
        return value


class Profile:
    """A profile is one project's entry in profiles.yml."""

    def __init__(self, file: Path, name: str, project_dir: Path) -> None:
        profiles = {str(key): value for key, value in read_yaml(file).items()}
        if name not in profiles:
            raise InputError(f"{file} has no profile {name!r}.{nearest(name, profiles)}")
        self._label, self._written = f"The profile {name!r} in {file}", profiles[name]
        outputs = self._written.get("outputs") if isinstance(self._written, Mapping) else None
        if not isinstance(outputs, Mapping):
            raise InputError(f"{self._label} has no outputs.")
        self.targets = {
            str(key): Target(str(key), value, project_dir) for key, value in outputs.items() if isinstance(value, dict)
        }

    def target(self, name: str | None = None) -> Target:
        """Return the target of that name, or else the default one."""
        name = str(name or rendered(self._written.get("target", "default"), "target in profiles.yml", {})).strip()
        if name not in self.targets:
            raise InputError(f"{self._label} has no target {name!r}. It has: {', '.join(self.targets)}.")
        return self.targets[name]


def _secrets_in(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _secrets_in(str(name), item)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(key, item)
    elif value not in (None, "") and _SECRET_NAME.search(key):
        yield str(value)
    elif isinstance(value, str):
        yield from (in_url or parameter for in_url, parameter in _SECRET_IN_ADDRESS.findall(value))
