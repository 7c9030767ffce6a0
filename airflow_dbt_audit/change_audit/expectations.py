"""Plan for the differences that a change is meant to make."""

from collections.abc import Iterator, Mapping
from typing import Any

from airflow_dbt_audit.change_audit.affected_nodes import Inclusion
from airflow_dbt_audit.change_audit.causes.trace import ExpectedReach
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.core.arguments import names
from airflow_dbt_audit.core.wording import listing

Options = Mapping[str, Any]


class Expectations:
    """These are the ``expect`` of each model, and what they mean for the models downstream.

    :param options: These are each model's arguments for ``compare``, laid over those of its ``meta.audit``.
    """

    def __init__(self, diff: ManifestDiff, affected: Mapping[str, Inclusion], options: Mapping[str, Options]) -> None:
        self._diff, self._options = diff, options
        self._own = {key: each["expect"] for key, each in options.items() if each.get("expect")}
        self._reach = ExpectedReach(diff, affected, {key: _columns(each) for key, each in self._own.items()})

    def planned(self, unique_id: str, *, is_compared: bool) -> dict[str, Any]:
        """Return what the summary needs to know of a model."""
        own, may_inherit = self._own.get(unique_id, {}), unique_id in self._reach.downstream
        needs_proof = is_compared and may_inherit and not own.get("where") and self._pairs_no_rows(unique_id)
        inherited = self._reach.inherited_columns(unique_id) if needs_proof else []
        named = {name.lower() for name in _columns(own)}
        return {
            "may_inherit": may_inherit,
            "expected_columns": [] if own.get("where") else _columns(own),
            "inherited_columns": [name for name in inherited if name.lower() not in named],
        }

    def arguments(self, unique_id: str, inherited: list[str]) -> dict[str, Any]:
        """Return the arguments that make a comparison without a key show whether only inherited columns differ."""
        if not inherited:
            return {}
        optional = names("optional_columns", self._options[unique_id].get("optional_columns"))
        columns = [*_columns(self._own.get(unique_id, {})), *inherited]
        return {"expect": {"columns": columns}, "optional_columns": [*optional, *columns]}

    def _pairs_no_rows(self, unique_id: str) -> bool:
        options = self._options[unique_id]
        has_key = options.get("primary_key") or any(side.nodes[unique_id].key for side in (self._diff.a, self._diff.b))
        return not has_key and options.get("depth", "rows") == "rows"

    def warnings(self, in_production: Mapping[str, Any]) -> Iterator[str]:
        """Warn of an ``expect`` that was merged with an earlier change. ``in_production`` has A's, by unique id."""
        if old := [self._diff.new[key].label for key, each in self._own.items() if in_production.get(key) == each]:
            yield (
                f"Production has the same expect for {listing(old)}, so it may be left from an earlier change. "
                "Remove it from meta.audit, or it lets every later change pass there."
            )


def _columns(expect: Options) -> list[str]:
    return list(names("expect['columns']", expect.get("columns")))
