"""A comparison's arguments: what each means, how it is read, and which go together."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, Self

from pydantic import SkipValidation, model_validator

from airflow_dbt_audit.arguments.base import PENDING, Arguments, Flag, Names, Text, read_by
from airflow_dbt_audit.arguments.document_paths import read_paths
from airflow_dbt_audit.arguments.expect import read_expect
from airflow_dbt_audit.arguments.normalize import read_text_rules, read_zones
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.errors import InputError

REASONS = ("policy", "no_rows")
DEPTHS = ("schema", "counts", "checksum", "rows")
METHODS = ("auto", "checksum", "copy")
FAIL_ON = ("not_perfect_match", "conflicting_values", "never")
#: These arguments are lists of columns, or dictionaries keyed by columns.
COLUMN_ARGUMENTS = (
    "columns",
    "exclude_columns",
    "include_columns",
    "mask_columns",
    "tolerance",
    "column_map",
    "normalize",
    "timezones",
)
MAX_SAMPLE_LIMIT = 1_000
MAX_KEY_COLUMNS = 100
MAX_LABEL_LENGTH = 1_000
_MAX_TOLERANCE = 10**18
_NEED_A_KEY = ("tolerance", "max_difference_percent", "details_table")


class Tolerance(NamedTuple):
    """A tolerance says how far two values may lie apart: in their own unit, or as a share of A's value."""

    bound: Decimal
    is_relative: bool

    @classmethod
    def read(cls, column: str, value: Any) -> Self:
        argument, is_relative = f"tolerance[{column!r}]", isinstance(value, Mapping)
        if is_relative and set(value) != {"relative"}:
            raise InputError(f'{argument} must be a number or {{"relative": number}}, not {value!r}.')
        bound = value["relative"] if is_relative else value
        arguments.number(argument, bound, maximum=_MAX_TOLERANCE)
        # The bound is read from its text, so that 0.1 is one tenth and not the float nearest to it.
        return cls(Decimal(str(bound).strip()), is_relative)

    def as_argument(self) -> float | dict[str, float]:
        return {"relative": float(self.bound)} if self.is_relative else float(self.bound)


def _some_names(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} is an empty list. Name at least one column, or leave it out.")
    return names


def _query(argument: str, value: Any) -> str:
    # This import loads sqlglot, which the command's --help must not wait for.
    from airflow_dbt_audit.core.queries import single_query

    single_query(argument, arguments.sql(argument, value))
    return str(value)


def _reasons(argument: str, value: Any) -> tuple[str, ...]:
    words = arguments.names(argument, value)
    return tuple(dict.fromkeys(arguments.choice(f"Each word in {argument}", word, REASONS) for word in words))


def _key(argument: str, value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str):
        return arguments.sql(argument, value)
    if len(names := _some_names(argument, value)) > MAX_KEY_COLUMNS:
        raise InputError(f"{argument} has more than {MAX_KEY_COLUMNS} columns. Leave it out to compare whole rows.")
    return names


def _label(argument: str, value: Any) -> str:
    if len(label := arguments.label(argument, value)) > MAX_LABEL_LENGTH:
        raise InputError(f"{argument} is longer than {MAX_LABEL_LENGTH:,} characters. Shorten it.")
    return label


def _percent(argument: str, value: Any) -> float:
    return 0 if value is None else arguments.number(argument, value, maximum=100)


def _column_map(argument: str, value: Any) -> dict[str, str]:
    pairs = arguments.mapping(argument, value).items()
    return {old: arguments.text(f"{argument}[{old!r}]", new) for old, new in pairs}


def _tolerances(argument: str, value: Any) -> dict[str, Any]:
    bounds = arguments.mapping(argument, value)
    for column, bound in bounds.items():
        Tolerance.read(column, bound)
    return bounds


_Query = Annotated[str | None, read_by(_query)]
_ShortLabel = Annotated[str | None, read_by(_label)]
# Pydantic would turn a bound into a float, and so round one that was given as text or as a Decimal.
_Tolerances = Annotated[Mapping[str, float | Mapping[str, float]] | None, SkipValidation, read_by(_tolerances)]


class CompareArguments(Arguments):
    """These are the arguments of ``compare``. A is the old side and B the new."""

    a_relation: Text = None
    """The old side is this table or view. With a manifest it may be ``ref(...)`` or ``source(...)``."""
    a_query: _Query = None
    """The old side is this query, in place of ``a_relation``. It is sent as written, with up to 200,000 characters."""
    a_file: Any = None
    """The old side is this CSV or Parquet file, on the worker or in object storage. A ``*`` matches several parts."""
    b_relation: Text = None
    """The new side is this table or view. With a manifest it may be ``ref(...)`` or ``source(...)``."""
    b_query: _Query = None
    """The new side is this query, in place of ``b_relation``. It is sent as written, with up to 200,000 characters."""
    b_file: Any = None
    """The new side is this CSV or Parquet file, on the worker or in object storage. A ``*`` matches several parts."""
    primary_key: Annotated[str | Sequence[str] | None, read_by(_key)] = None
    """Rows are paired by this column, list of up to 100 columns, or SQL expression. The default is the key that the
    manifest declares. Without a key, whole rows are compared as multisets."""
    columns: Annotated[Sequence[str] | None, read_by(_some_names)] = None
    """Only these columns and the key's are compared. By default all columns that both sides have are."""
    exclude_columns: Names = ()
    """These columns are left out."""
    exclude_paths: Annotated[Sequence[str], read_by(read_paths)] = ()
    """These parts of JSON documents and structs are left out, each written as ``column.key.key``."""
    optional_columns: Names = ()
    """The other arguments may name these columns although neither side has them. It suits shared options."""
    column_map: Annotated[Mapping[str, str] | None, read_by(_column_map)] = None
    """Renamed columns are paired by this dictionary, from the name in A to the name in B. Names that differ only in
    letter case need no entry."""
    where: Annotated[str | None, read_by(arguments.sql)] = None
    """This SQL condition filters both sides."""
    event_time: Text = None
    """Only the range of this column that both sides cover is compared."""
    tolerance: _Tolerances = None
    """Values may differ by this much: ``{column: number}``, in seconds for times, or
    ``{column: {"relative": number}}`` for a share of A's value."""
    normalize: Annotated[Mapping[str, Sequence[str]], read_by(read_text_rules)] = {}
    """Text is compared after these rules, by column: ``trim``, ``casefold`` and ``empty_as_null``. The key ``*`` means
    every column that is text on both sides."""
    timezones: Annotated[Mapping[str, str], read_by(read_zones)] = {}
    """A timestamp that has a zone on one side only is local time of this zone on the other, by column. The key ``*``
    means every such column. The default is UTC."""
    depth: Annotated[str, read_by(arguments.choice, allowed=DEPTHS)] = "rows"
    """The comparison goes this deep: ``schema``, ``counts``, ``checksum`` or ``rows``."""
    fail_on: Annotated[str, read_by(arguments.choice, allowed=FAIL_ON)] = "not_perfect_match"
    """The check fails on any difference (``not_perfect_match``), only on values that differ under a key that both
    sides have (``conflicting_values``), or ``never``."""
    max_difference_percent: Annotated[float, read_by(_percent)] = 0
    """This percentage of the keys, from 0 to 100, may differ in a check that passes."""
    expect: Annotated[Mapping[str, Any] | None, read_by(read_expect)] = None
    """These differences are intended, and do not fail the check: conflicts in ``{"columns": [...]}``, any difference
    in the rows that meet ``{"where": "..."}``, or with both keys only those columns in those rows."""
    explain: Flag = True
    """The result says how and where the sides differ. Where they do, that reads each side up to twice more."""
    allow: Annotated[Sequence[str], read_by(_reasons)] = ()
    """These reasons for an inconclusive result are waived: ``policy`` and ``no_rows``."""
    sample_limit: Annotated[int, read_by(arguments.whole_number, maximum=MAX_SAMPLE_LIMIT)] = 20
    """The result shows this many keys of each status, up to 1,000. With 0 it shows none."""
    mask_columns: Names = ()
    """The values of these columns are compared, but never shown."""
    a_relation_name: _ShortLabel = None
    """Reports call the old side by this name, of up to 1,000 characters. The default is the relation's name."""
    b_relation_name: _ShortLabel = None
    """Reports call the new side by this name, of up to 1,000 characters. The default is the relation's name."""
    emojis: Flag = True
    """Reports mark results with emojis."""
    details_table: Text = None
    """A row for each key and column is written to this table, on A's connection, or on B's if A is a file. It
    needs a key."""
    details: Annotated[str, read_by(arguments.choice, allowed=("differences", "all"))] = "differences"
    """The details table gets only the ``differences``, or ``all`` rows."""
    include_columns: Names = ()
    """These columns of B are added to each row of the details table."""
    comparison_id: _ShortLabel = None
    """A run replaces the rows of the details table that have this id. The default is made from both sides, the
    key, and the arguments that choose rows and columns or set a tolerance."""
    manifest: Any = None
    """Both sides use the manifest.json at this path."""
    a_manifest: Any = None
    """The old side uses this manifest, in place of ``manifest``."""
    b_manifest: Any = None
    """The new side uses this manifest, in place of ``manifest``."""
    b_hook: Any = None
    """The new side is read through this hook. By default it is read through A's."""
    method: Annotated[str, read_by(arguments.choice, allowed=METHODS)] = "auto"
    """Across connections, ``checksum`` moves only the rows that differ, ``copy`` moves all, and ``auto`` picks."""
    max_transfer_rows: Annotated[int, read_by(arguments.whole_number, minimum=1)] = 10_000_000
    """A comparison across connections may move at most this many rows of a side to the worker."""

    @property
    def tolerances(self) -> dict[str, Tolerance]:
        """Return ``tolerance`` with each bound as an exact decimal."""
        return {column: Tolerance.read(column, bound) for column, bound in (self.tolerance or {}).items()}

    def check_without_key(self) -> None:
        """Refuse the arguments that need rows to be paired."""
        self._refuse(_NEED_A_KEY, "needs a primary_key, by which rows are paired")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        self._check_side("a", self.a_relation, self.a_query, self.a_file, self.a_manifest)
        self._check_side("b", self.b_relation, self.b_query, self.b_file, self.b_manifest)
        if all(file not in (None, PENDING) for file in (self.a_file, self.b_file)):
            self._refuse(("details_table",), "needs a warehouse on one side, and both are files")
        if self.depth not in ("rows", PENDING):
            reason = f'needs depth="rows": at depth="{self.depth}" no rows are paired'
            self._refuse((*_NEED_A_KEY, "expect"), reason)
            if self.fail_on == "conflicting_values":
                raise InputError(f'fail_on="conflicting_values" {reason}.')
        if self.depth == "schema":
            self._refuse(("where", "event_time"), 'has no effect at depth="schema", which reads no rows')
        if all(each is None for each in (self.primary_key, self.manifest, self.a_manifest, self.b_manifest)):
            self.check_without_key()
        if self.details_table is None:
            if self.details == "all":
                raise InputError("details needs details_table.")
            self._refuse(("include_columns", "comparison_id"), "needs details_table")
        return self

    def _check_side(self, side: str, relation: str | None, query: str | None, file: Any, manifest: Any) -> None:
        ways = {f"{side}_relation": relation, f"{side}_query": query, f"{side}_file": file}
        if all(way is None for way in ways.values()):
            raise InputError(f"Give {side}_relation or {side}_query, or {side}_file: side {side.upper()} has none.")
        if len(given := [name for name, way in ways.items() if way is not None and way is not PENDING]) > 1:
            raise InputError(f"Give {given[0]} or {given[1]}, not both.")
        if relation is None or relation is PENDING:
            return
        has_manifest = manifest is not None or self.manifest is not None
        check_reference(relation, has_manifest=has_manifest, argument=f"manifest or {side}_manifest")

    def _refuse(self, names: Sequence[str], reason: str) -> None:
        """Refuse the first of these arguments that is in use. A pending one may yet turn out empty."""
        for name in names:
            if (value := getattr(self, name)) and value is not PENDING:
                raise InputError(f"{name} {reason}.")
