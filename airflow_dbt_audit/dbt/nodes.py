"""Read the models, seeds, snapshots, sources and exposures of a dbt project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_dbt_audit.core.references import Reference
from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.keys import Key, infer_key, tested_columns

BUILT_KINDS = ("model", "seed", "snapshot")
KINDS = (*BUILT_KINDS, "source", "exposure")
#: These keys say where a source points.
_PLACE = ("unrendered_database", "unrendered_schema", "identifier")


@dataclass(frozen=True, eq=False)
class Node:
    """A node is one entry of a manifest. Nodes of two manifests are matched by ``unique_id``."""

    unique_id: str
    #: The kind is ``model``, ``seed``, ``snapshot``, ``source`` or ``exposure``.
    kind: str
    package: str
    name: str
    source_name: str | None
    version: str | None
    latest_version: str | None
    materialized: str | None
    #: A model is ``private``, ``protected`` or ``public``. Other projects may read a public one.
    access: str | None
    #: The relation is spelled as dbt writes it into SQL, quotes included, which is what ``Catalog`` resolves.
    #: Ephemeral models, exposures, and sources that are files have none.
    relation: str | None
    database: str | None
    schema: str | None
    #: The table is the alias or identifier, without quotes.
    table: str | None
    key: Key | None
    #: Each generic test on the node is listed by name, with its columns.
    tests: Mapping[str, tuple[str, ...]] = field(repr=False)
    #: The language is ``sql`` or ``python``.
    language: str = field(repr=False)
    raw_code: str = field(repr=False)
    #: This is None in a manifest from ``dbt parse``, and for nodes that the command did not select.
    compiled_sql: str | None = field(repr=False)
    #: dbt hashes the node's file. For a seed over 1 MB, it gives only the path.
    checksum: str = field(repr=False)
    #: The config is as written, before Jinja is rendered, so that it is the same for every target.
    config: Mapping[str, Any] = field(repr=False)
    #: The node calls these macros directly.
    macros: tuple[str, ...] = field(repr=False)
    #: An exposure has its ``type``, ``label``, ``url`` and ``owner`` here, as far as they are given.
    details: Mapping[str, str] = field(repr=False)

    @property
    def ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def label(self) -> str:
        """Return the node as people call it: ``orders``, ``orders.v2``, ``sfdc.account``."""
        return ".".join(filter(None, [self.source_name, self.name, self.version and f"v{self.version}"]))

    @property
    def reference(self) -> str:
        """Return the ``ref`` or ``source`` call that means this node and no other."""
        function = "source" if self.source_name else "ref"
        return str(Reference(function, self.source_name or self.package, self.name, self.version))


def read_node(entry: Entry, tests: Sequence[Entry]) -> Node:
    """Return a node from its entry in the manifest and the entries of the generic tests on it."""
    config = entry.get("config") or {}
    table = entry.get("alias") or entry.get("identifier")
    language = entry.get("language") or "sql"
    return Node(
        unique_id=entry["unique_id"],
        kind=entry["resource_type"],
        package=entry["package_name"],
        name=entry["name"],
        source_name=entry.get("source_name"),
        version=_version(entry.get("version")),
        latest_version=_version(entry.get("latest_version")),
        materialized=config.get("materialized"),
        access=entry.get("access"),
        relation=_relation(entry, table) if table and config.get("materialized") != "ephemeral" else None,
        database=entry.get("database"),
        schema=entry.get("schema"),
        table=table and table.strip('"`'),
        key=infer_key(entry, tests),
        tests={test["name"]: tested_columns(test) for test in tests},
        language=language,
        raw_code=entry.get("raw_code") or "",
        compiled_sql=entry.get("compiled_code") if language == "sql" else None,
        checksum=(entry.get("checksum") or {}).get("checksum") or "",
        config=(entry.get("unrendered_config") or {}) | {key: entry[key] for key in _PLACE if entry.get(key)},
        macros=tuple((entry.get("depends_on") or {}).get("macros") or ()),
        details=_details(entry) if entry["resource_type"] == "exposure" else {},
    )


def _version(version: str | float | None) -> str | None:
    return None if version is None else str(version)


def _relation(entry: Entry, table: str) -> str | None:
    written = entry.get("relation_name") or ".".join(filter(None, [entry["database"], entry["schema"], table]))
    # For a source that is a file, dbt-duckdb writes the path, or the function that reads it.
    return None if written.startswith("'") or written.rstrip().endswith(")") else written


def _details(exposure: Entry) -> dict[str, str]:
    owner = exposure.get("owner") or {}
    details = {key: exposure.get(key) for key in ("type", "label", "url")}
    details["owner"] = owner.get("name") or owner.get("email")
    return {key: value if isinstance(value, str) else ", ".join(value) for key, value in details.items() if value}
