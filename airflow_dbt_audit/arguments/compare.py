"""A comparison's arguments: how each is read, and which go together."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.queries import single_query
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError

REASONS = ("policy", "no_rows")
DEPTHS = ("schema", "counts", "checksum", "rows")
MAX_SAMPLE_LIMIT = 1_000
MAX_KEY_COLUMNS = 100
MAX_LABEL_LENGTH = 1_000
_MAX_TOLERANCE = 10**18


class Tolerance(NamedTuple):
    """How far two values may lie apart: in their own unit, or as a share of A's value."""

    bound: Decimal
    is_relative: bool

    def as_argument(self) -> float | dict[str, float]:
        return {"relative": float(self.bound)} if self.is_relative else float(self.bound)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that steer a comparison, as they were read."""

    primary_key: str | tuple[str, ...] | None = None
    columns: tuple[str, ...] | None = None
    exclude_columns: tuple[str, ...] = ()
    optional_columns: tuple[str, ...] = ()
    column_map: Mapping[str, str] | None = None
    where: str | None = None
    event_time: str | None = None
    tolerance: Mapping[str, Tolerance] | None = None
    depth: str = "rows"
    fail_on: str = "not_perfect_match"
    max_difference_percent: float = 0
    allow: tuple[str, ...] = ()
    sample_limit: int = 0
    mask_columns: tuple[str, ...] = ()
    a_relation_name: str | None = None
    b_relation_name: str | None = None
    emojis: bool = True
    details_table: str | None = None
    details: str = "differences"
    include_columns: tuple[str, ...] = ()
    comparison_id: str | None = None
    max_transfer_rows: int = 0


def _some_names(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} is an empty list. Name at least one column, or leave it out.")
    return names


def _sql(argument: str, value: Any) -> str:
    """A user's SQL, which no complaint quotes, since it may hold a masked value."""
    with suppress(InputError):
        return arguments.text(argument, value)
    raise InputError(f"{argument} must be text that is not empty, in UTF-8 and without a NUL character.")


def _reasons(argument: str, value: Any) -> tuple[str, ...]:
    words = arguments.names(argument, value)
    return tuple(dict.fromkeys(arguments.choice(f"Each word in {argument}", word, REASONS) for word in words))


def _key(argument: str, value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str):
        return _sql(argument, value)
    if len(names := _some_names(argument, value)) > MAX_KEY_COLUMNS:
        raise InputError(f"{argument} has more than {MAX_KEY_COLUMNS} columns. Leave it out to compare whole rows.")
    return names


def _label(argument: str, value: Any) -> str:
    value = arguments.label(argument, value)
    if len(value) > MAX_LABEL_LENGTH:
        raise InputError(f"{argument} is longer than {MAX_LABEL_LENGTH:,} characters. Shorten it.")
    return value


def _column_map(argument: str, value: Any) -> dict[str, str]:
    pairs = arguments.mapping(argument, value).items()
    return {old: arguments.text(f"{argument}[{old!r}]", new) for old, new in pairs}


def _tolerances(argument: str, value: Any) -> dict[str, Tolerance]:
    pairs = arguments.mapping(argument, value).items()
    return {column: _tolerance(f"{argument}[{column!r}]", bound) for column, bound in pairs}


def _tolerance(argument: str, value: Any) -> Tolerance:
    is_relative = isinstance(value, Mapping)
    if is_relative and set(value) != {"relative"}:
        raise InputError(f'{argument} must be a number or {{"relative": number}}, not {value!r}.')
    bound = value["relative"] if is_relative else value
    arguments.number(argument, bound, maximum=_MAX_TOLERANCE)
    # From the text, so that 0.1 is one tenth and not the float nearest to it.
    return Tolerance(Decimal(str(bound).strip()), is_relative)


_READERS: Mapping[str, Callable[[str, Any], Any]] = {
    "primary_key": _key,
    "columns": _some_names,
    "exclude_columns": arguments.names,
    "optional_columns": arguments.names,
    "column_map": _column_map,
    "where": _sql,
    "event_time": arguments.text,
    "tolerance": _tolerances,
    "depth": partial(arguments.choice, allowed=DEPTHS),
    "fail_on": partial(arguments.choice, allowed=("not_perfect_match", "conflicting_values", "never")),
    "max_difference_percent": partial(arguments.number, maximum=100),
    "allow": _reasons,
    "sample_limit": partial(arguments.whole_number, maximum=MAX_SAMPLE_LIMIT),
    "mask_columns": arguments.names,
    "a_relation_name": _label,
    "b_relation_name": _label,
    "emojis": arguments.flag,
    "details_table": arguments.text,
    "details": partial(arguments.choice, allowed=("differences", "all")),
    "include_columns": arguments.names,
    "comparison_id": _label,
    "max_transfer_rows": partial(arguments.whole_number, minimum=1),
}
#: For these, None means that they were left out. For all others it is a mistake.
_OPTIONAL = frozenset(_READERS) - {"depth", "fail_on", "sample_limit", "emojis", "details", "max_transfer_rows"}
_NEED_A_KEY = ("tolerance", "max_difference_percent", "details_table")


def check_arguments(known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
    """Refuse whatever is already sure to be wrong. ``pending`` names the arguments whose values are not yet known."""
    read_options(known, pending)


def read_options(known: Mapping[str, Any], pending: Collection[str] = ()) -> Options:
    """Read the known arguments, and check that they go together."""
    given = {name for name, value in known.items() if value is not None} | set(pending)
    for side in "ab":
        _check_side(side, known, given)
    wanted = _READERS.keys() & known.keys() - (_OPTIONAL - given)
    options = Options(**{name: read(name, known[name]) for name, read in _READERS.items() if name in wanted})
    if "depth" not in pending:
        _check_depth(options)
    if not given & {"primary_key", "manifest", "a_manifest", "b_manifest"}:
        check_without_key(options)
    if "details_table" not in given:
        used = {"details": options.details == "all", "include_columns": options.include_columns}
        _refuse({**used, "comparison_id": options.comparison_id}, "needs details_table")
    return options


def check_without_key(options: Options) -> None:
    """Refuse the options that need rows to be paired."""
    _refuse({name: getattr(options, name) for name in _NEED_A_KEY}, "needs a primary_key, by which rows are paired")


def _check_side(side: str, known: Mapping[str, Any], given: Collection[str]) -> None:
    relation, query = f"{side}_relation", f"{side}_query"
    if relation not in given and query not in given:
        raise InputError(f"Give {relation} or {query}: side {side.upper()} has neither.")
    if known.get(relation) is not None and known.get(query) is not None:
        raise InputError(f"Give {relation} or {query}, not both.")
    if known.get(query) is not None:
        single_query(query, _sql(query, known[query]))
    if known.get(relation) is not None:
        has_manifest = "manifest" in given or f"{side}_manifest" in given
        text = arguments.text(relation, known[relation])
        check_reference(text, has_manifest=has_manifest, argument=f"manifest or {side}_manifest")


def _check_depth(options: Options) -> None:
    if options.depth != "rows":
        used = {name: getattr(options, name) for name in _NEED_A_KEY}
        used['fail_on="conflicting_values"'] = options.fail_on == "conflicting_values"
        _refuse(used, f'needs depth="rows": at depth="{options.depth}" no rows are paired')
    if options.depth == "schema":
        used = {"where": options.where, "event_time": options.event_time}
        _refuse(used, 'has no effect at depth="schema", which reads no rows')


def _refuse(used: Mapping[str, Any], reason: str) -> None:
    if name := next((name for name, value in used.items() if value), None):
        raise InputError(f"{name} {reason}.")
