"""Errors of a comparison with ``mask_columns``, which say what to do without quoting anything.

A message that we did not write may hold a masked value. It only chooses among the fixed sentences here.
"""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.compare.masking.columns import may_read, without_labels
from airflow_dbt_audit.errors import AccessDeniedError, AuditError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.warehouse.protocol import Warehouse

T = TypeVar("T")

_NAME = re.compile(r'[\w "`]+')
_WITHHELD = (
    "The full message is withheld, since it may quote a value of mask_columns. To see it, run the comparison without "
    "mask_columns in a terminal, and not in a task whose log is kept."
)
#: The first pattern that the message matches gives the cause and the cure.
_CAUSES = {
    "statement_timeout": "A statement took too long. Read less, or raise the hook parameter statement_timeout.",
    "lock_timeout": "A table stayed locked. Find the lock's holder, or raise the hook parameter lock_timeout.",
    "the run was cancelled": "The run was cancelled.",
    "changed while they were|rebuilt while it was": "The rows changed while they were read. Run again after the build.",
    "To set up the details table": "To set up details_table, the role must be allowed to create tables in its schema.",
    "read-only (mode|transaction)": "The connection is read-only. Use one that may write, or drop details_table.",
    "limit for bytes billed": "A statement would bill too much. Read less, or raise maximum_bytes_billed.",
    "out of memory|no space left|resources exceeded": "Memory or disk ran out. Narrow it with where or columns.",
    "permission denied|access denied|not authorized": "The role lacks a grant. `airflow-dbt-audit doctor` names it.",
    "CSV Error|invalid unicode|invalid byte seq": "A file or text cannot be read. Check its encoding and its format.",
    "No files found": "A file that it reads is missing. Check the path on the worker.",
    "syntax error|parser error": "The SQL has a syntax error. Try it in the warehouse's own client.",
    "(operator|function .*) does not exist|no matching signature|no function matches|invalid argument types": (
        "No operator or function has that name and those arguments. Add a cast, or check the call."
    ),
    "does not exist|not found|invalid identifier|unrecognized name|unknown function": (
        "A column, table or function that it names does not exist. Check each name."
    ),
    "invalid input|conversion error|not recognized|out of range|overflow|bad \\w+ value": (
        "A value does not fit a type. Check the casts and constants in your SQL and in the views that it reads."
    ),
    "division by zero": "There was a division by zero, in your SQL or in a view that it reads.",
}
_OTHERWISE: dict[type[WarehouseError], str] = {
    AccessDeniedError: "The role lacks a grant. `airflow-dbt-audit doctor` names it.",
    ConnectionLostError: "The warehouse was out of reach or too busy. Try again later.",
    WarehouseError: "The warehouse gave an error. Select from each side in its own client, to see which one fails.",
}


class RefusedSqlError(InputError):
    """The warehouse refused SQL that holds a user's text.

    :param quoting: what is wrong, with that text and the warehouse's message.
    :param complaint: the same in words that quote neither.
    """

    def __init__(self, quoting: str, complaint: str = "") -> None:
        super().__init__(quoting)
        self.complaint = complaint


def with_errors_masked(run: Callable[[], T], warehouses: Sequence[Warehouse], options: CompareArguments) -> T:
    """Let no error out but in our own words."""
    try:
        return run()
    except Exception as error:
        masked = _masked(error, warehouses, options)
    # Raised out here, it is chained to nothing.
    raise masked from None


def _masked(error: Exception, warehouses: Sequence[Warehouse], options: CompareArguments) -> AuditError:
    if not isinstance(error, InputError):
        kind = next((kind for kind in _OTHERWISE if isinstance(error, kind)), WarehouseError)
        return kind(_retold(error, warehouses))
    if not isinstance(error.__context__, WarehouseError):
        return InputError(_without_expressions(without_labels(str(error)), options))
    complaint = error.complaint if isinstance(error, RefusedSqlError) else "The warehouse refused an argument."
    return InputError(f"{complaint} {_retold(error.__context__, warehouses)}")


def _without_expressions(complaint: str, options: CompareArguments) -> str:
    """A complaint about a name quotes it, even if an expression was given in its place."""
    for name in (*(options.primary_key or ()), *(options.columns or ()), options.event_time):
        if name and any(may_read(name, masked) for masked in options.mask_columns) and not _NAME.fullmatch(name):
            complaint = complaint.replace(repr(name), MASK)
    return complaint


def _retold(error: Exception, warehouses: Sequence[Warehouse]) -> str:
    """The connection that failed, and the cause."""
    message = str(error)
    places = (f"{each.dialect.title} (connection {each.conn_id!r}): " for each in warehouses)
    place = next(filter(message.startswith, places), "")
    causes = [
        *(cause for pattern, cause in _CAUSES.items() if re.search(pattern, message, re.IGNORECASE)),
        *(cause for kind, cause in _OTHERWISE.items() if isinstance(error, kind)),
        f"Reading the rows failed with {type(error).__name__}.",
    ]
    return f"{place}{causes[0]} {_WITHHELD}"
