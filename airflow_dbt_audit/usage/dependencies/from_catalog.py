"""What depends on the models by the warehouse's own catalog: views, keys, triggers, policies and the like."""

from collections.abc import Collection, Mapping, Sequence

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder, Query
from airflow_dbt_audit.usage.dependencies.graph import Dependant, Item
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.warehouse.dialect.dependencies import Link, LinkKind

_COLUMNS_UNLISTED = "the catalog does not say which columns it reads"


def add_views(
    finder: DependencyFinder,
    surroundings: Surroundings,
    models: Mapping[Relation, Dependant],
    rebuilt: Collection[Relation],
) -> None:
    """A view breaks when what it names goes, whether or not anyone reads it.

    :param models: the views that are checked or are dbt's.
    :param rebuilt: those that dbt creates anew, so that a ``*`` in them follows its table.
    """
    for view in surroundings.views:
        dependant = models.get(view.relation) or Dependant("view", surroundings.label(view.relation), view.relation)
        namespace = view.namespace or Namespace(view.relation.database, (view.relation.schema,))
        finder.add_query(Query(dependant, view.definition or "", namespace, view.relation in rebuilt))


def add_links(finder: DependencyFinder, surroundings: Surroundings, links: Sequence[Link]) -> None:
    """All else that the catalog holds."""
    finder.defined.update(
        owner for link in links if LinkKind(link.kind) is LinkKind.QUERY and link.text and (owner := _owner(link))
    )
    views = {view.relation for view in surroundings.views}
    for link in links:
        kind, owner = LinkKind(link.kind), _owner(link)
        dependant = Dependant("server", link.name, owner)
        if kind is LinkKind.QUERY and owner:
            finder.add_query(Query(dependant, link.text or "", Namespace(owner.database, (owner.schema,))))
        elif kind is LinkKind.CODE:
            _add_code(finder, dependant, link.text or "")
        elif link.database and link.schema and link.table:
            needed = Relation(link.database, link.schema, link.table)
            if kind is LinkKind.LISTED:
                _add_listed(finder, dependant, Item(needed, link.column))
            elif owner not in views and owner not in finder.defined:
                finder.add(dependant, Item(needed))
                finder.add_columns(dependant, needed, _COLUMNS_UNLISTED)


def _add_listed(finder: DependencyFinder, dependant: Dependant, item: Item) -> None:
    finder.add(dependant, Item(item.relation))
    if item.column is not None:
        # A table's own key or policy holds its column for as long as the table exists, even if nobody reads that.
        finder.add(dependant._replace(owner=None) if item.relation == dependant.owner else dependant, item)


def _add_code(finder: DependencyFinder, dependant: Dependant, code: str) -> None:
    finder.add_code(dependant, code, [dependant.owner] if dependant.owner else [])
    if dependant.owner:
        finder.add_named(dependant._replace(owner=None), dependant.owner, code)


def _owner(link: Link) -> Relation | None:
    if link.owner_database and link.owner_schema and link.owner_name:
        return Relation(link.owner_database, link.owner_schema, link.owner_name)
    return None
