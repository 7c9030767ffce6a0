"""Find what reads a dbt project's tables: models, tests, hooks, exposures and the semantic layer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.nodes import BUILT_KINDS
from airflow_dbt_audit.dbt.templates import read_template
from airflow_dbt_audit.dbt.uncompiled import (
    computed_parts,
    jinja_tags,
    plain_sql,
    referred_to,
    without_references,
)

#: The settings of a model that name its columns.
_COLUMN_SETTINGS = re.compile(
    r"unique_key|(?:partition|partitioned|cluster|clustered|order)_by|indexes|sort|dist|event_time|updated_at|check_cols"
    r"|(?:incremental_)?predicates|merge_\w+_columns|row_access_policy|snapshot_meta_column_names"
)
#: dbt adds these columns to a snapshot, and cannot update it without them.
SNAPSHOT_COLUMNS = "dbt_scd_id dbt_updated_at dbt_valid_from dbt_valid_to dbt_is_deleted"
#: Generic tests that read no column but those in their arguments.
_PLAIN_TESTS = frozenset({"unique", "not_null", "accepted_values", "relationships"})
_RUNS_SQL = re.compile(r"\b(?:run_query|statement|is_incremental)\b")
_THIS = re.compile(r"\bthis\b")
_SECTIONS = ("nodes", "exposures", "semantic_models", "metrics", "saved_queries", "functions", "unit_tests")


@dataclass(frozen=True, kw_only=True)
class Reader:
    """A reader is something in the project that reads tables. Ephemeral models are stepped over."""

    #: The kind is ``model``, ``test``, ``exposure``, ``public`` or ``other``.
    kind: str
    name: str
    #: The reader would be deleted together with this model. Without an owner, it stays.
    owner: Node | None = None
    tables: Sequence[Node] = ()
    sql: str | None = None
    #: If this is set, it reads columns by Python, or by SQL that only ``dbt compile`` can give.
    lacks_sql: bool = False
    #: If this is set, its owner is built anew from its SQL, with whatever columns that returns.
    is_rebuilt: bool = False
    #: ``names`` has, by table, text that names its columns. ``hints`` has text that may name them.
    names: Mapping[Node, str] = field(default_factory=dict)
    hints: Mapping[Node, str] = field(default_factory=dict)
    #: This SQL has Jinja in it. It works on ``tables`` and on any other table that it names.
    code: str = ""
    #: A test would be deleted together with this column of its owner.
    column: str | None = None


def project_readers(manifest: Manifest) -> Iterator[Reader]:
    """Return every reader in the project."""
    return _Project(manifest).readers()


def removed_with(manifest: Manifest, nodes: Iterable[Node]) -> dict[Node, list[str]]:
    """List for each model the ephemeral models and tests that are defined apart but cannot outlive it."""
    project, found = _Project(manifest), {node: list[str]() for node in nodes}
    for entry in project.entries.values() if found else ():
        is_test = entry.get("resource_type") in ("test", "unit_test") and not entry.get("test_metadata")
        if is_test or (entry.get("config") or {}).get("materialized") == "ephemeral":
            for table in found.keys() & project.tables(entry):
                found[table].append(_called(entry))
    return found


class _Project:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.entries: dict[str, Entry] = {
            unique_id: entry for part in _SECTIONS for unique_id, entry in (manifest.content.get(part) or {}).items()
        }
        #: Only the project's own macros count, since those of packages do not know its tables and columns.
        self._macros: dict[str, str] = {
            unique_id.rpartition(".")[2]: macro["macro_sql"]
            for unique_id, macro in manifest.content["macros"].items()
            if unique_id.startswith(f"macro.{manifest.project}.")
        }

    def readers(self) -> Iterator[Reader]:
        by_type = {"test": self._test, "unit_test": self._unit_test, "exposure": self._exposure}
        for unique_id, entry in self.entries.items():
            kind = entry.get("resource_type", "")
            if kind in BUILT_KINDS:
                yield from self._model(self._manifest.nodes[unique_id], entry)
            else:
                yield from by_type.get(kind, self._other)(entry)
        yield from self._freshness_checks()
        yield from self._macros_run_by_hand()

    def tables(self, entry: Entry) -> list[Node]:
        """Return the tables that an entry depends on, by way of ephemeral models, metrics and semantic models."""
        return self._tables((entry.get("depends_on") or {}).get("nodes") or ())

    def _referred_to(self, code: str) -> list[Node]:
        return self._tables(node.unique_id for node in referred_to(code, self._manifest))

    def _tables(self, unique_ids: Iterable[str]) -> list[Node]:
        found, seen, waiting = [], set(), list(unique_ids)
        while waiting:
            if (unique_id := waiting.pop()) not in seen:
                seen.add(unique_id)
                if (node := self._manifest.nodes.get(unique_id)) and not node.ephemeral:
                    found.append(node)
                else:
                    waiting += (self.entries.get(unique_id, {}).get("depends_on") or {}).get("nodes") or ()
        return found

    def _owners(self, node: Node) -> list[Node | None]:
        """An ephemeral model lasts as long as any model that it is inlined in. One that none reads just stays."""
        if not node.ephemeral:
            return [node if node.kind in BUILT_KINDS else None]
        return [owner for child in self._manifest.children(node) for owner in self._owners(child)] or [None]

    def _model(self, node: Node, entry: Entry) -> Iterator[Reader]:
        tables = self.tables(entry)
        macros = [code for code in self._macro_code(node.raw_code) if _RUNS_SQL.search(code)]
        computed = " ".join([computed_parts(node.raw_code), *map(without_references, macros)])
        if node.ephemeral:
            for owner in dict.fromkeys(self._owners(node)):
                reader = Reader(kind="other", name=_called(entry), owner=owner, tables=tables)
                hints = dict.fromkeys(tables, computed)
                yield replace(reader, kind="model", hints=hints) if owner else self._with_sql(reader, entry, node)
            return
        constraints = [
            each for column in (entry.get("columns") or {}).values() for each in column.get("constraints") or ()
        ]
        reader = Reader(
            kind="model",
            name=node.label,
            owner=node,
            tables=tables,
            is_rebuilt=node.materialized in ("table", "view") and not _has_contract(entry),
            names=dict.fromkeys(
                tables, _text([*constraints, *entry.get("constraints", ())], "to_columns", "expression")
            ),
            hints=dict.fromkeys([*tables, *([node] if _THIS.search(computed) else [])], computed),
        )
        reader = reader if node.kind == "seed" else self._with_sql(reader, entry, node)
        # What its hooks refer to is among its parents too, and has a reader of its own.
        hooked = self._referred_to(_hooks(entry)) if reader.sql else []
        yield replace(reader, tables=[table for table in tables if table not in hooked])
        # A ref in a branch that this target does not take has no edge, but other targets need it.
        if others := [table for table in self._referred_to(jinja_tags(node.raw_code)) if table not in tables]:
            hints = dict.fromkeys(others, node.raw_code)
            yield Reader(kind="other", name=f"a Jinja branch of {node.label}", owner=node, tables=others, hints=hints)
        yield from self._settings(node, entry)

    def _settings(self, node: Node, entry: Entry) -> Iterator[Reader]:
        config = entry["config"]
        settings = [value for key, value in config.items() if _COLUMN_SETTINGS.fullmatch(key)]
        named = f"{_text(settings)} {_text(entry.get('constraints'), 'columns', 'expression')}"
        named += f" {SNAPSHOT_COLUMNS}" if node.kind == "snapshot" else ""
        yield Reader(kind="other", name=f"the config of {node.label}", owner=node, names={node: named})
        if _has_contract(entry):
            promised = " ".join(entry.get("columns") or ())
            yield Reader(kind="other", name=f"the contract of {node.label}", owner=node, names={node: promised})
        if hooks := _hooks(entry):
            code = " ".join([hooks, *self._macro_code(hooks)])
            tables = self._referred_to(code)
            tables += [node] if _THIS.search(code) else []
            yield Reader(
                kind="other", name=f"a hook of {node.label}", owner=node, tables=tables, code=without_references(code)
            )
        if node.access == "public":
            yield Reader(kind="public", name="other dbt projects (it is public)", tables=[node])
        is_spine = entry.get("time_spine") or node.name == "metricflow_time_spine"
        if is_spine and self._manifest.content.get("semantic_models"):
            # No edge leads to it, yet dbt refuses to parse a semantic layer without it.
            columns = _text(entry.get("time_spine")) or "date_day"
            yield Reader(
                kind="other", name="the semantic layer (it is the time spine)", tables=[node], names={node: columns}
            )

    def _with_sql(self, reader: Reader, entry: Entry, this: Node | None = None) -> Reader:
        raw, sql = entry.get("raw_code") or "", None
        if (entry.get("language") or "sql") == "sql":
            sql = entry.get("compiled_code") or plain_sql(raw, self._manifest, this)
        code = "" if sql else without_references(" ".join([raw, *self._macro_code(raw)]))
        return replace(reader, sql=sql, lacks_sql=not sql, code=code)

    def _test(self, entry: Entry) -> Iterator[Reader]:
        """A test goes with its own model. A singular one is as much each model's as any other's."""
        parents = [self._manifest.nodes[each] for each in entry["depends_on"]["nodes"] if each in self._manifest.nodes]
        tested = self._manifest.nodes.get(entry.get("attached_node") or "")
        reader = Reader(kind="test", name=_called(entry), tables=self.tables(entry), column=entry.get("column_name"))
        metadata = entry.get("test_metadata") or {}
        if metadata:
            reader = replace(reader, names=self._test_names(entry, tested, reader.tables))
        if metadata.get("name") not in _PLAIN_TESTS or metadata.get("namespace"):
            reader = self._with_sql(reader, entry)
        if metadata and reader.lacks_sql and len(reader.tables) == 1:
            hints = dict.fromkeys(reader.tables, " ".join(self._macro_code(entry["raw_code"])))
            reader = replace(reader, lacks_sql=False, code="", hints=hints)
        owners = [owner for node in ([tested] if tested else parents) for owner in self._owners(node)]
        return (replace(reader, owner=owner) for owner in dict.fromkeys(owners or [None]))

    def _test_names(self, entry: Entry, tested: Node | None, tables: Sequence[Node]) -> dict[Node, str]:
        given = entry["test_metadata"].get("kwargs") or {}
        arguments = {**given, **(given.get("arguments") or {})}
        shared = [
            value
            for key, value in arguments.items()
            if key not in ("model", "values", "column_name", "field", "arguments")
        ]
        text = without_references(_text([shared, (entry.get("config") or {}).get("where")]))
        column, target = _text(arguments.get("column_name")), _text(arguments.get("field"))
        # The test's own column holds nothing, but an expression in its place needs all that it names.
        expression = "" if re.fullmatch(r'\w+|"[^"]+"|`[^`]+`', column) else column
        own = f"{text} {expression} {target if len(tables) == 1 else ''}"
        others = f"{text} {target} {column if tested is None or tested.ephemeral else ''}"
        return {table: own if table is tested else others for table in tables}

    def _unit_test(self, entry: Entry) -> Iterator[Reader]:
        for tested in self.tables(entry):
            names = {tested: _fixture(entry.get("expect") or {})}
            for given in entry.get("given") or ():
                for table in referred_to(given["input"], self._manifest) or [tested]:
                    names[table] = f"{names.get(table, '')} {_fixture(given)}"
            yield Reader(kind="other", name=_called(entry), owner=tested, tables=list(names), names=names)

    def _exposure(self, entry: Entry) -> Iterator[Reader]:
        yield Reader(kind="exposure", name=f"exposure {entry.get('label') or entry['name']}", tables=self.tables(entry))

    def _other(self, entry: Entry) -> Iterator[Reader]:
        """Read semantic models, metrics, saved queries, analyses, functions and the project's hooks."""
        reader = Reader(kind="other", name=_called(entry), tables=self.tables(entry))
        if "raw_code" not in entry:
            yield replace(reader, names=dict.fromkeys(reader.tables, _semantic_names(entry)))
        elif entry["resource_type"] == "analysis":
            yield self._with_sql(reader, entry)
        else:
            code = " ".join([entry.get("compiled_code") or "", entry["raw_code"], *self._macro_code(entry["raw_code"])])
            yield replace(reader, tables=[*reader.tables, *self._referred_to(code)], code=without_references(code))
            if entry["resource_type"] == "operation":
                yield replace(reader, tables=self._filled_by_packages(entry), lacks_sql=True)

    def _filled_by_packages(self, hook: Entry) -> list[Node]:
        """Packages such as Elementary look up their own empty models by computed names, and write to them."""
        macros = (hook.get("depends_on") or {}).get("macros") or ()
        packages = {hook["package_name"], *(macro.split(".")[1] for macro in macros)} - {self._manifest.project}
        models = (node for node in self._manifest.of_kind("model") if node.package in packages)
        return [node for node in models if not self._manifest.parents(node)]

    def _freshness_checks(self) -> Iterator[Reader]:
        for source in self._manifest.of_kind("source"):
            entry = self._manifest.content["sources"][source.unique_id]
            column = _text(entry, "loaded_at_field", "loaded_at_query")
            # Without a column, dbt asks the warehouse when the table last changed.
            if column or _text(entry.get("freshness"), "period"):
                names = {source: f"{column} {_text(entry.get('freshness'), 'filter')}"}
                yield Reader(kind="other", name=f"the freshness check of {source.label}", tables=[source], names=names)

    def _macros_run_by_hand(self) -> Iterator[Reader]:
        """``dbt run-operation`` can run any macro, and the manifest has no edge for a ``ref`` in it."""
        codes = (f"{entry.get('raw_code')} {_hooks(entry)}" for entry in self.entries.values())
        called = {macro for code in codes for macro in self._called_macros(code)}
        for name, code in self._macros.items():
            if name not in called and (tables := self._referred_to(code)):
                yield Reader(kind="other", name=f"macro {name}", tables=tables, code=without_references(code))

    def _macro_code(self, code: str) -> list[str]:
        return [self._macros[name] for name in self._called_macros(code)]

    def _called_macros(self, code: str) -> list[str]:
        """Find them by name and at any depth, since ``depends_on`` lists only the macros that ran while dbt parsed."""
        found: list[str] = []
        waiting = [code]
        while waiting:
            new = sorted((self._macros.keys() & read_template(waiting.pop()).callables).difference(found))
            found += new
            waiting += [self._macros[name] for name in new]
        return found


def _hooks(entry: Entry) -> str:
    config = entry.get("config") or {}
    hooks = [config.get(key) or [] for key in ("pre-hook", "post-hook", "pre_hook", "post_hook")]
    return " ; ".join(hook if isinstance(hook, str) else hook["sql"] for each in hooks for hook in each)


def _has_contract(entry: Entry) -> bool:
    return bool((entry.get("contract") or entry["config"].get("contract") or {}).get("enforced"))


def _called(entry: Entry) -> str:
    kind: str = entry["resource_type"]
    kind = {"model": "ephemeral model", "operation": "hook"}.get(kind, kind)
    return f"{kind.replace('_', ' ')} {entry['name']}"


def _semantic_names(entry: Entry) -> str:
    """An entity, dimension or measure without an expression reads the column of its own name."""
    parts = [part for key in ("entities", "dimensions", "measures") for part in entry.get(key) or ()]
    own = [part.get("expr") or part["name"] for part in parts]
    return _text(
        [
            own,
            _text([entry.get(key) for key in ("type_params", "filter", "query_params")], "expr", "where_sql_template"),
        ]
    )


def _fixture(fixture: Entry) -> str:
    rows = fixture.get("rows") or ()
    return rows if isinstance(rows, str) else " ".join(name for row in rows for name in row)


def _text(value: Any, *keys: str) -> str:
    """Return the strings in a piece of the manifest; with ``keys``, only those under one of them."""
    if isinstance(value, Mapping):
        parts = [_text(item) if key in keys else _text(item, *keys) for key, item in value.items()]
    elif isinstance(value, list):
        parts = [_text(item, *keys) for item in value]
    else:
        parts = [value] if isinstance(value, str) and not keys else []
    return " ".join(filter(None, parts))
