"""Log in with an Airflow connection, through the official provider's hook, so that every login it knows works."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from threading import current_thread
from types import SimpleNamespace
from typing import Any

from airflow_dbt_audit.errors import ConnectionLostError
from airflow_dbt_audit.versions import AirflowException, AirflowNotFoundException, BaseHook
from airflow_dbt_audit.warehouse.login import Login

_FIELDS = ("conn_type", "host", "port", "schema", "login", "password", "extra_dejson")


class AirflowLogin(Login):
    """A plug-in's ``hook.py`` subclasses this login.

    Airflow can be asked for a connection only in the task's own thread. That thread asks before each session, since a
    password may be rotated while a sensor waits. Other threads use its last answer.
    """

    def __init__(self, conn_id: str, connection: Any) -> None:
        self.name, self._task_thread = conn_id, current_thread()
        self.fields = _plain_fields(connection)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AirflowLogin) and self.fields == other.fields

    @abstractmethod
    def _connect(self, **overrides: Any) -> Any:
        """Open a connection through the hook that ``official`` gives."""

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.fields.extra_dejson

    def connect(self, **overrides: Any) -> Any:
        with self._translating_errors():
            return self._connect(**overrides)

    def refresh(self) -> None:
        if current_thread() is self._task_thread:
            with self._translating_errors():
                self.fields = _plain_fields(BaseHook.get_connection(self.name))

    def official(self, hook_class: Any, **further_extras: Any) -> Any:
        """Return a subclass of the provider's hook that is given the connection, and does not ask Airflow for it."""
        own = SimpleNamespace(conn_id=self.name, **deepcopy(vars(self.fields)))
        own.extra_dejson |= further_extras

        def get_connection(conn_id: str) -> Any:
            return own if conn_id == self.name else hook_class.get_connection(conn_id)

        members = {"__module__": hook_class.__module__, "get_connection": staticmethod(get_connection)}
        return type(hook_class.__name__, (hook_class,), members)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except AirflowNotFoundException as error:
            # The connection was found a moment ago, so its secrets backend may be out of reach.
            raise ConnectionLostError(f"Airflow could not look up the connection {self.name!r}: {error}") from None
        except AirflowException as error:
            raise ValueError(str(error)) from None


def _plain_fields(connection: Any) -> SimpleNamespace:
    """Copy the fields, since merely reading the extras of Airflow's own object talks to the task's supervisor."""
    return SimpleNamespace(**{name: getattr(connection, name) for name in _FIELDS})
