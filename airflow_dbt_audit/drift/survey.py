"""Look at the catalog, and tell which stored tables it has, has under a fuller name, or has lost."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift import scope
from airflow_dbt_audit.drift.profiles import is_unadopted, unadopted
from airflow_dbt_audit.drift.store import ProfileStore
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.reports.document import listing

#: Their names must fit in one of BigQuery's statements.
MAX_TABLES = 10_000


class Reconciled(NamedTuple):
    """How the stored tables relate to the catalog."""

    #: Stored tables that now go by another name: adopted ones, and those whose letter case does not count.
    homes: dict[Relation, Relation]
    gone: set[Relation]
    warnings: list[str]


class Survey:
    """The catalog's tables for some names, at one time.

    :param lenient: whether a name that matches nothing is only a warning, because the user did not type it.
    """

    def __init__(self, store: ProfileStore, names: Sequence[Name], exclude: Sequence[Name], lenient: bool) -> None:
        self.store, self.catalog = store, store.catalog
        self.names, self.exclude, self.lenient = names, exclude, lenient
        # Taken before the catalog is read, so that a slow snapshot cannot pass for a newer one.
        self.taken_at = datetime.now(UTC)
        self._matches = [
            # A Postgres table may have no columns, and then nothing to select.
            [table for table in tables if table.columns and not (name.wildcard and store.is_own(table.relation))]
            for name, tables in zip(names, self.catalog.match(names), strict=True)
        ]
        self._matched = {table.relation: table for tables in self._matches for table in tables}
        left_out = set().union(*scope.excluded(self.catalog, exclude, self._matched).values())
        self.tables = {relation: table for relation, table in self._matched.items() if relation not in left_out}
        self._check()

    def _check(self) -> None:
        if len(self.tables) > MAX_TABLES:
            raise InputError(
                f"The names match {len(self.tables):,} tables, and one call takes {MAX_TABLES:,}. "
                "Spread the schemas over several tasks with .expand()."
            )
        if closed := sorted({table.relation.schema for table in self.tables.values() if not table.schema_readable}):
            raise AccessDeniedError(
                f"Connection {self.catalog.warehouse.conn_id!r} may not use the schema {listing(closed)}. "
                "Grant its role USAGE on the schema, or leave the schema out with exclude_tables."
            )

    def reconcile(self, stored: Collection[Relation]) -> Reconciled:
        """Raises if a name matches nothing, in the catalog or in the store."""
        homes = self._respelt(stored) | self._adopted(stored)
        matches = self.catalog.select(self.names, {homes.get(relation, relation) for relation in stored})
        warnings = self._unmatched(matches)
        candidates = set(self._matched).union(*matches)
        scoped = scope.without(self.catalog, self.exclude, candidates)
        if idle := [
            name.text for name, hits in scope.excluded(self.catalog, self.exclude, candidates).items() if not hits
        ]:
            warnings.append(f"In exclude_tables, {listing(idle)} matched no table.")
        if strays := self._strays(stored, homes):
            warnings.append(
                f"dbt_schema_drift profiled {listing(strays)}, which no table here fits. If it was dropped, name it "
                "once in tables, as schema.table, and it will be reported as missing."
            )
        homes = {old: new for old, new in homes.items() if new in scoped}
        return Reconciled(homes, self._confirm_gone(scoped - set(self.tables)), warnings)

    def _respelt(self, stored: Collection[Relation]) -> dict[Relation, Relation]:
        if self.catalog.rules.tables_case_sensitive:
            return {}
        live = {_folded(relation): relation for relation in self.tables}
        return {old: new for old in stored if (new := live.get(_folded(old), old)) != old}

    def _adopted(self, stored: Collection[Relation]) -> dict[Relation, Relation]:
        legacy = set(filter(is_unadopted, stored))
        fitting: dict[Relation, set[Relation]] = defaultdict(set)
        for relation in self.tables if legacy else ():
            fitting[unadopted(relation.name.lower())].add(relation)
        for name, tables in zip(self.names, self._matches, strict=True):
            bare = unadopted(name.table.text.lower())
            # A dropped table can be adopted only where the user says what it was called.
            if not tables and not name.wildcard and bare in legacy:
                fitting[bare].add(self.catalog.unmade(name))
        for bare in sorted(legacy):
            if len(fitting[bare]) > 1:
                labels = listing(sorted(map(self.store.label, fitting[bare])))
                raise InputError(
                    f"The rows that dbt_schema_drift keeps for {bare.name!r} in {self.store.table.label} are "
                    f"ambiguous: they fit several tables ({labels}). First profile only the one that they describe."
                )
        return {bare: fitting[bare].pop() for bare in legacy if fitting[bare]}

    def _strays(self, stored: Collection[Relation], homes: Collection[Relation]) -> list[str]:
        legacy = [relation for relation in stored if is_unadopted(relation) and relation not in homes]
        patterns = [name for name in self.names if name.wildcard]
        caught = {found for name in patterns for found in scope.unadopted_matches(name, legacy, self.catalog)}
        left_out = scope.excluded(self.catalog, self.exclude, caught).values()
        return sorted(relation.name for relation in caught.difference(*left_out))

    def _unmatched(self, stored: list[list[Relation]]) -> list[str]:
        misses = [name for name, *found in zip(self.names, self._matches, stored, strict=True) if not any(found)]
        if misses and (not self.lenient or len(misses) == len(self.names)):
            try:
                self.catalog.missing(misses[0])
            except InputError as error:
                raise InputError(
                    f"{misses[0].text!r} matches nothing, in the catalog or the profiles. {error}"
                ) from None
        return [f"Not found and never profiled: {listing([name.text for name in misses])}."] if misses else []

    def _confirm_gone(self, unseen: set[Relation]) -> set[Relation]:
        """Ask for each by its exact name: another table may only have hidden it, or it may be newer than our look."""
        if not unseen:
            return unseen
        self.catalog.forget_schemas()
        found = self.catalog.match([scope.exact_name(self.catalog, relation) for relation in unseen])
        gone = unseen - {table.relation for tables in found for table in tables if table.columns}
        if self.store.dialect.catalog.hides_tables:
            for database, schema in {relation[:2] for relation in gone}:
                if schema not in self.catalog.schemas(database):
                    self._require_access(database, schema)
        return gone

    def _require_access(self, database: str, schema: str) -> None:
        """A schema that is not listed may be closed to us. Reading it tells, where the warehouse is willing to."""
        try:
            self.catalog.warehouse.tables(database, [schema])
        except (AccessDeniedError, ConnectionLostError):
            raise
        except WarehouseError as error:
            if "not found" not in str(error).lower():
                raise


def _folded(relation: Relation) -> tuple[str, ...]:
    return tuple(part.lower() for part in relation)
