"""Look a connection up, and tell one that does not exist from a store that does not answer."""

import os
import re
from typing import Any

from airflow_dbt_audit.errors import AuditError, ConnectionLostError, InputError
from airflow_dbt_audit.versions import AirflowNotFoundException, BaseHook, secrets_backends


def get_connection(conn_id: str) -> Any:
    """Return an Airflow connection. Airflow says "not found" also of one that it failed to read, so we ask why."""
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise _why_not_found(conn_id) from None


def _why_not_found(conn_id: str) -> AuditError:
    """Return the error for a failed look-up. It never quotes a URI or JSON, which may hold a password."""
    variable = f"AIRFLOW_CONN_{conn_id.upper()}"
    if re.search(r"://|[{=]", conn_id):
        return InputError(
            "Give a connection's id, not its URI or JSON. Put those in AIRFLOW_CONN_WAREHOUSE, and give 'warehouse'."
        )
    if variable in os.environ:
        return InputError(
            f"{variable} is set, but Airflow cannot read it as a connection. It must be valid JSON, or a URI "
            "in which the password's special characters are percent-encoded."
        )
    for backend in secrets_backends():
        if failure := _failure(backend, conn_id):
            return ConnectionLostError(
                f"Airflow could not look up the connection {conn_id!r}: {type(backend).__name__} {failure}. "
                "A later try may work; if none does, check that secrets backend."
            )
    return InputError(
        f"Airflow has no connection {conn_id!r}. Add it with `airflow connections add`, or set {variable}, which "
        "also serves scripts outside Airflow."
    )


def _failure(backend: Any, conn_id: str) -> str | None:
    """Ask a backend again, without the loop in which Airflow swallows its errors. None means a true miss."""
    # A shell may have no Airflow database at all, and no task runs while that database is down.
    if type(backend).__name__ == "MetastoreBackend":
        return None
    try:
        if type(backend).__name__ == "ExecutionAPISecretsBackend":
            return _api_server_failure(conn_id)
        return "failed, and answers again now" if backend.get_connection(conn_id=conn_id) else None
    except Exception as error:  # Each backend has its own errors, whose text may quote the secret.
        return f"raised {type(error).__name__}"


def _api_server_failure(conn_id: str) -> str | None:
    """The backend that asks the API server swallows errors by itself, so this asks as it does."""
    from airflow.sdk.execution_time import comms, task_runner

    answer = task_runner.SUPERVISOR_COMMS.send(comms.GetConnection(conn_id=conn_id))
    if not isinstance(answer, comms.ErrorResponse):
        return "failed, and answers again now"
    return None if answer.error.name == "CONNECTION_NOT_FOUND" else f"got {answer.error.name} from the API server"
