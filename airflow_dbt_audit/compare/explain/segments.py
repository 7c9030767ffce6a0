"""Choose, by the warehouse's counts, the condition that sets rows apart best, unless chance could have given it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from airflow_dbt_audit.compare.explain.conditions import Candidate

#: A segment holds at least this share of its rows.
LEAST_COVERAGE = 0.75
#: It holds at most this share of the other keys, as a multiple of the share of its own rows.
_MOST_OF_THE_OTHERS = 0.6
#: Random rows get a segment about once in this many times.
_ODDS = 100_000
# These are added to the logarithm of the odds against chance, so that the simplest condition wins a near tie.
_FOR_A_SECOND_COLUMN, _FOR_A_CONSTANT, _FOR_BEING_EXACT = -8, -2, 3


class Counted(NamedTuple):
    """The warehouse found this of a candidate, whose ranges now end at rows that they should set apart."""

    candidate: Candidate
    #: So many of those rows meet it, and so many of all the side's keys.
    rows: int
    keys: int
    #: Where the rows are modified, so many of those keys could not be, since they are removed or repeat.
    set_aside: int = 0
    #: So many have a conflict in the same column that is accounted for otherwise.
    explained_otherwise: int = 0

    def is_nearly_exact(self, rows: int) -> bool:
        """Tell whether the condition and the rows that it should set apart differ in few keys."""
        return (rows - self.rows) + (self.keys - self.set_aside - self.rows) <= 0.1 * rows


class Population(NamedTuple):
    """So many ``rows`` lie ``among`` so many keys, of which some have a conflict that is accounted for otherwise."""

    rows: int
    among: int
    explained_otherwise: int
    #: The candidates were taken from this many columns.
    columns: int


def best_segment(counted: Sequence[Counted], population: Population) -> Counted | None:
    """Return the best of the candidates, the first of them in a tie."""

    def merit(each: Counted) -> float:
        simplicity = _FOR_A_SECOND_COLUMN * (len(each.candidate) - 1) + _FOR_A_CONSTANT * _constants(each)
        is_exact = each.rows == population.rows == each.keys - each.set_aside
        return _evidence(each, population) + simplicity + _FOR_BEING_EXACT * is_exact

    best = max((each for each in counted if each.rows >= LEAST_COVERAGE * population.rows), key=merit, default=None)
    if best is None or _evidence(best, population) < math.log(_ODDS):
        return None
    keys, among = _rivals(best, population)
    share_of_others = (keys - best.rows) / (among - population.rows)
    # Where nearly all rows differ, a condition must miss fewer of them than saying "all rows" would add.
    beats_all_rows = population.rows - best.rows < among - keys - (population.rows - best.rows)
    return best if beats_all_rows and share_of_others <= _MOST_OF_THE_OTHERS * best.rows / population.rows else None


def _rivals(counted: Counted, population: Population) -> tuple[int, int]:
    """Count the keys that could have been among the rows: those that meet the condition, and all.

    Random differences are all that is left beside a large pattern, and would get the opposite of its condition.
    """
    keys = counted.keys - counted.set_aside
    if counted.is_nearly_exact(population.rows):
        return keys, population.among
    return keys - counted.explained_otherwise, population.among - population.explained_otherwise


def _evidence(counted: Counted, population: Population) -> float:
    """Return the logarithm of the odds against so many random rows meeting one of the conditions that were tried.

    The chance is hypergeometric. Each constant was made to fit one row, which is therefore left out.
    """
    (keys, among), fitted = _rivals(counted, population), _constants(counted)
    inside, outside = counted.rows - fitted, population.rows - counted.rows
    if inside <= 0 or outside > among - keys or counted.rows * among <= population.rows * keys:
        return 0
    ways = _log_choose(keys - fitted, inside) + _log_choose(among - keys, outside)
    tried = len(counted.candidate) * math.log(population.columns)
    return _log_choose(among - fitted, inside + outside) - ways - tried


def _constants(counted: Counted) -> int:
    return sum(len(condition.constants) for condition in counted.candidate)


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
