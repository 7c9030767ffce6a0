"""Name the cause of a model's differences, from their starts."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from airflow_dbt_audit.change_audit.causes.differences import ROWS, Start, StartKind, Starts, without_hints
from airflow_dbt_audit.core.wording import listing

_HINTS = {
    StartKind.TIES: (
        "It ranks rows or picks one of several, and a tie may fall either way. Order by a unique column as well."
    ),
    StartKind.VOLATILE: "It reads the clock or a random value. List such a column in exclude_columns.",
    StartKind.HISTORY: "An incremental model or a snapshot keeps rows of earlier runs, which a new build lacks.",
}


class ModelCause(NamedTuple):
    cause: str
    caused_by: tuple[str, ...] = ()
    starts_in: tuple[str, ...] = ()
    detail: str | None = None
    #: This is true if an ``expect`` covers every difference.
    is_expected: bool = False
    #: This is true if the sides seem to have been built from different source rows.
    data_moved: bool = False


def cause_of(unique_id: str, found: Mapping[str, Starts], labels: Mapping[str, str], *, gained_rows: int) -> ModelCause:
    """Sum up the starts of a model's differences, which are given by column and under ``ROWS``.

    :param gained_rows: B has so many more rows than A. No tie changes their number, and no history adds to B's.
    """
    starts = without_hints(start for each in found.values() for start in each)
    of_code = [start for start in starts if start.kind is StartKind.CODE]
    caused_by = _named(of_code, labels)
    inherited = _named([start for start in of_code if start.unique_id != unique_id], labels)
    is_own = len(inherited) < len(caused_by)
    here = {start.column for start in starts if start[:2] == (StartKind.DATA, unique_id)}
    hints = {start.kind for name in here for start in found[name]}
    hints -= {StartKind.TIES, StartKind.HISTORY} if gained_rows > 0 else {StartKind.TIES} if gained_rows else set()
    sentences = [
        *([f"It inherits {listing(inherited)}."] if inherited else []),
        *([f"Its own change reaches {_parts(_reached_by_own(unique_id, found))}."] if is_own else []),
        *_doubts(unique_id, starts, labels),
        *_data_upstream(unique_id, starts, labels),
        *([f"No changed code accounts for {_parts([name for name in found if name in here])}."] if here else []),
        *(sentence for kind, sentence in _HINTS.items() if kind in hints),
    ]
    return ModelCause(
        _cause(unique_id, starts, is_own=is_own, is_inherited=bool(inherited)),
        tuple(caused_by),
        tuple(sorted({labels[start.unique_id] for start in starts})),
        " ".join(sentences),
        is_expected=bool(starts) and all(start.is_expected for start in starts),
        data_moved=bool(here) and bool(gained_rows or not hints & {StartKind.TIES, StartKind.VOLATILE}),
    )


def _cause(unique_id: str, starts: Starts, *, is_own: bool, is_inherited: bool) -> str:
    here = {start.kind for start in starts if start.unique_id == unique_id}
    if is_own and is_inherited:
        return "both"
    if StartKind.UNTRACED in here or (StartKind.UNSEEN_CHANGE in here and not is_own):
        return "unknown"
    if is_own or is_inherited:
        return "own" if is_own else "inherited"
    return "data" if all(start.kind is StartKind.DATA for start in starts) else "unknown"


def _named(starts: Collection[Start], labels: Mapping[str, str]) -> list[str]:
    return sorted({f"{labels[start.unique_id]}.{start.column}" for start in starts})


def _reached_by_own(unique_id: str, found: Mapping[str, Starts]) -> list[str]:
    own = (StartKind.CODE, unique_id)
    return [name for name, starts in found.items() if any(start[:2] == own for start in starts)]


def _parts(names: Collection[str]) -> str:
    columns = listing([name for name in names if name != ROWS])
    return " and ".join(filter(None, [columns, "which rows it has" if ROWS in names else None]))


def _doubts(unique_id: str, starts: Starts, labels: Mapping[str, str]) -> Iterator[str]:
    doubts = [start for start in starts if start.kind in (StartKind.UNSEEN_CHANGE, StartKind.UNTRACED)]
    here = {start.kind for start in doubts if start.unique_id == unique_id}
    if StartKind.UNSEEN_CHANGE in here:
        yield "A var, hook or function may have changed it, which the manifests cannot show."
    if StartKind.UNTRACED in here:
        yield (
            "Lineage cannot account for all of its differences. That needs compiled SQL that is understood, no hook "
            "that changes rows, no UNION of columns that changed places, and at best a unique key."
        )
    if others := sorted({labels[start.unique_id] for start in doubts if start.unique_id != unique_id}):
        yield f"It inherits differences of {listing(others)}, whose cause is unknown."


def _data_upstream(unique_id: str, starts: Starts, labels: Mapping[str, str]) -> Iterator[str]:
    first = {start.unique_id for start in starts if start.kind is StartKind.DATA} - {unique_id}
    if others := sorted(labels[each] for each in first):
        yield f"It inherits differences of {listing(others)} that no changed code accounts for."
