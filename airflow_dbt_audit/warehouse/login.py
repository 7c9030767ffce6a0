"""A login is where a client gets its connections from. ``hooks`` has those for Airflow and for profiles.yml."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


class Login(ABC):
    """Two logins are equal only if all their settings are, so that their sessions have the same rights and names."""

    #: Messages and results call the connection by this name, which has no part in equality.
    name: str
    #: Where these are set, a name without its database or schema is looked for there and nowhere else.
    database: str | None = None
    schema: str | None = None

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, Any]:
        """Return at least those of the driver's arguments that the client looks at."""

    @abstractmethod
    def connect(self, **overrides: Any) -> Any:
        """Open one of the driver's connections, from any thread. The overrides replace settings."""

    def refresh(self) -> None:  # noqa: B027
        """Read the settings again before a session, if they can change."""

    def without_secrets(self, text: str) -> str:
        """Return a driver's message without the secrets that this login knows."""
        return text

    def lineage_namespace(self) -> str:
        """Return the OpenLineage namespace under which the official provider and dbt report the tables."""
        return self.name


@dataclass
class DriverLogin(Login):
    """This login needs no Airflow: ``DriverLogin("dev", duckdb.connect, {"database": "shop.duckdb"})``."""

    name: str = field(compare=False)
    driver_connect: Callable[..., Any]
    arguments: Mapping[str, Any] = field(repr=False)

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.arguments

    def connect(self, **overrides: Any) -> Any:
        return self.driver_connect(**{**self.arguments, **overrides})
