"""Put a price on what retiring a model saves, by the user's own rates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.results.usage import Retirement, RetirementCandidate
from airflow_dbt_audit.usage.costs.from_log import BuildCost, total

_MONTH = timedelta(days=30)
#: Each rate is for this much of a candidate's figure.
_UNITS = {
    "build_hour": ("build_seconds", 3600),
    "credit": ("credits", 1),
    "tib_billed": ("bytes_billed", 2**40),
    "gib_month": ("size_bytes", 2**30),
}


def with_cost(candidate: RetirementCandidate, cost: BuildCost, window: UsageArguments) -> RetirementCandidate:
    measured = replace(
        candidate,
        builds=cost.builds,
        build_seconds=_rounded(cost.seconds, 3),
        build_seconds_from=cost.source,
        bytes_billed=_whole(cost.bytes_billed),
        credits=_rounded(cost.credits),
    )
    return replace(measured, cost=_rounded(total(_price(measured, name, window) for name in window.rates or ())))


def saving(candidate: RetirementCandidate) -> tuple[float, ...]:
    """Rank by money, or else by what comes nearest to it."""
    figures = candidate.cost, candidate.credits, candidate.bytes_billed, candidate.build_seconds, candidate.size_bytes
    return tuple(figure or 0 for figure in figures)


def with_totals(plan: Retirement) -> Retirement:
    def of(name: str) -> float | None:
        return _rounded(total(getattr(candidate, name) for candidate in plan.candidates))

    return replace(
        plan,
        size_bytes=_whole(of("size_bytes")),
        build_seconds=of("build_seconds"),
        bytes_billed=_whole(of("bytes_billed")),
        credits=of("credits"),
        cost=of("cost"),
    )


def unused_rates(candidates: Sequence[RetirementCandidate], window: UsageArguments) -> Iterator[str]:
    """Warn of each rate that has nothing to apply to, since the cost would otherwise seem whole."""
    for name in window.rates or ():
        if candidates and all(_price(candidate, name, window) is None for candidate in candidates):
            yield f"The rate {name} is not in the cost, since nothing tells the candidates' {_UNITS[name][0]}."


def _price(candidate: RetirementCandidate, rate: str, window: UsageArguments) -> float | None:
    name, unit = _UNITS[rate]
    figure: float | None = getattr(candidate, name)
    share = window.length / _MONTH if rate == "gib_month" else 1
    return None if figure is None else figure / unit * share * (window.rates or {})[rate]


def _rounded(figure: float | None, digits: int = 9) -> float | None:
    return None if figure is None else round(figure, digits)


def _whole(figure: float | None) -> int | None:
    return None if figure is None else round(figure)
