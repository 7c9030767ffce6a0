"""A doubt says why some queries may or may not have read something."""

from enum import Enum


class DoubtCause(Enum):
    """The words follow "3 queries might read it: ". A log may have its own, in ``QueryLog.doubt_wording``."""

    NOT_UNDERSTOOD = "the text could not be understood or was cut off"
    HIDDEN = "the log hides the text"
    NO_SCHEMA = "the name has no schema, and the log does not tell the session's"
    UNSETTLED = "the text does not settle which tables or columns are meant"
    DEFINITION = "it is named in a function that is called, or in a view that could not be understood"
    OPAQUE_VIEW = "a view or function is used whose definition this connection may not see, or that computes its SQL"
    UNSEEN_WAY = "a table under it is read through a view or function that this connection cannot see"
    NO_TIME = "the log gives no start_time"
    MIXED = (
        "the entry has a tool's comment, but only the first text is kept, so a person may have run it too "
        "(if the role is the tool's own, add it to exclude_users)"
    )
    MERGED = "the log counts tables of one name or alias as one"
    CUT = (
        "the log cut the text off, and the rest may name any table (keep longer texts, or if it is a tool's, add its "
        "user to exclude_users)"
    )
    SCAN = (
        "it looks like a background scan of Metabase's, but a filter's dropdown or a guest's question sends the same "
        "(if no filter and no public or embedded question uses it, set ignore_scans to likely)"
    )
    MERGED_SCAN = (
        "the entry is a background scan of Metabase's, but the log counts a person's query like it as the same"
    )
    RENAMED = "it, or a view over it, was read under a name that it had before a rename"
    REBUILT = "it names a column that the table had before it was rebuilt, which may be this one under its old name"
    PREPARED = "it executes a statement that was prepared before the window, or whose PREPARE the log lacks"
    STAR = "the log counts a * and the list of all columns as one, and keeps the first text"
    REDEFINED = "a view was read that has since been dropped or defined anew, and may have led to it then"
