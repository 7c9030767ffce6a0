"""Look at the catalog, and tell which stored tables it has, has under a fuller name, or has lost."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from airflow_dbt_audit.core.names import Name
from airflow_dbt_audit.core.shards import sharded_name
from airflow_dbt_audit.core.tables import Relation, Table
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.drift.snapshot.upgrade import OldParts
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import is_unadopted, unadopted
from airflow_dbt_audit.reports.document import listing
from airflow_dbt_audit.warehouse.view_columns import inspected, with_faults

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

    :param lenient: whether the user did not type the names. One that matches nothing is then only a warning, and one
        for the profile table itself is left out.
    """

    def __init__(self, store: ProfileStore, names: Sequence[Name], exclude: Sequence[Name], lenient: bool) -> None:
        self.store, self.catalog = store, store.catalog
        self.names = [name for name in names if not ((lenient or name.table.exact) and self._is_own(name))]
        if names and not self.names and not names[0].table.exact:
            raise InputError(f"The only source is {store.table.label} itself. Give tables or schemas.")
        self.exclude, self.lenient = exclude, lenient
        # Taken before the catalog is read, so that a slow snapshot cannot pass for a newer one.
        self.taken_at = datetime.now(UTC)
        self._matches = [
            # A Postgres table may have no columns, and then nothing to select.
            [table for table in tables if table.columns and not (name.wildcard and store.is_own(table.relation))]
            for name, tables in zip(self.names, self.catalog.listed(self.names, shards_as_one=True), strict=True)
        ]
        self._matched = {table.relation: table for tables in self._matches for table in tables}
        self.tables = self._not_excluded(self._matched)
        self._require_usage()
        self._matched |= inspected(self.catalog.warehouse, self.tables.values())
        self._replace_partitions()
        self._require_few()
        self.tables = with_faults(self.catalog.warehouse, self.tables.values())
        #: Set by :meth:`reconcile`: the stored tables that are not to be watched by themselves any more.
        self.forgotten: set[Relation] = set()

    def _is_own(self, name: Name) -> bool:
        """Whether a name means the profile table or a companion, which need not exist yet."""
        relation = self.store.table.relation._replace(name=name.table.text)
        return self.store.is_own(relation) and any(self.catalog.select([name], [relation]))

    def _not_excluded(self, tables: Mapping[Relation, Table]) -> dict[Relation, Table]:
        left_out = set().union(*scope.excluded(self.catalog, self.exclude, {*tables, *_shards(tables)}).values())
        return {
            relation: table
            for relation, table in tables.items()
            if relation not in left_out and not (table.shards and _shards({relation: table}) <= left_out)
        }

    def _replace_partitions(self) -> None:
        """Partitions come and go, so one that only a pattern matches is watched through its parent."""
        named = {
            table.relation
            for name, own in zip(self.names, self._matches, strict=True)
            if not name.wildcard
            for table in own
        }
        tables = {relation: self._matched[relation] for relation in self.tables}
        parts = {
            relation: root
            for relation, table in tables.items()
            if (root := table.partition_of) and relation not in named
        }
        if unseen := set(parts.values()) - self._matched.keys():
            found = self.catalog.listed([scope.exact_name(self.catalog, root) for root in unseen])
            roots = inspected(self.catalog.warehouse, [root for own in found for root in own if root.schema_readable])
            self._matched |= roots
            tables |= self._not_excluded(roots)
        self.tables = {
            relation: table for relation, table in tables.items() if parts.get(relation) not in self._matched
        }

    def _require_few(self) -> None:
        if len(self.tables) > MAX_TABLES:
            raise InputError(
                f"The names match {len(self.tables):,} tables, and one call takes {MAX_TABLES:,}. "
                "Spread the schemas over several tasks with .expand()."
            )

    def _require_usage(self) -> None:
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
        self._forget(stored, matches, homes)
        candidates = {*self._matched, *_shards(self._matched)}.union(*matches)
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
        unseen = scoped.difference(self._matched, _shards(self._matched), self.forgotten, homes)
        return Reconciled(homes, self._confirm_gone(unseen), warnings)

    def unread(self, stored: Collection[Relation]) -> list[str]:
        """The views of which no change will tell that they cannot be read, or that their columns are uncertain."""
        stale = self.store.dialect.catalog.stale_columns
        faults = {
            self.store.label(relation): fault.reason
            for relation, table in self.tables.items()
            if (fault := table.unreadable) and (table.kind in stale if fault.denied else relation not in stored)
        }
        told = f"{listing(sorted(faults))} cannot be read, so the columns are only those that the catalog remembers"
        return [f"{told}: {faults[min(faults)]}"] if faults else []

    def _forget(
        self, stored: Collection[Relation], matches: list[list[Relation]], homes: dict[Relation, Relation]
    ) -> None:
        """Find the stored tables that nobody asks for by name and that this release would not have stored."""
        typed = (own for name, own in zip(self.names, matches, strict=True) if not (name.wildcard or name.table.exact))
        parts = OldParts(self.store, self._matched).among(set().union(*matches).difference(*typed))
        # The newest shard's base becomes that of the sharded table, so that a change on this very night is seen.
        newest = {sharded_name(shard): shard for shard in sorted(parts)} if self.catalog.rules.has_shards else {}
        homes |= {shard: whole for whole, shard in newest.items() if whole in self.tables and whole not in stored}
        own = filter(self.store.is_own, stored) if self.lenient else ()
        self.forgotten = parts.union(own) - homes.keys()
        for relation in self.forgotten:
            self.tables.pop(relation, None)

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
        found = self.catalog.listed([scope.exact_name(self.catalog, each) for each in unseen], shards_as_one=True)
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


def _shards(tables: Mapping[Relation, Table]) -> set[Relation]:
    return {relation._replace(name=shard) for relation, table in tables.items() for shard in table.shards}


def _folded(relation: Relation) -> tuple[str, ...]:
    return tuple(part.lower() for part in relation)
