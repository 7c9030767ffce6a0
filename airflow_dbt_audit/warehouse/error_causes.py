"""Tell a failure's cause from the words that most warehouses use. A plug-in passes a cause that it knows better."""

import re

from airflow_dbt_audit.errors import Cause

#: The first pattern that matches gives the cause.
_PATTERNS = {
    Cause.READ_ONLY: "read-only (mode|transaction)",
    Cause.BILLING_LIMIT: "limit for bytes billed",
    Cause.OUT_OF_RESOURCES: "out of memory|no space left|resources exceeded",
    Cause.MISSING_GRANT: "permission denied|access denied|not authorized",
    Cause.UNREADABLE_FILE: "CSV Error|invalid unicode|invalid byte seq",
    Cause.MISSING_FILE: "No files found",
    Cause.SYNTAX: "syntax error|parser error",
    Cause.NO_SUCH_FUNCTION: (
        "(operator|function .*) does not exist|no matching signature|no function matches|invalid argument types"
    ),
    Cause.NO_SUCH_NAME: "does not exist|not found|invalid identifier|unrecognized name|unknown function",
    Cause.BAD_VALUE: r"invalid input|conversion error|not recognized|out of range|overflow|bad \w+ value",
    Cause.DIVISION_BY_ZERO: "division by zero",
}


def cause_of(message: str) -> Cause | None:
    """Return the likely cause. It only chooses advice for the user, and no verdict may rest on it."""
    return next((cause for cause, pattern in _PATTERNS.items() if re.search(pattern, message, re.IGNORECASE)), None)
