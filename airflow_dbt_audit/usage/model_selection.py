"""Which models and columns a check is about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from airflow_dbt_audit.arguments.usage import ALL, UsageArguments
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.warehouse.catalog import Catalog


@dataclass(frozen=True)
class Model:
    """A table or view to judge."""

    table: Table
    label: str
    #: Its dbt node, if there is a manifest and it has one.
    unique_id: str | None
    #: The stored names of the columns to judge.
    columns: tuple[str, ...]

    @property
    def relation(self) -> Relation:
        return self.table.relation

    @property
    def stored(self) -> list[Relation]:
        """The tables that queries read it by: itself, or the shards of a table such as ``events_*``."""
        return [self.relation._replace(name=shard) for shard in self.table.shards] or [self.relation]


def choose_models(
    catalog: Catalog, options: UsageArguments, manifest: Manifest | None, warnings: list[str]
) -> list[Model]:
    """Each model once, in the order in which they were named."""
    by_model, texts = options.columns_by_model, options.named_models
    found = dict(zip(texts, _named_tables(catalog, texts, manifest), strict=True))
    tables = {table.relation: table for matches in found.values() for table in matches}
    if manifest and not texts:
        tables = {table.relation: table for table in _project_tables(catalog, manifest, warnings)}

    _refuse_overlap(catalog, tables.values())

    columns: dict[Relation, list[str]] = {relation: [] for relation in tables}
    for text, names in by_model.items():
        for table in found[text]:
            columns[table.relation] += _columns(catalog, table, names)
    if isinstance(options.columns, str):
        columns = {relation: _columns(catalog, table, ALL) for relation, table in tables.items()}

    unique_ids = _unique_ids(catalog, manifest, tables) if manifest else {}
    return [
        Model(table, catalog.label(relation), unique_ids.get(relation), tuple(dict.fromkeys(columns[relation])))
        for relation, table in tables.items()
    ]


def _named_tables(catalog: Catalog, texts: Sequence[str], manifest: Manifest | None) -> list[list[Table]]:
    names = [catalog.rules.parse(relation_of(text, manifest)) for text in texts]
    return [
        tables or [catalog.missing(name)]
        for name, tables in zip(names, catalog.match(names, shards_as_one=True), strict=True)
    ]


def _refuse_overlap(catalog: Catalog, tables: Iterable[Table]) -> None:
    owners: dict[Relation, Relation] = {}
    for table in tables:
        for name in table.shards or [table.relation.name]:
            if (other := owners.setdefault(table.relation._replace(name=name), table.relation)) != table.relation:
                both = f"{catalog.label(other)} and {catalog.label(table.relation)}"
                raise InputError(f"{both} both hold the shard {name}. Check each of them in a task of its own.")


def _project_tables(catalog: Catalog, manifest: Manifest, warnings: list[str]) -> list[Table]:
    relations = [node.relation for node in manifest.of_kind("model") if node.relation]
    matches = catalog.match([catalog.rules.parse(relation) for relation in relations])
    if not any(matches):
        raise InputError(
            f"Connection {catalog.warehouse.conn_id!r} has none of the models of {manifest.origin}. "
            "Give the manifest of the target that builds into this warehouse."
        )
    if absent := [relation for relation, tables in zip(relations, matches, strict=True) if not tables]:
        warnings.append(f"Not checked, since the connection sees no table or view for them: {listing(absent, 20)}.")
    return [table for tables in matches for table in tables]


def _columns(catalog: Catalog, table: Table, wanted: Sequence[str]) -> list[str]:
    stored = [column.name for column in table.columns]
    if wanted == ALL:
        return stored
    return [match_name(name, stored, where=catalog.label(table.relation), rules=catalog.rules) for name in wanted]


def _unique_ids(catalog: Catalog, manifest: Manifest, relations: Iterable[Relation]) -> dict[Relation, str]:
    nodes = {node.unique_id: node.relation for node in manifest.of_kind("model", "seed", "snapshot") if node.relation}
    selected = catalog.select([catalog.rules.parse(relation) for relation in nodes.values()], relations)
    return {relation: unique_id for unique_id, found in zip(nodes, selected, strict=True) for relation in found}
