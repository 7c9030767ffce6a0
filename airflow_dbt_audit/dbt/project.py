"""Find a dbt project and its files as dbt does."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from airflow_dbt_audit.dbt.profiles_yml import Profile, Target, read_yaml
from airflow_dbt_audit.dbt.rendering import rendered
from airflow_dbt_audit.errors import InputError

_PROJECT_FILE = "dbt_project.yml"


def dbt_option(name: str) -> str | None:
    """Return the environment variable that stands for one of dbt's flags. dbt 1.11 added the longer prefix."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}") or None


@dataclass(frozen=True)
class DbtProject:
    """This is a project's folder, with the choices that dbt's ``--profiles-dir`` and ``--target`` make."""

    folder: Path
    profiles_dir: Path | None = None
    target_name: str | None = None

    @classmethod
    def at(cls, project_dir: Any, profiles_dir: Any = None, target: str | None = None) -> Self:
        """Return the project in a folder. What is not given comes from dbt's environment variables."""
        if not ((folder := _absolute(project_dir)) / _PROJECT_FILE).is_file():
            raise InputError(f"{folder} is no dbt project: it has no {_PROJECT_FILE}. Name the folder with that file.")
        profiles_dir = profiles_dir or dbt_option("PROFILES_DIR")
        return cls(folder, profiles_dir and _absolute(profiles_dir), target or dbt_option("TARGET"))

    @staticmethod
    def find_folder() -> Path | None:
        """Return the folder that dbt would take without ``--project-dir``, if there is one."""
        if named := dbt_option("PROJECT_DIR"):
            return Path(named)
        return next((each for each in (Path.cwd(), *Path.cwd().parents) if (each / _PROJECT_FILE).exists()), None)

    @cached_property
    def content(self) -> dict[str, Any]:
        """Return dbt_project.yml as it is written."""
        return read_yaml(self.folder / _PROJECT_FILE)

    @property
    def name(self) -> str:
        return str(self._setting("name"))

    @property
    def manifest_path(self) -> Path:
        return self.folder / (dbt_option("TARGET_PATH") or self._setting("target-path") or "target") / "manifest.json"

    @cached_property
    def profile(self) -> Profile:
        """Return the project's entry in profiles.yml."""
        if not (name := dbt_option("PROFILE") or self._setting("profile")):
            raise InputError(f"{self.folder / _PROJECT_FILE} names no profile. Add the line `profile: NAME`.")
        return Profile(self._profiles_file(), str(name), self.folder)

    def target(self, name: str | None = None) -> Target:
        """Return the target of that name, or else the chosen one, or else the profile's default."""
        return self.profile.target(name or self.target_name)

    def _setting(self, key: str) -> Any:
        return rendered(self.content.get(key), f"{key} in {_PROJECT_FILE}", {})

    def _profiles_file(self) -> Path:
        # dbt looks in the working directory, which is the project's folder for whoever runs it without flags.
        # https://docs.getdbt.com/docs/core/connect-data-platform/connection-profiles
        folders = [self.profiles_dir] if self.profiles_dir else [Path.cwd(), self.folder, Path.home() / ".dbt"]
        for folder in folders:
            if (folder / "profiles.yml").is_file():
                return folder / "profiles.yml"
        places = " or ".join(map(str, dict.fromkeys(folders)))
        raise InputError(f"There is no profiles.yml in {places}. Name its folder with --profiles-dir or profiles_dir.")


def _absolute(path: Any) -> Path:
    return Path(path).expanduser().absolute()
