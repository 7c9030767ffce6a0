"""Find what depends on the models by the warehouse's own catalog: views, keys, triggers, policies and the like."""

from collections.abc import Collection, Iterator, Mapping

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.finder import DependantSql, DependencyFinder, Found
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Dependency
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogLink, LinkKind

_COLUMNS_UNLISTED = "the catalog does not say which columns it reads"


def from_views(
    catalog: ModelCatalog, models: Mapping[Relation, Dependant], rebuilt: Collection[Relation]
) -> Iterator[Found]:
    """A view breaks when what it names goes, whether or not anyone reads it.

    :param models: the views that are checked or are dbt's.
    :param rebuilt: those that dbt creates anew, so that a ``*`` in them follows its table.
    """
    for view in catalog.views:
        dependant = models.get(view.relation) or Dependant("view", catalog.label(view.relation), view.relation)
        yield DependantSql(dependant, view.definition or "", view.search_path, view.relation in rebuilt)


def from_link(finder: DependencyFinder, link: CatalogLink, with_sql: Collection[Relation]) -> Iterator[Found]:
    """:param with_sql: the tables and views whose own SQL tells more than the catalog's list."""
    owner, needed, text = link.owner, link.needed, link.text or ""
    dependant = Dependant("server", link.name, owner)
    # A table's own key, policy or trigger holds its columns for as long as the table exists, even if nobody reads that.
    lasting = dependant._replace(owner=None)
    if link.kind == LinkKind.QUERY and owner:
        yield DependantSql(dependant, text, Namespace(owner.database, (owner.schema,)))
    elif link.kind == LinkKind.CODE:
        yield from finder.in_code(dependant, text, [owner] if owner else [])
        yield from finder.on_named(lasting, owner, text) if owner else ()
    elif needed and link.kind == LinkKind.LISTED:
        yield Dependency(TableOrColumn(needed), dependant)
        if link.column is not None:
            yield Dependency(TableOrColumn(needed, link.column), lasting if needed == owner else dependant)
    elif needed and owner not in with_sql:
        yield Dependency(TableOrColumn(needed), dependant)
        yield from finder.on_columns(dependant, needed, _COLUMNS_UNLISTED)
