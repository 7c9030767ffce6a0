"""Say of each column of a model, and of its rows, where a difference in it starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

#: This stands in the place of a column for which rows there are.
ROWS = "*"


class StartKind(Enum):
    #: The model's code or config changed.
    CODE = auto()
    #: The model may have changed in a way that the manifests cannot show.
    UNSEEN_CHANGE = auto()
    #: Something upstream changed, and lineage cannot tell whether it reaches this.
    UNTRACED = auto()
    #: No changed code accounts for the difference.
    DATA = auto()
    #: The last three are hints. They account for nothing, and only say what may lie behind ``DATA``.
    TIES = auto()
    VOLATILE = auto()
    HISTORY = auto()


HINTS = (StartKind.TIES, StartKind.VOLATILE, StartKind.HISTORY)


class Start(NamedTuple):
    """A start is the model and column where a difference begins."""

    kind: StartKind
    unique_id: str
    column: str = ROWS
    #: This is true once an ``expect``, there or on the way down, has covered the difference.
    is_expected: bool = False


Starts = frozenset[Start]
NO_STARTS: Starts = frozenset()


def without_hints(starts: Iterable[Start]) -> Starts:
    return frozenset(start for start in starts if start.kind not in HINTS)


def as_expected(starts: Iterable[Start]) -> Starts:
    return frozenset(start._replace(is_expected=True) for start in without_hints(starts))


@dataclass(frozen=True)
class ModelDifferences:
    """These are the differences that a model has, or may have."""

    #: A column is listed under its stored name.
    columns: Mapping[str, Starts] = field(default_factory=dict)
    #: These change which rows there are, and so may reach every column of every reader.
    rows: Starts = NO_STARTS
    #: These may be in any column that is not listed.
    unnamed: Starts = NO_STARTS
    #: This is true if ``columns`` lists all columns in their order, also those without a difference.
    is_complete: bool = False
    #: This is true if a column stands in another place than before, which matters to a reader such as a UNION.
    has_moved_columns: bool = False

    @property
    def starts(self) -> Starts:
        return self.rows.union(self.unnamed, *self.columns.values())

    def of_values(self, names: Sequence[str]) -> dict[str, Starts]:
        """Return what may change the values of these columns. Letter case is ignored, which can only add to it."""
        by_lowered: dict[str, Starts] = {}
        for name, starts in self.columns.items():
            by_lowered[name.lower()] = by_lowered.get(name.lower(), NO_STARTS) | starts
        return {name: by_lowered.get(name.lower(), self.unnamed) for name in names}
