"""These models hold the arguments of a comparison of two schemas."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from airflow_dbt_audit.arguments.base import Arguments, Names, read_by
from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError

_SET_FOR_ALL = ("_relation", "_query", "_file", "_hook", "manifest")
#: A table's comparison may be given these arguments.
TABLE_OPTIONS = frozenset(name for name in CompareArguments.model_fields if not name.endswith(_SET_FOR_ALL))


def _table_options(argument: str, value: Any) -> dict[str, dict[str, Any]]:
    by_pattern = arguments.mapping(argument, value).items()
    options = {pattern: arguments.mapping(f"{argument}[{pattern!r}]", given) for pattern, given in by_pattern}
    if unknown := sorted({name for given in options.values() for name in given} - TABLE_OPTIONS):
        raise InputError(f"{argument} cannot set {unknown[0]!r}.{nearest(unknown[0], TABLE_OPTIONS)}")
    return options


def _some_tables(argument: str, value: Any) -> tuple[str, ...]:
    if not (names := arguments.names(argument, value)):
        raise InputError(f"{argument} is an empty list. Name at least one table, or leave it out to compare all.")
    return names


class SchemaPlanArguments(Arguments):
    """These are the arguments of ``SchemaCompareTaskGroup``."""

    a_schema: Annotated[str, read_by(arguments.text)]
    """This is the old schema, as ``schema`` or ``database.schema``."""
    b_schema: Annotated[str, read_by(arguments.text)]
    """This is the new schema."""
    tables: Annotated[Sequence[str] | None, read_by(_some_tables)] = None
    """Only these tables and views are compared. Give names or patterns, such as ``fct_*``. By default all are."""
    exclude_tables: Names = ()
    """These tables are left out, and the result lists them among its waivers. Give names or patterns."""
    table_options: Annotated[Mapping[str, Mapping[str, Any]] | None, read_by(_table_options)] = None
    """With ``{name or pattern: {argument: value}}``, those tables' comparisons get further arguments, as plain JSON.
    Later entries win. A column that a pattern names need not be in every table."""
    previous_result: Any = None
    """The tables that were equal in this earlier result, under the same options, are not compared again, but listed
    as they were. Give the result, its dictionary, or the path of its JSON."""
    manifest: Any = None
    """The manifest.json at this path gives keys, settings and masks to the tables that dbt builds."""
    a_manifest: Any = None
    """The old side uses this manifest, in place of ``manifest``."""
    b_manifest: Any = None
    """The new side uses this manifest, in place of ``manifest``."""
    b_hook: Any = None
    """The new schema is read through this hook. By default it is read through A's."""


class SchemaCompareArguments(SchemaPlanArguments):
    """These are the arguments of ``compare_schemas``."""

    threads: Annotated[int, read_by(arguments.whole_number, minimum=1)] = 4
    """This many tables are compared at once, each on a connection of its own."""
