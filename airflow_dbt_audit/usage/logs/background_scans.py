"""Tell the queries by which a BI tool samples every table from those that a person asked for.

Metabase names the user in a comment, and its scans have no user. But neither have the questions that guests open in a
public or embedded dashboard, so only a mark that no question has makes a scan sure. A scan of one column's values is
never sure, since Metabase also sends it to fill the dropdown of a filter that a person opens.

https://github.com/metabase/metabase/blob/master/docs/databases/sync-scan.md
https://github.com/metabase/metabase/issues/11902
"""

import re
from typing import Literal

#: Every scan in lower case matches this POSIX regular expression.
MAY_SCAN = '1234[)]|50000 <|-- metabase[^:]|"userid":null'

_FLAGS = re.IGNORECASE | re.DOTALL
_PART = r'(?:"[^"]++"|`[^`]++`|\w++)'
_NAME = rf"{_PART}(?:\.{_PART})*+"
#: A scan takes the first rows of one table, or the first values of one column.
SCAN_SHAPE = re.compile(
    rf"\s*+(?:--(?P<before>[^\n]*+)\s++)?select\s(?P<items>(?:{_PART}(?<!\bselect)(?<!\bfrom)|[^\w\"`;])++)"
    rf"from\s++{_NAME}(?P<values>\s++group\s++by\s++{_NAME}\s++order\s++by\s++{_NAME}\s++asc)?"
    r"\s++limit\s++(?P<limit>\$?\d++)[\s;]*+(?:--(?P<after>[^\n]*+)\s*+)?",
    _FLAGS,
)
#: Fingerprinting cuts texts to 1,234 characters, and the search for keys in JSON leaves out long documents.
_MARKS = {
    "10000": re.compile(r',\s*1,\s*1234\)\s+AS\s+["`]?substring\d+', _FLAGS),
    "500": re.compile(r"CASE WHEN 50000 < LENGTH\(", _FLAGS),
}
#: Snowflake drops a leading comment, so there Metabase appends one, which also names a guest's question:
#: https://github.com/metabase/metabase/pull/29888
_NO_QUESTION = re.compile(
    r'(?=.*"client":"Metabase")(?=.*"context":null)(?=.*"userId":null)(?=.*"cardId":null)', re.DOTALL
)
_may_scan = re.compile(MAY_SCAN).search


def scan_certainty(text: str) -> Literal["sure", "likely"] | None:
    """Tell whether a text is surely a background scan, or is one unless a guest or a filter asked for the same."""
    if not (_may_scan(text.lower()) and (found := SCAN_SHAPE.fullmatch(text))):
        return None
    comment, limit = (found["before"] or "").strip(), found["limit"]
    if comment not in ("", "Metabase") or (found["after"] and not _NO_QUESTION.match(found["after"])):
        return None
    if not found["values"] and limit in _MARKS and _MARKS[limit].search(found["items"]):
        return "sure"
    # A log that hides constants has $1 for the limit.
    if limit != ("1000" if found["values"] else "10000") and not limit.startswith("$"):
        return None
    if found["after"] and not found["values"]:
        return "sure"
    return "likely" if comment or found["after"] else None
