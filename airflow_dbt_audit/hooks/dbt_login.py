"""Log in with a target of dbt's profiles.yml, through the vendor's driver and without Airflow."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.warehouse.login import Login


@dataclass(repr=False)
class DbtLogin(Login):
    """A plug-in's ``dbt_login.py`` subclasses this login, with ``read`` and ``connect``."""

    name: str = field(compare=False)
    arguments: Mapping[str, Any]
    #: These are kept out of the arguments where one session can read other databases and schemas too.
    database: str | None = None
    schema: str | None = None
    secrets: Collection[str] = field(default=(), compare=False)

    @classmethod
    def of(cls, target: Target) -> Self:
        return cls(target.name, cls.read(target), *cls.defaults(target), target.secrets)

    @classmethod
    @abstractmethod
    def read(cls, target: Target) -> dict[str, Any]:
        """Return what ``connect`` needs, as plain values. Raise ``target.error`` for a login that cannot be mapped."""

    @classmethod
    def defaults(cls, target: Target) -> tuple[str | None, str | None]:
        """Return what dbt calls ``target.database`` and ``target.schema``."""
        return target.database, target.schema

    @classmethod
    def together(cls, a: Self, b: Self) -> tuple[Self, Self]:
        """Return two logins in a form in which one process can have both open at once."""
        return a, b

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.arguments

    def for_names_with(self, parts: Collection[str], other: "DbtLogin") -> Self:
        """Return a login equal to the other if they differ only in defaults for parts that every name has anyway.

        Two targets of one warehouse are then compared in place.
        """
        alike = replace(self, **{part: getattr(other, part) for part in parts})
        return alike if alike == other else self

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return text
