"""The errors that this package raises. Each message names the cause and, where it can, the cure."""

__all__ = ["AccessDeniedError", "AuditError", "ConnectionLostError", "InputError", "WarehouseError"]


class AuditError(Exception):
    """Base of all our errors. A failed check is not an error: it is a result that did not pass."""


class InputError(AuditError, ValueError):
    """An argument, name or file is wrong, so trying again cannot help."""


class WarehouseError(AuditError):
    """The warehouse refused or aborted a statement."""


class AccessDeniedError(WarehouseError):
    """The connection's role lacks a grant."""


class ConnectionLostError(WarehouseError):
    """The warehouse could not be reached, or was too busy; a later try may work."""
