"""Turn the sample into the questions that the warehouse is asked about each difference."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from airflow_dbt_audit.compare.explain.candidates import CandidateFinder
from airflow_dbt_audit.compare.explain.conditions import Candidate
from airflow_dbt_audit.compare.explain.differences import Difference
from airflow_dbt_audit.compare.explain.patterns.base import DifferingColumn, Pattern
from airflow_dbt_audit.compare.explain.patterns.choose import choose_patterns
from airflow_dbt_audit.compare.explain.sample import Sample
from airflow_dbt_audit.compare.methods.aligned import A, AlignedSides, B

#: One statement counts about so many candidates. The differences with the fewest rows go without.
_MOST_CANDIDATES = 200
#: The differences share so many of the best conditions, but each gets between the fewest and the most.
_BEST, _FEWEST_BEST, _MOST_BEST = 24, 1, 4


class Question(NamedTuple):
    """It asks how many rows have a pattern, or have none that is beyond doubt, and which conditions they meet."""

    pattern: Pattern | None
    candidates: Sequence[Candidate]


def ask(sides: AlignedSides, sample: Sample) -> dict[Difference, list[Question]]:
    """Return each difference's questions: one for each pattern in their order, and last one for the rest."""
    finders = [CandidateFinder(sides, sample, side) for side in (A, B)]
    questions, room = {}, _MOST_CANDIDATES
    most = min(max(_BEST // len(sample.rows_of), _FEWEST_BEST), _MOST_BEST)
    for difference, rows in sample.rows_of.items():
        patterns = [] if difference.index is None else choose_patterns(DifferingColumn(sides, sample, difference))
        finder = finders[difference.side] if room > 0 else None
        questions[difference] = _questions(difference, rows, patterns, finder, most)
        room -= sum(len(question.candidates) for question in questions[difference])
    return questions


def _questions(
    difference: Difference, rows: Sequence[int], patterns: Sequence[Pattern], finder: CandidateFinder | None, most: int
) -> list[Question]:
    def question(pattern: Pattern | None, own: Collection[int]) -> Question:
        share = difference.rows * len(own) / max(len(rows), 1) / difference.among
        return Question(
            pattern, finder.find(sorted(own), share, difference.index, most) if finder and share < 1 else []
        )

    asked = [question(pattern, pattern.rows) for pattern in patterns]
    kept = [each for each in asked if each.pattern and (each.candidates or not each.pattern.is_doubtful)]
    return [*kept, question(None, set(rows).difference(*(each.rows for each in patterns if not each.is_doubtful)))]
