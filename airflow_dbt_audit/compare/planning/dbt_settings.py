"""Apply the ``compare`` settings of a dbt node's ``meta.audit``, as far as they fit the arguments and the two sides.

A folder's settings reach models of every shape, and a manifest does not tell them from a model's own. Whatever is
dropped here makes the comparison stricter, and whatever is kept shows among its waivers.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from airflow_dbt_audit.arguments.compare import COLUMN_ARGUMENTS, CompareArguments
from airflow_dbt_audit.arguments.document_paths import split_path
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPairs
from airflow_dbt_audit.compare.planning.keys import find_key
from airflow_dbt_audit.compare.planning.normalize import normalizations
from airflow_dbt_audit.compare.planning.side_queries import side_queries
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.errors import Cause, InputError, WarehouseError
from airflow_dbt_audit.results.compare import Waiver

_NEED_A_KEY = ("tolerance", "max_difference_percent", "details_table")
#: Each of these settings waives something for a column, with this kind of waiver and these words.
_COLUMN_WAIVERS = {
    "exclude_columns": ("excluded_column", "{} (no such column) left out"),
    "tolerance": ("tolerance", "a tolerance for {} (no such column)"),
    "normalize": ("normalization", "{} (no such column) normalized"),
    "timezones": ("timezone", "a time zone for {} (no such column)"),
}


def with_settings(given: CompareArguments, a: Side, b: Side) -> CompareArguments:
    """Return the given arguments, and for each that was not given the setting, as far as it applies."""
    if not (taken := _settings(given, a, b)):
        return given
    if "column_map" in taken:
        taken["column_map"] = {old: new for old, new in taken["column_map"].items() if _has(a, old) and _has(b, new)}
    pairs = ColumnPairs(a, b, taken.get("column_map") or given.column_map or {})
    if "exclude_columns" in taken:
        wanted = {pair for name in (*(given.columns or ()), *given.tolerances) for pair in pairs.find(name)}
        taken["exclude_columns"] = tuple(
            name for name in taken["exclude_columns"] if wanted.isdisjoint(pairs.find(name))
        )
    for name in {"normalize", "timezones"} & taken.keys():
        taken[name] = {key: each for key, each in taken[name].items() if _converts(pairs, given, {name: {key: each}})}
    optional = (*given.optional_columns, *taken.pop("optional_columns", ()), *_columns_named(taken))
    arguments = given.changed(optional_columns=optional)
    for name in CompareArguments.model_fields:
        # A setting gives way to an argument that rules it out, as a tolerance does to depth="counts".
        with suppress(InputError):
            if name in taken and _is_applicable(name, taken[name], pairs):
                arguments = arguments.changed(**{name: taken[name]})
    return _without_idle_allowances(arguments, given, pairs)


def absent_column_waivers(given: CompareArguments, a: Side, b: Side) -> Iterator[Waiver]:
    """Yield what the settings waive for columns that neither side has, so that a misspelt name is seen."""
    settings = _settings(given, a, b)
    for setting, (kind, words) in _COLUMN_WAIVERS.items():
        for name in settings.get(setting, ()):
            if name != "*" and not (_has(a, name) or _has(b, name)):
                yield Waiver(kind, name, words.format(name))


def _settings(given: CompareArguments, a: Side, b: Side) -> dict[str, Any]:
    """Return the settings for which no argument was given. Masks are not among them, because they add up.

    B's are laid over A's only where A is another node. A change may thus mend or drop a model's own.
    """
    found = dict(settings_of(given.b_manifest, b.node).compare) if b.node else {}
    if a.node and not (b.node and b.node.unique_id == a.node.unique_id):
        found = {**settings_of(given.a_manifest, a.node).compare, **found}
    overruled = {*given.model_fields_set, "mask_columns"}
    return {name: value for name, value in found.items() if value is not None and name not in overruled}


def _columns_named(settings: Mapping[str, Any]) -> list[str]:
    named = [column for name in COLUMN_ARGUMENTS for column in settings.get(name) or () if column != "*"]
    documents = [split_path(path)[0] for path in settings.get("exclude_paths", ())]
    return [*named, *documents, *settings.get("expect", {}).get("columns", ())]


def _converts(pairs: ColumnPairs, given: CompareArguments, setting: Mapping[str, Any]) -> bool:
    """A conversion that is meant for a legacy table's types does not fit two builds of the model itself."""
    try:
        normalizations(pairs, given.model_copy(update={"normalize": {}, "timezones": {}, **setting}))
    except InputError:
        return False
    return True


def _has(side: Side, name: str) -> bool:
    return find_name(name, side.columns, side.rules) is not None


def _is_applicable(name: str, value: Any, pairs: ColumnPairs) -> bool:
    """Tell whether both sides have the columns that the setting needs on both."""
    if name == "expect" and "where" in value:
        return not _lacks_a_name(value["where"], pairs)
    if name == "where" or (name == "primary_key" and isinstance(value, str) and not pairs.find(value)):
        return not _lacks_a_name(value if name == "where" else f"({value}) IS NULL", pairs)
    if name in ("primary_key", "event_time"):
        found = [pairs.find(column) for column in ([value] if isinstance(value, str) else value)]
        return all(each and each[0].a and each[0].b for each in found)
    return True


def _lacks_a_name(condition: str, pairs: ColumnPairs) -> bool:
    """Only the warehouse knows which words of SQL are columns. The plan reports any other fault of the condition."""
    try:
        side_queries(pairs, condition, pairs.b.warehouse)
    except (InputError, WarehouseError) as error:
        return isinstance(error.__context__, WarehouseError) and error.__context__.cause is Cause.NO_SUCH_NAME
    return False


def _without_idle_allowances(
    arguments: CompareArguments, given: CompareArguments, pairs: ColumnPairs
) -> CompareArguments:
    """Drop the settings that need paired rows where there is no key, and the tolerances of columns not compared."""
    from_settings = [name for name in _NEED_A_KEY if name in arguments.model_fields_set - given.model_fields_set]
    if not from_settings:
        return arguments
    without = arguments.model_copy(update={name: getattr(given, name) for name in from_settings})
    try:
        key, _ = find_key(pairs, without)
    except InputError:
        # The plan raises this again, in words that show no masked value.
        return arguments
    if key is None:
        return without
    if "tolerance" not in from_settings:
        return arguments
    chosen = {pair for name in arguments.columns or () for pair in pairs.find(name)} or set(pairs.all)
    excluded = {pair for name in arguments.exclude_columns for pair in pairs.find(name)}
    compared = {pair for pair in chosen - excluded - set(key.columns) if pair.a}
    bounds = (arguments.tolerance or {}).items()
    return arguments.changed(
        tolerance={name: bound for name, bound in bounds if compared.intersection(pairs.find(name))}
    )
