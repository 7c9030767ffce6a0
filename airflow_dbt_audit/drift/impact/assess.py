"""The blast radius of drift: which models, exposures and people a change reaches."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.sql_analysis.column_graph import STATUSES, Changed, Tracer, Use, lowered
from airflow_dbt_audit.warehouse.dialect.base import Dialect

__all__ = ["Changed", "Impact", "ModelImpact", "assess_impact", "headline"]

Entry = Mapping[str, Any]
_NOT_SQL = re.compile(r"\{\{.*?\}\}|\{#.*?#\}|/\*.*?\*/|--[^\n]*|'[^']*'", re.DOTALL)
_FATES = {"breaks": "will break", "may_break": "may break", "protected": "protected"}


@dataclass(frozen=True)
class ModelImpact:
    """One model that uses what changed."""

    model: str
    unique_id: str
    #: None for an ephemeral model.
    relation: str | None
    status: str
    evidence: str
    #: What a safe select gives the model in place of the column.
    default: str | None = None


@dataclass(frozen=True)
class Impact:
    """All that one change reaches."""

    #: The worst hit first.
    models: tuple[ModelImpact, ...]
    #: The further models that are built from those.
    descendants: tuple[str, ...]
    exposures: tuple[str, ...]
    #: Whether a column's change had to be judged by table for some model, for want of SQL that we can read.
    by_table: bool
    #: None unless a usage result tells.
    people: int | None
    queries: int | None
    #: dbt's tests that name what a source lost. ``dbt build`` skips all below the source, protected or not.
    failing_tests: tuple[str, ...]


def assess_impact(
    changes: Sequence[Changed],
    manifest: Manifest,
    dialect: Dialect,
    usage: Any = None,
    defaults: Mapping[tuple[Relation, str], Mapping[Node, str]] | None = None,
) -> list[Impact | None]:
    """The impact of each change; None where the project does not know the table, which is not to say that it is unread.

    ``usage`` is a result of ``check_usage``, its dictionary, or a list of these. ``defaults`` tells what each model
    gets in place of a table's column.
    """
    tracer = Tracer(manifest, dialect)
    readers: dict[Node, list[Entry]] = defaultdict(list)
    for entry in _usage_models(usage):
        for node in tracer.nodes_at(Relation(entry["database"], entry["schema"], entry["name"])):
            readers[node].append(entry)
    traced = tracer.trace([changed for changed in changes if changed.change != "default_served"])

    def impact(changed: Changed) -> Impact | None:
        values: dict[Node, str] = {}
        for name in filter(None, (*changed.former_names, changed.column)):
            values |= (defaults or {}).get((changed.relation, name), {})
        uses = traced[changed] if changed in traced else dict.fromkeys(values, Use("affected", "column"))
        origins = tracer.nodes_at(changed.relation)
        return _impact(changed, uses, values, origins, manifest, readers) if origins or uses else None

    return list(map(impact, changes))


def _usage_models(usage: Any) -> list[Entry]:
    """The ``models`` of the usage results that a ``usage`` argument holds."""
    if usage is None:
        return []
    models = []
    for each in usage if isinstance(usage, Sequence) and not isinstance(usage, str) else [usage]:
        result = each.to_dict() if hasattr(each, "to_dict") else each
        if not isinstance(result, Mapping) or result.get("kind") != "usage" or "models" not in result:
            raise InputError(
                "usage must be a result of check_usage, or its dictionary. In a DAG, give the usage task's .output."
            )
        models += result["models"]
    return models


def _impact(
    changed: Changed,
    uses: Mapping[Node, Use],
    values: Mapping[Node, str],
    origins: Sequence[Node],
    manifest: Manifest,
    readers: Mapping[Node, Sequence[Entry]],
) -> Impact:
    ranked = sorted(uses, key=lambda node: (STATUSES.index(uses[node].status), node.label))
    below = [node for node in manifest.descendants(*uses) if node not in uses]
    # A dashboard may read the changed table itself.
    beside = [child for origin in origins for child in manifest.children(origin)]
    exposures = {node.details.get("label", node.name) for node in (*below, *beside) if node.kind == "exposure"}
    return Impact(
        tuple(ModelImpact(node.label, node.unique_id, node.relation, *uses[node], values.get(node)) for node in ranked),
        tuple(sorted(node.label for node in below if node.kind != "exposure")),
        tuple(sorted(exposures)),
        changed.column is not None and any(use.evidence == "table" for use in uses.values()),
        *_audience(readers[node][0] for node in (*uses, *below) if node in readers),
        _failing_tests(changed, origins, manifest),
    )


def _failing_tests(changed: Changed, origins: Sequence[Node], manifest: Manifest) -> tuple[str, ...]:
    sources = [node for node in origins if node.kind == "source" and changed.is_loss]
    return tuple(
        name
        for source in sources
        for name, columns in sorted({**_other_tests(source, manifest), **source.tests}.items())
        if changed.column is None or changed.column.lower() in lowered(columns)
    )


def _other_tests(source: Node, manifest: Manifest) -> dict[str, list[str]]:
    """What may be a source's columns in singular tests, and in other nodes' tests that point to it."""
    tests = {}
    for entry in manifest.content["nodes"].values():
        if entry["resource_type"] == "test" and source.unique_id in (entry.get("depends_on") or {}).get("nodes", ()):
            generic = entry.get("test_metadata")
            text = str(generic["kwargs"].get("field")) if generic else _NOT_SQL.sub(" ", entry.get("raw_code") or "")
            tests[entry["name"]] = re.findall(r"\w+", text)
    return tests


def _audience(models: Iterable[Entry]) -> tuple[int | None, int | None]:
    """How many people read the models, and how often."""
    if not (entries := list(models)):
        return None, None
    queries = sum(entry["user_queries"] for entry in entries)
    # A result that was cut to fit an XCom names only some of each model's users.
    named = len({user for entry in entries for user in entry["users"]})
    people = max(named, *(entry["user_count"] for entry in entries))
    return people if people or not queries else None, queries


def headline(what: str, impact: Impact) -> str:
    """The sentence that an alert leads with. ``what`` tells the change, without a full stop."""
    if not (tests := impact.failing_tests):
        return _reach(what, impact)
    failing = f"{plural(len(tests), 'dbt test')} will fail ({listing(tests, 2)})"
    return f"{_reach(what, impact)} {failing}, and dbt build will skip every model below the source."


def _reach(what: str, impact: Impact) -> str:
    exposures = f"{plural(len(impact.exposures), 'exposure')} ({listing(impact.exposures, 2)})"
    if not impact.models:
        return f"{what}; no model uses it{f', but its table feeds {exposures}' if impact.exposures else ''}."
    counts = Counter(model.status for model in impact.models)
    fates = ", ".join(f"{counts[status]:,} {words}" for status, words in _FATES.items() if counts[status])
    notes = "; ".join(filter(None, [fates, "judged by table" if impact.by_table else ""]))
    reached = [plural(len(impact.models), "model") + (f" ({notes})" if notes else "")]
    if impact.descendants:
        reached.append(f"{len(impact.descendants):,} more downstream")
    if impact.exposures:
        reached.append(exposures)
    *first, last = reached
    feeds = f"{', '.join(first)} and {last}" if first else last
    return f"{what}; it feeds {feeds}{_readership(impact)}."


def _readership(impact: Impact) -> str:
    them = "it" if len(impact.models) + len(impact.descendants) == 1 else "them"
    if impact.people:
        return f"; {plural(impact.people, 'person', 'people')} queried {them}"
    if impact.queries:
        return f"; {plural(impact.queries, 'query', 'queries')} read {them}"
    return ""
