"""This package raises these errors. Each message names the cause and, where it can, the cure."""

from enum import Enum, auto

__all__ = [
    "AccessDeniedError",
    "AuditError",
    "ConnectionLostError",
    "InputError",
    "NotFoundError",
    "WarehouseError",
    "WriteConflictError",
]


class Cause(Enum):
    """A cause says why a statement failed, for a job that may not quote the warehouse's message."""

    STATEMENT_TIMEOUT = auto()
    LOCK_TIMEOUT = auto()
    CANCELLED = auto()
    DATA_CHANGED = auto()
    CANNOT_CREATE_TABLE = auto()
    READ_ONLY = auto()
    BILLING_LIMIT = auto()
    OUT_OF_RESOURCES = auto()
    MISSING_GRANT = auto()
    UNREADABLE_FILE = auto()
    MISSING_FILE = auto()
    SYNTAX = auto()
    NO_SUCH_FUNCTION = auto()
    NO_SUCH_NAME = auto()
    BAD_VALUE = auto()
    DIVISION_BY_ZERO = auto()


class AuditError(Exception):
    """All our errors derive from this one. A failed check is not an error: it is a result that did not pass."""


class InputError(AuditError, ValueError):
    """An argument, name or file is wrong, so trying again cannot help."""


class WarehouseError(AuditError):
    """The warehouse refused or aborted a statement.

    :param connection: where it happened, such as ``Postgres (connection 'prod')``.
    :param is_session_specific: whether another session, such as dbt's, may succeed with the same statement.
    """

    def __init__(
        self, reason: str, *, connection: str = "", cause: Cause | None = None, is_session_specific: bool = False
    ) -> None:
        super().__init__(f"{connection}: {reason}" if connection else reason)
        self.reason, self.connection = reason, connection
        self.cause, self.is_session_specific = cause, is_session_specific


class NotFoundError(WarehouseError):
    """The warehouse says that a table or schema does not exist."""


class AccessDeniedError(WarehouseError):
    """The connection's role lacks a grant."""


class ConnectionLostError(WarehouseError):
    """The warehouse could not be reached, or was too busy; a later try may work."""


class WriteConflictError(ConnectionLostError):
    """A write lost to another one and was rolled back, so it can be run again."""
