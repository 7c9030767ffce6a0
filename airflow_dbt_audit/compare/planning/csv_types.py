"""Read a CSV's text as the other side's types.

A plain cast would round ``1.005`` or drop a time of day, and so could make different values equal. Here a column gets
a type only after every one of its values was seen to fit that type exactly.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.masking.errors import QuotingError
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect

# Warehouses write NULL in these ways. In a column of text they could be values, so there they stay as they are.
_BARE = r"CASE WHEN UPPER(TRIM({value})) NOT IN ('', 'NULL', '\N') THEN TRIM({value}) END"
_MAX_DIGITS = 38
_DATE = r"\d{4}-\d\d?-\d\d?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,DIGITS}0*)?)?"
_MICROSECONDS, _NANOSECONDS = _CLOCK.replace("DIGITS", "6"), _CLOCK.replace("DIGITS", "9")
_LOCAL_DATES = (
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
)
_LOCAL_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_INTERVAL = r"(?i)(-?\d+ (year|mon|month|day|hour|minute|second)s? ?)*(-?\d+:\d\d:\d\d(\.\d{1,6}0*)?)?"
_FLOAT = r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)"


class _Spelling(NamedTuple):
    """Text that matches the pattern is read exactly by the SQL, which gives NULL if there is no such value."""

    pattern: str
    sql: str

    def read(self, dialect: Dialect, name: str) -> exp.Expr:
        text = _bare(dialect, name)
        return dialect.template(
            "CASE WHEN REGEXP_FULL_MATCH({text}, {pattern}) THEN {value} END",
            text=text,
            pattern=self.pattern,
            value=dialect.template(self.sql, value=text),
        )


class _Spellings(NamedTuple):
    """The first standard spelling that fits a whole column is taken. Local ones are taken only if they agree."""

    example: str
    standard: Sequence[_Spelling]
    local: Sequence[_Spelling] = ()


def typed_columns(csv: Side, wanted: Mapping[str, ColumnType]) -> dict[str, exp.Expr]:
    """Return the SQL that reads each of these columns. One whose type has no spellings is left out, and stays text."""
    options = {name: spellings for name, of in wanted.items() if (spellings := _spellings_of(of))}
    if not options:
        return {}
    dialect = csv.warehouse.dialect
    first = {name: spellings.standard[0].read(dialect, name) for name, spellings in options.items()}
    misfits = _fetch(csv, [_misfit(dialect, name, value) for name, value in first.items()])
    return {
        name: first[name] if misfit is None else _other_spelling(csv, name, options[name], wanted[name])
        for name, misfit in zip(first, misfits, strict=True)
    }


def _other_spelling(csv: Side, name: str, spellings: _Spellings, of: ColumnType) -> exp.Expr:
    dialect = csv.warehouse.dialect
    values = [each.read(dialect, name) for each in (*spellings.standard, *spellings.local)]
    misfits = _fetch(csv, [_misfit(dialect, name, value) for value in values])
    fitting = [at for at, misfit in enumerate(misfits) if misfit is None]
    column = f"The column {name!r} of {csv.label}"
    cure = f"Write every value like {spellings.example}, or leave the column out with exclude_columns."
    if not fitting:
        _, example = min(misfits)
        problem = f"cannot be read as {of.sql}, the other side's type. {cure}"
        raise QuotingError(f"{column} holds {example[:80]!r}, which {problem}", f"{column} {problem}")
    value = values[fitting[0]]
    if fitting[0] >= len(spellings.standard) and fitting[1:]:
        doubt = "ANY_VALUE(CASE WHEN {one} <> {other} THEN {text} END)"
        doubts = [dialect.template(doubt, one=value, other=values[at], text=_bare(dialect, name)) for at in fitting[1:]]
        if text := next(filter(None, _fetch(csv, doubts)), None):
            problem = f"can be read in two ways, and no row tells which is meant. {cure}"
            raise QuotingError(f"{column} holds {text!r}, which {problem}", f"{column} {problem}")
    return value


def _bare(dialect: Dialect, name: str) -> exp.Expr:
    return dialect.template(_BARE, value=dialect.column(name))


def _misfit(dialect: Dialect, name: str, value: exp.Expr) -> exp.Expr:
    """Select NULL if all of a column's texts give a value. Otherwise select how many do not, and one of them."""
    text = dialect.template("CASE WHEN {value} IS NULL THEN {text} END", value=value, text=_bare(dialect, name))
    return dialect.template("CASE WHEN COUNT({text}) > 0 THEN ROW(COUNT({text}), MIN({text})) END", text=text)


def _fetch(csv: Side, values: Sequence[exp.Expr]) -> Sequence:
    dialect = csv.warehouse.dialect
    return csv.warehouse.fetch(dialect.sql("SELECT {values} FROM {rows} AS csv", values=values, rows=csv.source))[0]


def _spellings_of(of: ColumnType) -> _Spellings | None:
    if of.kind in (Kind.INTEGER, Kind.DECIMAL):
        return _exact_numbers(of.scale or 0)
    if of.kind is Kind.FLOAT:
        float_type = "REAL" if of.bits == 32 else "DOUBLE"
        return _Spellings("1234.5", [_cast(_FLOAT, float_type)], _local_numbers(r"\d+", float_type))
    if of.kind in MOMENTS:
        return _moments(of.kind)
    return {
        Kind.BOOLEAN: _Spellings("true or false", [_cast("(?i)true|false|t|f|yes|no|y|n|1|0", "BOOLEAN")]),
        Kind.TIME: _Spellings("13:45:00", [_cast(_MICROSECONDS, "TIME")]),
        Kind.UUID: _Spellings("123e4567-e89b-12d3-a456-426614174000", [_cast("[-0-9a-fA-F]{32,36}", "UUID")]),
        Kind.INTERVAL: _Spellings("1 day 02:30:00", [_cast(_INTERVAL, "INTERVAL")]),
        Kind.BINARY: _Spellings("0aff", [_Spelling(r"(\\x)?([0-9a-fA-F]{2})*", r"UNHEX(LTRIM({value}, '\x'))")]),
    }.get(of.kind)


def _cast(pattern: str, to: str, text: str = "{value}") -> _Spelling:
    return _Spelling(pattern, f"TRY_CAST({text} AS {to})")


def _exact_numbers(own_scale: int) -> _Spellings:
    """A number with more digits than the other side keeps gets a wider type, and so shows as a difference."""
    scales = dict.fromkeys([min(own_scale, _MAX_DIGITS - 1), 9, 18, 27])
    fractions = {f"DECIMAL({_MAX_DIGITS}, {scale})": rf"\d{{0,{scale}}}0*" for scale in scales}
    standard = [_cast(rf"[-+]?\d*(\.{fraction})?", to) for to, fraction in fractions.items()]
    whole = [] if own_scale else [_cast(r"[-+]?\d+", "BIGINT")]
    # A double keeps any number of up to 15 digits apart from all others.
    short = _cast(r"(?i)[-+]?([\d.]{1,15}(e[-+]?\d\d?)?|inf|infinity|nan)", "DOUBLE")
    return _Spellings("1234.5", [*whole, *standard, short], _local_numbers(r"\d{1,9}", f"DECIMAL({_MAX_DIGITS}, 9)"))


def _local_numbers(fraction: str, to: str) -> list[_Spelling]:
    """Spreadsheets part thousands with spaces that do not break, which look like plain ones."""
    return [
        _cast(
            rf"[-+]?(\d+|[1-9]\d{{0,2}}([{separator}]\d{{3}})+)([{point}]{fraction})?",
            to,
            f"TRANSLATE({{value}}, '{point}{separator}', '.')",
        )
        for separator, point in ((",", "."), (".", ","), (" \u00a0\u202f", ","))
    ]


def _moments(own: Kind) -> _Spellings:
    """Text with an offset is an instant. Text without one has no zone, whatever the other side has."""
    standard = {
        Kind.DATE: _cast(f"{_DATE}|-?infinity", "DATE"),
        Kind.TIMESTAMP: _cast(f"{_DATE}([ T]{_MICROSECONDS})?|-?infinity", "TIMESTAMP"),
        Kind.TIMESTAMPTZ: _cast(
            rf"{_DATE}[ T]{_MICROSECONDS}(Z| UTC| ?[-+]\d\d(:?\d\d)?)|-?infinity",
            "TIMESTAMPTZ",
            "REGEXP_REPLACE({value}, ' ([-+Z])', '\\1')",
        ),
    }
    nanoseconds = _cast(f"{_DATE}([ T]{_NANOSECONDS})?", "TIMESTAMP_NS")
    formats = (", ".join(f"'{date}{clock}'" for clock in _LOCAL_CLOCKS) for date in _LOCAL_DATES)
    # A year of two digits would be read as one of the first century.
    local = [_Spelling(r".*\d{4}.*", f"TRY_STRPTIME({{value}}, [{each}])") for each in formats]
    return _Spellings("2025-01-31 or 2025-01-31 13:45:00", [standard.pop(own), *standard.values(), nanoseconds], local)
