"""Tell which tables an earlier result has shown to be equal under the options that are asked for now."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow_dbt_audit.arguments.schema_compare import TABLE_OPTIONS
from airflow_dbt_audit.core.digests import digest
from airflow_dbt_audit.core.paths import as_path, opening, path_label
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, Node
from airflow_dbt_audit.dbt.settings import settings_of
from airflow_dbt_audit.dbt.settings_masks import masks_of
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult, SchemaSide, TableComparison
from airflow_dbt_audit.schema_compare.schemas import TablePair

#: These options may decide whether a table is equal. The others only say how it is read or shown.
DECIDING_OPTIONS = TABLE_OPTIONS - {
    *("method", "max_transfer_rows", "explain", "sample_limit", "emojis", "a_relation_name", "b_relation_name"),
    *("details_table", "details", "include_columns", "comparison_id", "mask_columns", "optional_columns"),
}


class OptionDigests:
    """This sums up all that decides a table's comparison: its own options, its task's, and the project's settings.

    :param of_tasks: A task group gives these to each comparison. It is None if they are not known before those run.
    """

    def __init__(self, manifests: Sequence[Manifest | None], of_tasks: Mapping[str, Any] | None) -> None:
        self._of_tasks = of_tasks
        self._manifests = manifests
        self._nodes: dict[tuple[int, str, str], list[tuple[Manifest, Node]]] = defaultdict(list)
        for side, manifest in enumerate(manifests):
            if manifest:
                for node in manifest.nodes.values():
                    self._nodes[side, str(node.schema).lower(), str(node.table).lower()].append((manifest, node))

    def of(self, pair: TablePair, own: Mapping[str, Any]) -> str | None:
        """Return the digest for a table with these options of its own, or None if there can be none."""
        if self._of_tasks is None or not (pair.a and pair.b):
            return None
        relations, given = [pair.a.relation, pair.b.relation], {**self._of_tasks, **own}
        try:
            options = [_deciding(given), *filter(None, self._settings(relations))]
            has_condition = any(each.get("where") or each.get("expect") for each in options)
            # A condition may quote a masked value, which could be guessed from its digest.
            if has_condition and (given.get("mask_columns") or any(map(masks_of, filter(None, self._manifests)))):
                return None
        except InputError:  # The table's own comparison reports a mistake in its settings.
            return None
        return digest([relations, options])

    def _settings(self, relations: Sequence[Relation]) -> Iterator[dict[str, Any]]:
        for side, relation in enumerate(relations):
            for manifest, node in self._nodes.get((side, relation.schema.lower(), relation.name.lower()), ()):
                yield _deciding(settings_of(manifest, node).compare)


def _deciding(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in DECIDING_OPTIONS}


def equal_before(given: Any, a: SchemaSide, b: SchemaSide) -> dict[str, TableComparison]:
    """Return the tables that ``previous_result`` showed to be equal. Equal row counts are not enough."""
    if given is None:
        return {}
    if not isinstance(given, SchemaCompareResult):
        given = SchemaCompareResult.from_dict(given if isinstance(given, Mapping) else _read_json(given))
    if (given.a, given.b) != (a, b):
        sides = " and ".join(f"{side.schema} on {side.conn_id}" for side in (given.a, given.b))
        raise InputError(f"previous_result is of {sides}, and so says nothing of these two schemas.")
    return {table.table: table for table in given.tables if table.status == "passed" and table.equal}


def _read_json(path: Any) -> Any:
    with opening("previous_result", path):
        try:
            return json.loads(as_path("previous_result", path).read_bytes())
        except (FileNotFoundError, IsADirectoryError, json.JSONDecodeError, UnicodeDecodeError):
            raise InputError(
                f"previous_result {path_label(path)} is no JSON file. Write one with a report_path that ends in .json."
            ) from None
