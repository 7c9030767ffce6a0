"""Drift reports these kinds of change. The rules that find them are in ``drift/detect/rules.py``."""

import re
from typing import NamedTuple

#: The worst comes first.
SEVERITIES = ("breaking", "warning", "info")
#: A sentence that was cut short may lack the closing quote.
_QUOTED_VALUE = re.compile(r"""(has gained|has lost) the value (['"])(?:\\.|(?!\2).)*\2?""")


class ChangeKind(NamedTuple):
    """It says how one kind of change is graded and told."""

    severity: str
    #: These words follow the name of the table or column.
    wording: str
    #: A change ``breaks`` the SQL that names its column, ``may_break`` it, or leaves it running but ``affected``.
    effect: str = "affected"


CHANGE_KINDS = {
    "table_missing": ChangeKind("breaking", "is missing", "breaks"),
    "column_missing": ChangeKind("breaking", "is missing (was {before})", "breaks"),
    "table_unreadable": ChangeKind("breaking", "can no longer be read ({note})", "breaks"),
    "column_unreadable": ChangeKind("breaking", "can no longer be read ({note})", "breaks"),
    "type_changed": ChangeKind("breaking", "changed type from {before} to {after}", "may_break"),
    "type_narrowed": ChangeKind("warning", "was narrowed from {before} to {after}"),
    "collation_changed": ChangeKind("warning", "changed its collation from {before} to {after}"),
    "became_nullable": ChangeKind("warning", "can now be NULL"),
    "column_emptied": ChangeKind("warning", "had values and is now all NULL"),
    "default_served": ChangeKind("warning", "is replaced by {note}"),
    "table_emptied": ChangeKind("warning", "is empty (it had {before})"),
    "table_shrank": ChangeKind("warning", "has shrunk from {before} to {note}"),
    "table_stalled": ChangeKind("warning", "has stopped growing: it has had {after} since {note}"),
    "nulls_rose": ChangeKind("warning", "is NULL in many new rows (it was {note} filled)"),
    "key_missing": ChangeKind("warning", "is missing from many new rows (was {before})"),
    "key_type_changed": ChangeKind("warning", "changed its JSON type from {before} to {after}"),
    "value_added": ChangeKind("warning", "has gained {note}"),
    "table_added": ChangeKind("info", "is new"),
    "column_added": ChangeKind("info", "is new ({after})"),
    "type_widened": ChangeKind("info", "was widened from {before} to {after}"),
    "became_not_null": ChangeKind("info", "can no longer be NULL"),
    "became_readable": ChangeKind("info", "can be read again"),
    "kind_changed": ChangeKind("info", "changed from {before} to {after}"),
    "case_changed": ChangeKind("info", "changed its letter case to {after}"),
    "key_added": ChangeKind("info", "is a new key ({after})"),
    "value_removed": ChangeKind("info", "has lost {note}"),
}


def without_quoted_values(text: str) -> str:
    """Return sentences about changes without the values of rows that ``value_added`` and ``value_removed`` quote."""
    return _QUOTED_VALUE.sub(r"\1 a value", text)
