"""Say why a dbt node's rows may differ between two manifests. A node without a reason is shown to be unchanged."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from airflow_dbt_audit.change_audit.compiled_sql import TargetPair, has_hidden_branch, same_but_for_comments
from airflow_dbt_audit.change_audit.rendering import BuildSettings
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt.definitions import HOOK_SETTINGS, Code, Definition, definitions, hook_texts, same_line_ends
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.dbt.safe_reads import without_safe_reads
from airflow_dbt_audit.dbt.target_folder import compiled_earlier

#: This is the one reason that a change in a parent accounts for.
COMPILED_SQL = "compiled SQL"

# These describe a relation, place it or guard it. They change rows only where the model's own Jinja reads them.
_DESCRIBING = ("access", "description", "docs", "group", "labels", "meta", "tags")
_LOCATING = ("alias", "database", "schema", "target_database", "target_schema")
_HARMLESS_CONFIG = frozenset(
    {*_DESCRIBING, *_LOCATING, "enabled", "freshness", "grants", "loaded_at_field", "loaded_at_query", "persist_docs"}
    | {"query_tag", "snowflake_warehouse", "static_analysis"}
)
#: These say how a query's rows are stored. The model is compared if they change, but they account for no difference.
_STORING = frozenset({"cluster_by", "indexes", "transient", "unlogged", "secure", "copy_grants"})
_PROPERTIES = (*_DESCRIBING, "alias", "columns", "fqn", "path", "original_file_path", "latest_version", "constraints")
#: These write no SQL, and mean the same in every release.
_ONLY_ASKING = frozenset({"macro.dbt.is_incremental", "macro.dbt.should_full_refresh"})
_SIGNATURE = ("name", "data_type", "default_value")


class DiffReasons(NamedTuple):
    """Changes say what differs in a node. Doubts say what may differ, although the manifests cannot show it."""

    changes: list[str]
    doubts: list[str]


class ManifestDiff:
    """A diff compares two manifests of one project, node by node."""

    def __init__(self, a: Manifest, b: Manifest) -> None:
        self.a, self.b = a, b
        self.old, self.new = definitions(a), definitions(b)
        for unique_id in compiled_earlier(b) & self.new.keys():
            self.new[unique_id].compiled = None
        self.targets = TargetPair(self.old, self.new)
        self.same_dbt = a.dbt_release == b.dbt_release
        self._changed_macros = {
            unique_id
            for unique_id in {*a.content["macros"], *b.content["macros"]}
            if same_line_ends(a.macros.code(unique_id)) != same_line_ends(b.macros.code(unique_id))
        }
        if self.same_dbt:
            # The project's dispatch setting shows only in the macros that dbt found for a call.
            self._changed_macros |= {
                key for key in b.content["macros"] if a.macros.recorded(key) != b.macros.recorded(key)
            }
        self._graph_changes: dict[str, bool] = {}

    def reasons(self, old: Definition, new: Definition, *, but_for_comments: bool = False) -> DiffReasons:
        """Say why a node that both manifests define may give other rows."""
        if new.kind == "source":
            return DiffReasons(list(self._source_changes(old, new)), [])
        same_sql = self._is_compiled_alike(old, new)
        is_lenient = but_for_comments and not new.is_python
        same_code = same_but_for_comments(old.code, new.code) if is_lenient else old.code == new.code
        if changes := list(self._written_changes(old, new, same_code=same_code, same_sql=bool(same_sql))):
            return DiffReasons(changes, [])
        if same_sql is False:
            return DiffReasons(["vars" if any("var" in each for each in new.body.settings) else COMPILED_SQL], [])
        uncompiled = [*new.hooks, new.building] if new.kind != "operation" else []
        unseen = uncompiled if same_sql else [new.body, *uncompiled]
        if changes := list(self._changes_read(old, new, unseen)):
            return DiffReasons(changes, [])
        return DiffReasons([], list(self._doubts(old, new, same_sql=bool(same_sql))))

    def reasons_around_sql(self, old: Definition, new: Definition) -> DiffReasons:
        """Say why a node may give other rows even if its compiled SQL is the same, as after a change of a hook."""
        if new.kind == "source":
            return self.reasons(old, new)
        around = [code for side in (old, new) for code in (side.building, *side.hooks)]
        macros = {each for code in around for each in self._changed_macros & code.macros}
        changes = [
            *self._changes_around_sql(old, new, but_for=_only_storing(old, new)),
            *(each for each in macros if not self.b.macros.is_built_in(each) and not self.a.macros.is_built_in(each)),
            *self._changes_read(old, new, [*new.hooks, new.building]),
        ]
        return DiffReasons(changes, list(self._doubts(old, new, same_sql=True)))

    def _source_changes(self, old: Definition, new: Definition) -> Iterator[str]:
        (before, was_written), (after, is_written) = _source_location(old), _source_location(new)
        if before != after and (not self._same_value(before, after) or (self.same_dbt and was_written != is_written)):
            yield "points at another table"
        if _without_blanks(old.entry.get("external")) != _without_blanks(new.entry.get("external")):
            yield "external"
        if settings := self._changed_config(old, new):
            yield f"config {listing(settings)}"

    def _written_changes(self, old: Definition, new: Definition, *, same_code: bool, same_sql: bool) -> Iterator[str]:
        if not same_code:
            yield "code"
        yield from self._changes_around_sql(old, new)
        if macros := self._macros_changed(old, new, same_sql=same_sql):
            yield f"macro {listing(sorted({unique_id.rpartition('.')[2] for unique_id in macros}))}"
        if same_code and _refs(old) != _refs(new):
            yield "refs point elsewhere"

    def _changes_around_sql(self, old: Definition, new: Definition, but_for: Collection[str] = ()) -> Iterator[str]:
        if self.a.adapter != self.b.adapter and self.a.adapter and self.b.adapter:
            yield f"built on {self.b.adapter} in place of {self.a.adapter}"
        if new.kind == "seed" and _checksum(old) != _checksum(new):
            yield "seed data"
        changed = self._changed_config(old, new) if new.kind != "operation" else ()
        if settings := [key for key in changed if key not in but_for]:
            yield f"config {listing(settings)}"
        if not self._same_value(_contract(old), _contract(new)):
            yield "contract"
        if _signature(old) != _signature(new):
            yield "arguments or result type"

    def _macros_changed(self, old: Definition, new: Definition, *, same_sql: bool) -> set[str]:
        """dbt's own macros count where they write a node's SQL, and not where they only store its rows."""
        if not self._changed_macros:
            return set()
        called = self._changed_macros & (old.body.macros | new.body.macros)
        around = [
            *(side.recorded_macros for side in (old, new)),
            *(code.macros for side in (old, new) for code in (side.building, *side.hooks)),
        ]
        found = called.union(*(self._changed_macros & macros for macros in around))
        built_in = {each for each in found if self.a.macros.is_built_in(each) or self.b.macros.is_built_in(each)}
        # Another release words its macros differently, and the compiled SQL shows whether that matters.
        writing = set() if same_sql else called - _ONLY_ASKING
        return (found - built_in) | (built_in & writing)

    def _changed_config(self, old: Definition, new: Definition) -> list[str]:
        written = [_with_normal_hooks(side.entry.get("unrendered_config") or {}) for side in (old, new)]
        rendered = [_with_normal_hooks(side.config) for side in (old, new)]
        # Each release of dbt has other defaults, and notes in another way what was written.
        keys = {*written[0], *written[1], *(rendered[0].keys() | rendered[1].keys() if self.same_dbt else ())}

        def differs(key: str) -> bool:
            if self.same_dbt and not self._same_value(written[0].get(key), written[1].get(key)):
                return True
            before, after = (config.get(key) for config in rendered)
            is_stored_otherwise = key == "materialized" and {before, after} == {"table", "view"}
            if is_stored_otherwise and written[0].get(key) == written[1].get(key):
                return False
            return not self._same_value(before, after)

        return sorted(filter(differs, (keys | {"materialized", *HOOK_SETTINGS}) - _HARMLESS_CONFIG))

    def _same_value(self, old: Any, new: Any) -> bool:
        return old == new or self.targets.same_text(
            *(json.dumps(_without_blanks(each), sort_keys=True) for each in (old, new))
        )

    def _is_compiled_alike(self, old: Definition, new: Definition) -> bool | None:
        """Return True if the compiled SQL proves that the file does the same, False if it differs, else None."""
        if old.compiled is None or has_hidden_branch(new):
            return None
        if new.compiled is None:
            return self._renders_alike(old, new) or None
        if self.targets.same_compiled(old, new):
            # What a project hook sends while it is rendered is not part of its compiled SQL.
            return None if new.kind == "operation" and new.body.queries else True
        return None if self._varies(new) else False

    def _renders_alike(self, old: Definition, new: Definition) -> bool:
        """Tell whether only its settings leave a model in doubt, and B's give production's SQL."""
        is_same = old.code == new.code and not self._changed_macros & (old.body.macros | new.body.macros)
        if not (is_same and new.kind != "operation" and new.body.settings and self._build_settings):
            return False
        return self._build_settings.gives_compiled_sql(old)

    @cached_property
    def _build_settings(self) -> BuildSettings | None:
        return BuildSettings.of(self.b)

    def _varies(self, definition: Definition) -> bool:
        """Tell whether the same file compiles differently from run to run, or from release to release."""
        parents = (self.new[key] for key in definition.parent_ids if key in self.new)
        inlined = [parent for parent in parents if parent.config.get("materialized") == "ephemeral"]
        return definition.body.reads_clock or bool(inlined and not self.same_dbt) or any(map(self._varies, inlined))

    def _changes_read(self, old: Definition, new: Definition, unseen: Collection[Code]) -> Iterator[str]:
        """Yield what changed of the project's description, where code reads it that no compiled SQL vouches for."""
        own = [code for code in unseen if code.names & {"config", "model", "this"}]
        if changed := [key for key in _PROPERTIES if _property(old, key) != _property(new, key)]:
            is_read = (key for key in changed if (new.is_python and key == "meta") or _reads(own, key))
            if read := list(is_read):
                yield listing(read)
        if readers := [code for code in unseen if "graph" in code.names]:
            keys = ("unique_id", "config", "raw_code", *(key for key in _PROPERTIES if _reads(readers, key)))
            if any(map(self._graph_differs, keys)):
                yield "the graph, which it reads"

    def _graph_differs(self, key: str) -> bool:
        if key not in self._graph_changes:
            old, new = ({name: each.get(key) for name, each in entries.items()} for entries in self._graphs)
            self._graph_changes[key] = old.keys() != new.keys() or not all(
                self._same_value(old[name], new[name]) for name in new if key != "config" or self.same_dbt
            )
        return self._graph_changes[key]

    @cached_property
    def _graphs(self) -> list[dict[str, Any]]:
        sections = ("nodes", "sources", "exposures", "metrics")
        return [
            {key: entry for section in sections for key, entry in (side.content.get(section) or {}).items()}
            for side in (self.a, self.b)
        ]

    def _doubts(self, old: Definition, new: Definition, *, same_sql: bool) -> Iterator[str]:
        if new.kind == "seed" and not re.fullmatch("[0-9a-f]{64}", _checksum(new)):
            # https://docs.getdbt.com/reference/node-selection/state-comparison-caveats
            yield "dbt keeps no checksum of a seed over 1 MB"
        elif new.kind == "seed" and self.a.dbt_release[:1] != self.b.dbt_release[:1]:
            yield "another major version of dbt reads the file, and may find other values in it"
        if new.is_python and re.search(r"\b(environ|getenv)\b", new.code):
            yield "reads the environment"
        if not same_sql and (settings := new.body.settings | _defaults_served(old, new)):
            yield f"reads {listing(sorted(settings), 3)}, and {_why_unseen(old, new)}"
        parts = {"hook": new.hooks if new.kind != "operation" else [], "materialization": [new.building]}
        for part, codes in parts.items():
            if read := sorted({setting for code in codes for setting in code.settings}):
                yield f"its {part} reads {listing(read, 3)}, which no manifest shows"


def _only_storing(*sides: Definition) -> Collection[str]:
    """Return the settings that cannot change these rows. Only a model that is built whole each time has any."""
    is_built_whole = all(side.config.get("materialized") in ("table", "view") for side in sides)
    return _STORING | {"materialized", "unique_key"} if is_built_whole else ()


def _why_unseen(old: Definition, new: Definition) -> str:
    if uncompiled := [name for name, side in (("A", old), ("B", new)) if side.compiled is None]:
        return f"is not compiled in {' or '.join(uncompiled)}"
    return "its compiled SQL does not show all that it does"


def _defaults_served(*sides: Definition) -> set[str]:
    """Our safe select reads vars only for the defaults, which it casts, of columns that are gone."""
    compiled = [side.compiled for side in sides if side.compiled]
    served = any(sql.upper().count("CAST(") > without_safe_reads(sql).upper().count("CAST(") for sql in compiled)
    return {"the vars of its defaults"} if served else set()


def _reads(codes: Iterable[Code], key: str) -> bool:
    # config.get() falls back on meta, and a relation calls its alias by several names.
    words = {"meta": ("config", "meta"), "alias": ("alias", "name", "identifier", "table")}.get(key, (key,))
    return any(code.mentions(word) for code in codes for word in words)


def _property(definition: Definition, key: str) -> Any:
    return _without_blanks([definition.entry.get(key), definition.config.get(key)])


def _without_blanks(value: Any) -> Any:
    """Releases of dbt write what is not set as null, as empty, or not at all."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_blanks(item)) is not None} or None
    if isinstance(value, list):
        return [kept for item in value if (kept := _without_blanks(item)) is not None] or None
    return None if value == "" else value


def _with_normal_hooks(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config with its hooks in one spelling and one form."""
    alike = {key.replace("_hook", "-hook"): value for key, value in config.items()}
    return alike | {key: list(hook_texts(alike[key])) for key in HOOK_SETTINGS if key in alike}


def _source_location(source: Definition) -> tuple[list[Any], list[Any]]:
    """Return where a source points, and how that was written."""
    dotted = ".".join(str(source.entry.get(key)) for key in ("database", "schema", "identifier"))
    written = [source.entry.get(key) for key in ("unrendered_database", "unrendered_schema")]
    return [dotted, source.entry.get("relation_name")], written


def _checksum(seed: Definition) -> str:
    return seed.manifest.nodes[seed.unique_id].checksum


def _contract(definition: Definition) -> Any:
    """An enforced contract casts each column, and its constraints may give a default."""
    if not any((part.get("contract") or {}).get("enforced") for part in (definition.entry, definition.config)):
        return None
    columns = (definition.entry.get("columns") or {}).values()
    typed = [(column.get("name"), column.get("data_type"), _constraints(column)) for column in columns]
    return typed, _constraints(definition.entry)


def _constraints(owner: Mapping[str, Any]) -> list[Any]:
    return [
        (each.get("type"), each.get("expression"), each.get("columns") or None)
        for each in owner.get("constraints") or ()
    ]


def _signature(function: Definition) -> list[Any]:
    parts = [*(function.entry.get("arguments") or ()), function.entry.get("returns") or {}]
    return [[part.get(key) for key in _SIGNATURE] for part in parts]


def _refs(definition: Definition) -> tuple[set[str], set[str]]:
    """Return the node's parents, and the versions that its refs without a version stand for."""
    refs = (ref for ref in definition.entry.get("refs") or () if isinstance(ref, dict))
    unpinned = {ref["name"] for ref in refs if ref.get("version") is None}
    parents = (definition.manifest.nodes.get(key) for key in definition.parent_ids)
    latest = {
        f"{node.name}.{node.latest_version}" for node in parents if node and node.version and node.name in unpinned
    }
    return definition.parent_ids, latest
