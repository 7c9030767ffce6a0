"""Carry differences through the project, parents first."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from airflow_dbt_audit.change_audit.affected_nodes import Inclusion
from airflow_dbt_audit.change_audit.causes.differences import ModelDifferences, Start, StartKind, Starts, as_expected
from airflow_dbt_audit.change_audit.causes.lineage import Lineage
from airflow_dbt_audit.change_audit.causes.observed import expecting, is_wholly_equal, observe
from airflow_dbt_audit.change_audit.manifest_diff import ManifestDiff
from airflow_dbt_audit.results.compare import CompareResult


class ModelEvidence(NamedTuple):
    """This is what the plan and the comparison tell of one model."""

    outcome: CompareResult | None = None
    #: The model's own ``expect`` lets these differ in every row.
    expected_columns: Collection[str] = ()
    #: The plan added these to the comparison's ``expect``.
    inherited_columns: Collection[str] = ()


class _ProjectWalk:
    """A walk works out the differences of a node after those of the nodes that it reads."""

    def __init__(self, diff: ManifestDiff, affected: Mapping[str, Inclusion]) -> None:
        self._diff, self._affected = diff, affected
        self._lineage = Lineage(diff, affected)
        self._done: dict[str, ModelDifferences] = {}

    def differences(self, unique_id: str) -> ModelDifferences:
        """Return what the node's readers may inherit."""
        path = [] if unique_id in self._done else [unique_id]
        while path:
            parents = self._parents(path[-1])
            if waiting := next((key for key in parents if key not in self._done and key not in path), None):
                path.append(waiting)
            else:
                key = path.pop()
                self._done[key] = self._settle(key)
        return self._done[unique_id]

    def _settle(self, unique_id: str) -> ModelDifferences:
        raise NotImplementedError

    def _parents(self, unique_id: str) -> list[str]:
        """A source that is declared over a model's table stands for that model."""
        found = set()
        for key in self._affected[unique_id].parents & self._diff.new.keys():
            behind = self._affected[key].parents if self._diff.new[key].kind == "source" else ()
            found.update(self._diff.new.keys() & (behind or [key]))
        return sorted(found - {unique_id})

    def _possible(self, unique_id: str) -> ModelDifferences:
        # Tables that are named without ref() can form a circle.
        circular = ModelDifferences(rows=frozenset([Start(StartKind.UNTRACED, unique_id)]))
        parents = {key: self._done.get(key, circular) for key in self._parents(unique_id)}
        return self._lineage.possible(unique_id, parents)


class Trace(_ProjectWalk):
    """A trace gives the starts of the differences that comparisons found."""

    def __init__(
        self, diff: ManifestDiff, affected: Mapping[str, Inclusion], evidence: Mapping[str, ModelEvidence]
    ) -> None:
        super().__init__(diff, affected)
        self._evidence = evidence
        self._found: dict[str, Mapping[str, Starts]] = {}

    def found(self, unique_id: str) -> Mapping[str, Starts]:
        """Return the starts of a compared model's differences, by column and under ``ROWS``."""
        self.differences(unique_id)
        return self._found[unique_id]

    def _parents(self, unique_id: str) -> list[str]:
        return [] if self._is_equal(unique_id) else super()._parents(unique_id)

    def _is_equal(self, unique_id: str) -> bool:
        outcome = self._evidence.get(unique_id, ModelEvidence()).outcome
        return outcome is not None and is_wholly_equal(outcome)

    def _settle(self, unique_id: str) -> ModelDifferences:
        outcome, expected, inherited = self._evidence.get(unique_id, ModelEvidence())
        possible = ModelDifferences() if self._is_equal(unique_id) else self._possible(unique_id)
        if outcome is None:
            return expecting(possible, unique_id, expected)
        observed = observe(unique_id, outcome, possible, expected_columns=expected, inherited_columns=inherited)
        self._found[unique_id] = observed.found
        return observed.passed_on


class ExpectedReach(_ProjectWalk):
    """Before anything is compared, this finds the columns that may inherit an expected difference.

    :param expected: Each model with an ``expect`` has its columns here. With none, any column may differ.
    """

    def __init__(
        self, diff: ManifestDiff, affected: Mapping[str, Inclusion], expected: Mapping[str, Collection[str]]
    ) -> None:
        super().__init__(diff, affected)
        self._expected = expected
        self._inherited: dict[str, list[str]] = {}
        #: These nodes are downstream of an ``expect``.
        self.downstream: set[str] = set()
        while more := {
            key
            for key in affected.keys() - self.downstream
            if any(parent in expected or parent in self.downstream for parent in affected[key].parents)
        }:
            self.downstream |= more

    def inherited_columns(self, unique_id: str) -> list[str]:
        self.differences(unique_id)
        return self._inherited[unique_id]

    def _parents(self, unique_id: str) -> list[str]:
        return [key for key in super()._parents(unique_id) if key in self._expected or key in self.downstream]

    def _settle(self, unique_id: str) -> ModelDifferences:
        possible, start = self._possible(unique_id), as_expected([Start(StartKind.CODE, unique_id)])
        reached = [name for name, starts in possible.columns.items() if _any_expected(starts | possible.rows)]
        self._inherited[unique_id] = reached
        named = self._expected.get(unique_id, ())
        if unique_id in self._expected and not named:
            named = [name for name, starts in possible.columns.items() if starts or possible.rows]
        return ModelDifferences(dict.fromkeys([*reached, *named], start))


def _any_expected(starts: Starts) -> bool:
    return any(start.is_expected for start in starts)
