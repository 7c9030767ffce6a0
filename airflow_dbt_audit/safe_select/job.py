"""Write a select list that keeps a model running when columns vanish from its source."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.safe_select import SafeSelectArguments
from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.types import ColumnType
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.dbt.manifest import load_manifest, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, category
from airflow_dbt_audit.results.safe_select import SafeSelectResult, SelectedColumn
from airflow_dbt_audit.safe_select.columns import KnownColumns, is_plain, unquoted
from airflow_dbt_audit.safe_select.defaults import default_types, typed_default
from airflow_dbt_audit.safe_select.tables import ProfiledTable, read_table
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.base import Dialect

log = logging.getLogger(__name__)

_Types = Mapping[ProfiledColumn, ColumnType]


class _SelectItem(NamedTuple):
    column: SelectedColumn
    value: exp.Expr
    output: exp.Identifier
    warning: str | None


@takes(SafeSelectArguments)
def safe_select(hook: Warehouse, arguments: SafeSelectArguments) -> SafeSelectResult:
    """Write a select list in which each column that has gone from a table is a typed default."""
    manifest, catalog = None if arguments.manifest is None else load_manifest(arguments.manifest), Catalog(hook)
    name = catalog.parse(relation_of(arguments.table_name, manifest))
    with hook.session():
        table = read_table(ProfileStore(catalog, arguments.profile_table), name, arguments)
        known = _known_columns(table, arguments, hook.dialect)
        types = default_types(
            [known[typed].profiled for typed in arguments.used_columns if not known[typed].current], hook
        )
    result = _result(table, name, arguments, known, types)
    for warning in result.warnings:
        log.warning("%s", one_line(warning))
    return result


def _result(
    table: ProfiledTable, name: Name, arguments: SafeSelectArguments, known: KnownColumns, types: _Types
) -> SafeSelectResult:
    dialect = known.dialect
    alias = arguments.alias and _alias(arguments.alias, dialect)
    items = _items(known, types, arguments, alias or None)
    # The query always has an alias, since BigQuery takes a bare name for the table before a column of that name.
    query_alias = alias or exp.to_identifier("src")
    selected = _aliased(items if alias else _items(known, types, arguments, query_alias))
    if table.current.missing:
        query = dialect.sql("SELECT {items} LIMIT 0", items=selected)
    else:
        source = _source(table, name, dialect)
        query = dialect.sql("SELECT {items} FROM {source} AS {alias}", items=selected, source=source, alias=query_alias)
    return SafeSelectResult(
        passed=True,
        warnings=tuple(f"{table.label}: {item.warning}" for item in items if item.warning),
        table=table.label,
        relation=table.relation._asdict() if table.relation else None,
        table_missing=table.current.missing,
        profiled_at=table.current.taken_at,
        select_list=",\n".join(map(dialect.render, _aliased(items))),
        missing_defaults={
            item.column.column_name: dialect.render(item.value) for item in items if item.column.read_from is None
        },
        query=query,
        columns=tuple(item.column for item in items),
    )


def _known_columns(table: ProfiledTable, arguments: SafeSelectArguments, dialect: Dialect) -> KnownColumns:
    if table.current.missing and not arguments.allow_missing_table:
        raise InputError(
            f"The table {table.label} is missing. For a default with no rows, pass allow_missing_table=True."
        )
    current = [column for column in table.current.columns if not column.retired]
    known = KnownColumns(table.label, table.base, current, dialect, arguments.renames, arguments.used_columns)
    if lacking := [repr(typed) for typed in arguments.required_columns or () if known[typed].current is None]:
        raise InputError(f"Required columns are missing from {table.label}: {', '.join(lacking)}.")
    return known


def _items(
    known: KnownColumns, types: _Types, arguments: SafeSelectArguments, alias: exp.Identifier | None
) -> list[_SelectItem]:
    own_defaults = {known[typed].profiled: value for typed, value in (arguments.column_defaults or {}).items()}
    items: dict[str, _SelectItem] = {}
    for typed in arguments.used_columns:
        if (output := known.output_name(typed)) in items:
            raise InputError(f"used_columns gives the column {output!r} twice.")
        column, identifier = known[typed], known.dialect.identifier(output)
        if column.current:
            selected = SelectedColumn(typed, "renamed" if column.moved else "present", column.current.name)
            warning = f"column {typed!r} is read from {column.current.name!r}." if column.moved else None
            items[output] = _SelectItem(selected, known.path(column.current, typed, alias), identifier, warning)
            continue
        column_type = types[column.profiled]
        value = own_defaults.get(column.profiled, arguments.category_defaults.get(f"default_{category(column_type)}"))
        default = typed_default(value, column_type, known.dialect)
        status = "retired" if column.profiled.retired else "missing"
        misfit = "" if default.fits else " Its default does not fit the type."
        warning = f"column {typed!r} is {status}, so it is {known.dialect.render(default.sql)}.{misfit}"
        items[output] = _SelectItem(SelectedColumn(typed, status, None), default.sql, identifier, warning)
    return list(items.values())


def _aliased(items: Sequence[_SelectItem]) -> list[exp.Expr]:
    return [exp.Alias(this=item.value, alias=item.output) for item in items]


def _alias(alias: str, dialect: Dialect) -> exp.Identifier:
    """A plain alias stays as it is, so that it means what it means in the user's own FROM clause."""
    if not is_plain(alias):
        return dialect.identifier(unquoted(alias))
    # ORDER and GROUP are keywords to sqlglot only before BY.
    is_keyword = sqlglot.tokenize(f"{alias} by", read=dialect.name)[0].token_type is not TokenType.VAR
    return dialect.identifier(dialect.names.fold(alias)) if is_keyword else exp.to_identifier(alias)


def _source(table: ProfiledTable, name: Name, dialect: Dialect) -> exp.Expr:
    if table.relation:
        return dialect.source(table.relation)
    parts = (name.database, name.schema, name.table)
    catalog, db, this = (part and dialect.identifier(dialect.names.stored(part)) for part in parts)
    return exp.Table(this=this, db=db, catalog=catalog)
