"""Decide which models and columns a check is about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.arguments.usage import ALL, UsageArguments
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.manifest import Manifest, relation_of
from airflow_dbt_audit.dbt.settings import NodeSettings, settings_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.usage.models.criteria import UsageCriteria, column_settings, criteria_of, is_window_overruled
from airflow_dbt_audit.warehouse.catalog import Catalog


@dataclass(frozen=True)
class CheckedModel:
    """A checked model is a table or view that gets a verdict."""

    table: Table
    label: str
    #: This is its dbt node, if there is a manifest and it has one.
    unique_id: str | None
    #: These stored columns get a verdict too.
    columns: tuple[str, ...]
    #: The model's own are under None, and those of each stored column under its name.
    criteria: Mapping[str | None, UsageCriteria]

    @property
    def relation(self) -> Relation:
        return self.table.relation

    @property
    def stored(self) -> list[Relation]:
        """Return the tables that queries read it by: itself, or the shards of a table such as ``events_*``."""
        return [self.relation._replace(name=shard) for shard in self.table.shards] or [self.relation]


class ModelSelection(NamedTuple):
    """Each model is here once, in the order in which they were named."""

    models: list[CheckedModel]
    #: These have ``enabled: false`` in their settings.
    left_out: list[str]
    warnings: list[str]


def select_models(catalog: Catalog, arguments: UsageArguments, manifest: Manifest | None) -> ModelSelection:
    texts = arguments.named_models
    found = _project_tables(catalog, manifest) if manifest and not texts else _named_tables(catalog, texts, manifest)
    tables = {table.relation: table for matches in found.values() for table in matches}
    _refuse_overlap(catalog, tables.values())
    columns: dict[Relation, list[str]] = defaultdict(list)
    for text, names in (dict.fromkeys(found, ALL) if arguments.columns == ALL else arguments.columns_by_model).items():
        for table in found[text]:
            columns[table.relation] += _columns(catalog, table, names)

    unique_ids = _unique_ids(catalog, manifest, tables) if manifest else {}
    named = {table.relation for text in texts if "*" not in text for table in found[text]}
    models, left_out, overruled = [], [], []
    for relation, table in tables.items():
        label, unique_id = catalog.label(relation), unique_ids.get(relation)
        settings = settings_of(manifest, manifest.nodes[unique_id]) if manifest and unique_id else NodeSettings()
        if settings.enabled or relation in named:
            models.append(_checked(table, label, unique_id, columns[relation], settings, arguments))
            overruled += [label] if is_window_overruled(settings, arguments) else []
        else:
            left_out.append(label)
    if not models:
        raise InputError("Every model has enabled: false in meta.audit. To check one all the same, name it in models.")
    absent = [text for text, matches in found.items() if not matches]
    warnings = {
        "Not checked, since the connection sees no table or view for them: {}.": absent,
        "The arguments num_units and time_unit overrule the window in meta.audit of {}.": overruled,
    }
    return ModelSelection(
        models, left_out, [text.format(listing(names, 20)) for text, names in warnings.items() if names]
    )


def _checked(
    table: Table,
    label: str,
    unique_id: str | None,
    columns: Sequence[str],
    settings: NodeSettings,
    arguments: UsageArguments,
) -> CheckedModel:
    stored = [column.name for column in table.columns]
    if arguments.columns is None:
        columns = [name for name, usage in column_settings(settings, stored).items() if usage.keys() - {"keep"}]
    try:
        criteria = criteria_of(settings, stored, arguments)
    except InputError as error:
        raise InputError(f"The settings of {label} are wrong. {error}") from None
    return CheckedModel(table, label, unique_id, tuple(dict.fromkeys(columns)), criteria)


def _named_tables(catalog: Catalog, texts: Sequence[str], manifest: Manifest | None) -> dict[str, list[Table]]:
    names = [catalog.rules.parse(relation_of(text, manifest)) for text in texts]
    matches = zip(texts, names, catalog.match(names, shards_as_one=True), strict=True)
    return {text: tables or [catalog.raise_not_found(name)] for text, name, tables in matches}


def _refuse_overlap(catalog: Catalog, tables: Iterable[Table]) -> None:
    owners: dict[Relation, Relation] = {}
    for table in tables:
        for name in table.shards or [table.relation.name]:
            if (other := owners.setdefault(table.relation._replace(name=name), table.relation)) != table.relation:
                both = f"{catalog.label(other)} and {catalog.label(table.relation)}"
                raise InputError(f"{both} both hold the shard {name}. Check each of them in a task of its own.")


def _project_tables(catalog: Catalog, manifest: Manifest) -> dict[str, list[Table]]:
    relations = [node.relation for node in manifest.of_kind("model") if node.relation]
    matches = catalog.match([catalog.rules.parse(relation) for relation in relations])
    if not any(matches):
        raise InputError(
            f"Connection {catalog.warehouse.conn_id!r} has none of the models of {manifest.origin}. "
            "Give the manifest of the target that builds into this warehouse."
        )
    return dict(zip(relations, matches, strict=True))


def _columns(catalog: Catalog, table: Table, wanted: Sequence[str]) -> list[str]:
    stored = [column.name for column in table.columns]
    if wanted == ALL:
        return stored
    return [match_name(name, stored, where=catalog.label(table.relation), rules=catalog.rules) for name in wanted]


def _unique_ids(catalog: Catalog, manifest: Manifest, relations: Iterable[Relation]) -> dict[Relation, str]:
    nodes = {node.unique_id: node.relation for node in manifest.of_kind("model", "seed", "snapshot") if node.relation}
    selected = catalog.select([catalog.rules.parse(relation) for relation in nodes.values()], relations)
    return {relation: unique_id for unique_id, found in zip(nodes, selected, strict=True) for relation in found}
