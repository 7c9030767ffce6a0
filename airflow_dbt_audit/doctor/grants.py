"""Check what the role can and cannot do for each job, and probe the catalog and the log."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from airflow_dbt_audit.core.names import Part
from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.doctor.checks import Finding, run_check
from airflow_dbt_audit.errors import AccessDeniedError, AuditError, ConnectionLostError, InputError, WarehouseError
from airflow_dbt_audit.results.doctor import Check, Status
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.doctor import Probe, Right, Role

_DEFAULT_AUDIT_SCHEMA = "audit"
_REASON_LENGTH = 200


class GrantChecks:
    """A right that is missing fails its check only in a schema that the user named. Elsewhere it may not be wanted."""

    def __init__(self, catalog: Catalog, role: Role, schemas: Sequence[str], audit_schema: str | None) -> None:
        self._catalog, self._warehouse, self._sql = catalog, catalog.warehouse, catalog.warehouse.dialect.doctor
        self._role, self._named, self._audit_schema = role, schemas, audit_schema
        self._if_unreadable: Status = "failed" if schemas else "warning"

    def checks(self) -> Iterator[Check]:
        """Check each job's grants, and run the warehouse's probes."""
        yield run_check("drift: read the catalog", self._catalog_finding)
        yield run_check("compare: read tables", self._tables_finding)
        yield run_check("drift, details and snapshots: write our tables", self._write_finding)
        yield run_check("usage: read the query log", self._log_finding)
        for probe in self._sql.probes(self._role, self._region) if self._role.database else ():
            yield run_check(probe.name, self._probe_finding, probe)

    def _resolve(self, text: str) -> tuple[Role, Part, list[str]]:
        """Return the role in the database of a schema's name, the name's last part, and the schemas that it means."""
        name = self._catalog.rules.parse(f"{text}.any_table")
        assert name.schema
        database = self._catalog.database_of(name)
        found = self._catalog.schemas_of(name, self._catalog.schemas(database))
        return self._role._replace(database=database), name.schema, found

    @cached_property
    def _all_schemas(self) -> list[tuple[Role, str]]:
        """Return the named schemas, even if the role cannot see them; or else all, the connection's own first."""
        if not self._named:
            role, _, found = self._resolve("*")
            return [(role, each) for each in sorted(found, key=lambda s: (s not in self._catalog.namespace.schemas, s))]
        resolved = map(self._resolve, self._named)
        return [(role, each) for role, part, found in resolved for each in found or [self._catalog.rules.stored(part)]]

    @cached_property
    def _tables(self) -> dict[tuple[Role, str], list[Table] | None]:
        """Return each schema's tables, or None for a schema that the role is not shown."""
        wanted = self._all_schemas if self._named else self._all_schemas[: self._sql.most_schemas]
        tables: dict[tuple[Role, str], list[Table]] = {}
        for role in dict.fromkeys(role for role, _ in wanted):
            seen = [each for owner, each in wanted if owner == role and each in self._catalog.schemas(role.database)]
            tables.update({(role, each): [] for each in seen})
            for table in self._warehouse.tables(role.database, seen):
                tables[role, table.relation.schema].append(table)
        return {key: tables.get(key) for key in wanted}

    @cached_property
    def _region(self) -> str | None:
        """Return the first schema's region, if that can be told."""
        try:
            return next((self._warehouse.region(role.database, each) for role, each in self._all_schemas), None)
        except AuditError:
            return None

    def _catalog_finding(self) -> Finding:
        hides = self._warehouse.dialect.catalog.hides_tables
        unseen = [
            f"The role sees {'no schema' if tables is None else 'no table in'} {schema}."
            + (f" If it should: {self._sql.read_grant(role, schema)}" if hides else "")
            for (role, schema), tables in self._tables.items()
            if tables is None or (hides and not tables and (self._named or not any(self._tables.values())))
        ]
        shown = {key: tables for key, tables in self._tables.items() if tables is not None}
        rest = len(self._all_schemas) - len(self._tables)
        seen = f"The catalog lists {plural(sum(map(len, shown.values())), 'table')} in {plural(len(shown), 'schema')}."
        seen += f" To look at the other {rest:,}, name them in schemas." if rest > 0 else ""
        status, detail = self._rights_finding(
            [each for key in shown for each in self._sql.to_list(*key)], self._if_unreadable
        )
        return self._if_unreadable if unseen else status, " ".join(filter(None, [seen, *unseen, detail]))

    def _tables_finding(self) -> Finding:
        rights = [each for key, tables in self._tables.items() if tables for each in self._sql.to_read(*key, tables)]
        return (
            self._rights_finding(rights, self._if_unreadable)
            if rights
            else ("skipped", "The role sees no table to try.")
        )

    def _write_finding(self) -> Finding:
        role, part, found = self._resolve(self._audit_schema or _DEFAULT_AUDIT_SCHEMA)
        if part.wildcard:
            raise InputError(f"audit_schema must name one schema, but {self._audit_schema!r} is a pattern.")
        rights = self._sql.to_write(role, found[0] if found else self._catalog.rules.stored(part), exists=bool(found))
        return self._rights_finding(rights, "failed" if self._audit_schema else "warning")

    def _log_finding(self) -> Finding:
        if not (rights := self._sql.to_read_log(self._role, self._region)):
            return "skipped", f"{self._warehouse.dialect.title} keeps no query log, so a usage check needs a log_table."
        with self._warehouse.in_region(self._region):
            return self._rights_finding(rights, "warning")

    def _rights_finding(self, rights: Iterable[Right], if_missing: Status) -> Finding:
        answers = {right: self._has(right) for right in rights}
        held = [right.what for right, answer in answers.items() if answer is True]
        missing = [right for right, answer in answers.items() if answer is False]
        unknown = {right: answer for right, answer in answers.items() if isinstance(answer, str)}
        sentences = [
            f"The role may not {listing([each.what for each in missing if each.grant == grant])}. To allow it: {grant}"
            for grant in dict.fromkeys(right.grant for right in missing)
        ]
        for right, why in unknown.items():
            sentences.append(f"Whether it may {right.what} is unknown: {why} To allow it: {right.grant}")
        if held:
            sentences.append(f"The role may {listing(held)}.")
        is_stopped = any(not right.is_optional for right in missing)
        return if_missing if is_stopped else "warning" if missing or unknown else "ok", " ".join(sentences)

    def _has(self, right: Right) -> bool | str:
        """Tell whether the role has a right, or return why that cannot be told."""
        try:
            if not right.is_compiled:
                return bool(self._warehouse.fetch(right.query)[0][0])
            self._warehouse.describe(right.query)
        except ConnectionLostError:
            raise
        except WarehouseError as error:
            return False if isinstance(error, AccessDeniedError) else _reason(error)
        return True

    def _probe_finding(self, probe: Probe) -> Finding:
        try:
            with self._warehouse.in_region(self._region):
                [(found, flagged)] = self._warehouse.fetch(probe.query)
        except ConnectionLostError:
            raise
        except WarehouseError as error:
            return "skipped", f"The warehouse did not answer: {_reason(error)}"
        if not found:
            return "skipped", probe.if_none
        status: Status = "warning" if flagged else "ok"
        text = probe.if_flagged if flagged else probe.if_fine
        return status, text.replace("{found}", f"{found:,}").replace("{flagged}", f"{flagged:,}")


def _reason(error: WarehouseError) -> str:
    """Return the start of the warehouse's own words, which is enough for a bug report and quotes no line of a file."""
    words = error.reason.partition(" Original Line")[0]
    return textwrap.shorten(words, _REASON_LENGTH, placeholder=" …").rstrip(".") + "."
