"""Reword the errors of a comparison with ``mask_columns``, so that they say what to do without quoting anything.

A message that we did not write may hold a masked value. Its cause only chooses among the fixed sentences here.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.masking.columns import MASK, may_read, without_labels
from airflow_dbt_audit.errors import AccessDeniedError, Cause, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.warehouse.error_causes import cause_of

T = TypeVar("T")

_NAME = re.compile(r'[\w "`]+')
_WITHHELD = (
    "The full message is withheld, since it may quote a masked value. To see it, run the comparison without "
    "mask_columns and without a manifest that masks columns, in a terminal, and not in a task whose log is kept."
)
_CURES = {
    Cause.STATEMENT_TIMEOUT: "A statement took too long. Read less, or raise the hook parameter statement_timeout.",
    Cause.LOCK_TIMEOUT: "A table stayed locked. Find the lock's holder, or raise the hook parameter lock_timeout.",
    Cause.CANCELLED: "The run was cancelled.",
    Cause.DATA_CHANGED: "The rows changed while they were read. Run again after the build.",
    Cause.CANNOT_CREATE_TABLE: "To set up details_table, the role must be allowed to create tables in its schema.",
    Cause.READ_ONLY: "The connection is read-only. Use one that may write, or drop details_table.",
    Cause.BILLING_LIMIT: "A statement would bill too much. Read less, or raise maximum_bytes_billed.",
    Cause.OUT_OF_RESOURCES: "Memory or disk ran out. Narrow it with where or columns.",
    Cause.MISSING_GRANT: "The role lacks a grant. `airflow-dbt-audit doctor` names it.",
    Cause.UNREADABLE_FILE: "A file or text cannot be read. Check its encoding and its format.",
    Cause.MISSING_FILE: "A file that it reads is missing. Check the path on the worker.",
    Cause.SYNTAX: "The SQL has a syntax error. Try it in the warehouse's own client.",
    Cause.NO_SUCH_FUNCTION: "No operator or function has that name and those arguments. Add a cast, or check the call.",
    Cause.NO_SUCH_NAME: "A column, table or function that it names does not exist. Check each name.",
    Cause.BAD_VALUE: (
        "A value does not fit a type. Check the casts and constants in your SQL and in the views that it reads."
    ),
    Cause.DIVISION_BY_ZERO: "There was a division by zero, in your SQL or in a view that it reads.",
}
_OTHERWISE: dict[type[WarehouseError], str] = {
    AccessDeniedError: _CURES[Cause.MISSING_GRANT],
    ConnectionLostError: "The warehouse was out of reach or too busy. Try again later.",
    WarehouseError: "The warehouse gave an error. Select from each side in its own client, to see which one fails.",
}


class QuotingError(InputError):
    """This error quotes a user's SQL or a file's value, which only a comparison without masks may show.

    :param quoting: what is wrong, with that text and any message of the warehouse.
    :param complaint: the same in words that quote neither.
    """

    def __init__(self, quoting: str, complaint: str = "") -> None:
        super().__init__(quoting)
        self.complaint = complaint


def with_errors_masked(run: Callable[[], T], arguments: CompareArguments) -> T:
    """Run a stage. If any column is masked, let no error out but in our own words."""
    try:
        return run()
    except Exception as error:
        if not arguments.mask_columns:
            raise
        masked = _masked(error, arguments)
    # The error is raised out here so that it is chained to nothing.
    raise masked from None


def _masked(error: Exception, arguments: CompareArguments) -> InputError | WarehouseError:
    if not isinstance(error, InputError):
        kind = next((kind for kind in _OTHERWISE if isinstance(error, kind)), WarehouseError)
        return kind(_reworded(error))
    if not isinstance(error.__context__, WarehouseError):
        message = error.complaint if isinstance(error, QuotingError) else str(error)
        return InputError(_without_expressions(without_labels(message), arguments))
    complaint = error.complaint if isinstance(error, QuotingError) else "The warehouse refused an argument."
    return InputError(f"{complaint} {_reworded(error.__context__)}")


def _without_expressions(complaint: str, arguments: CompareArguments) -> str:
    """Mask an expression that was given in place of a name, since a complaint about a name quotes it."""
    for name in (*(arguments.primary_key or ()), *(arguments.columns or ()), arguments.event_time):
        if name and any(may_read(name, masked) for masked in arguments.mask_columns) and not _NAME.fullmatch(name):
            complaint = complaint.replace(repr(name), MASK)
    return complaint


def _reworded(error: Exception) -> str:
    """Name the connection that failed, and the cure."""
    cause = error.cause if isinstance(error, WarehouseError) else cause_of(str(error))
    connection = f"{error.connection}: " if isinstance(error, WarehouseError) and error.connection else ""
    cures = (cure for kind, cure in _OTHERWISE.items() if isinstance(error, kind))
    cure = _CURES[cause] if cause else next(cures, f"Reading the rows failed with {type(error).__name__}.")
    return f"{connection}{cure} {_WITHHELD}"
