"""Apply ``normalize`` and ``timezones``. Each side converts its own values, so every method compares the same ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.arguments.normalize import EVERY_COLUMN, TEXT_RULES
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPair, ColumnPairs
from airflow_dbt_audit.compare.values.common_type import Coercion, Typed
from airflow_dbt_audit.core.types import MOMENTS, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import Waiver
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_TEXTS = {Kind.TEXT, Kind.ENUM}
_Setting = TypeVar("_Setting")


class Normalization(NamedTuple):
    """This is what happens to one column's values, on both sides, before they are compared."""

    text_rules: Collection[str] = ()
    zone: str | None = None

    def apply(self, typed: Typed, dialect: Dialect) -> Typed:
        """Convert one side's value."""
        if self.text_rules:
            return self._text(typed, dialect)
        if self.zone and typed.type.kind is Kind.TIMESTAMPTZ:
            # An instant has exactly one local time. The other way round, warehouses guess differently at a time that
            # daylight saving repeats or skips.
            local = dialect.template(dialect.values.in_zone, value=typed.value, zone=self.zone)
            return Typed(local, Coercion(dialect).widest(Kind.TIMESTAMP))
        return typed

    def _text(self, typed: Typed, dialect: Dialect) -> Typed:
        values = dialect.values
        value, of = Coercion(dialect).as_text(typed)
        if "trim" in self.text_rules:
            value = values.fill("TRIM({value}, ' ')", value)
        if "casefold" in self.text_rules:
            value = values.casefold(value)
        if "empty_as_null" in self.text_rules:
            value = values.fill("NULLIF({value}, '')", value)
        return Typed(value, of)


def normalizations(pairs: ColumnPairs, arguments: CompareArguments) -> dict[ColumnPair, Normalization]:
    """Return the columns that are converted. ``"*"`` and a column's own rules add up."""
    shared = [pair for pair in pairs.all if pair.a and pair.b]
    for_all = tuple(arguments.normalize.get(EVERY_COLUMN, ()))
    found = {pair: Normalization(for_all) for pair in shared if for_all and _kinds(pair) <= _TEXTS}
    for pair, rules in _named(pairs, "normalize", arguments.normalize):
        if not _kinds(pair) & _TEXTS:
            raise InputError(f"normalize is for text, but {pair.with_types}. Cast it in a query, or leave it out.")
        found[pair] = Normalization({*rules, *found.get(pair, Normalization()).text_rules})
    if zone := arguments.timezones.get(EVERY_COLUMN):
        found |= {pair: Normalization(zone=zone) for pair in shared if _has_one_zone(pair)}
    for pair, zone in _named(pairs, "timezones", arguments.timezones):
        if not _has_one_zone(pair):
            raise InputError(
                f"timezones is for a timestamp that has a zone on one side only, but {pair.with_types}. "
                "Leave it out, or convert one side in a query."
            )
        found[pair] = Normalization(zone=zone)
    return found


def normalization_waivers(arguments: CompareArguments) -> Iterator[Waiver]:
    """Yield a waiver for each entry of ``normalize`` and ``timezones``."""
    for name, rules in arguments.normalize.items():
        column = None if name == EVERY_COLUMN else name
        yield Waiver("normalization", column, f"{column or 'all text'} with {_in_words(rules)}")
    for name, zone in arguments.timezones.items():
        column = None if name == EVERY_COLUMN else name
        yield Waiver("timezone", column, f"{column or 'times without a zone'} read as {zone} time")


def _in_words(rules: Sequence[str]) -> str:
    return " and ".join(words for rule, words in TEXT_RULES.items() if rule in rules)


def _named(
    pairs: ColumnPairs, argument: str, settings: Mapping[str, _Setting]
) -> Iterator[tuple[ColumnPair, _Setting]]:
    """Yield the named columns that both sides have. One that a side lacks is a finding, and not an error."""
    named = ((pairs.match(argument, name), each) for name, each in settings.items() if name != EVERY_COLUMN)
    return ((pair, each) for pair, each in named if pair.a and pair.b)


def _kinds(pair: ColumnPair) -> set[Kind]:
    return {column.type.kind for column in (pair.a, pair.b) if column}


def _has_one_zone(pair: ColumnPair) -> bool:
    return {Kind.TIMESTAMPTZ} < _kinds(pair) <= MOMENTS
