"""A check that runs into an error fails with it, and the other checks go on."""

from collections.abc import Callable

from airflow_dbt_audit.results.doctor import Check, Status, failure

Finding = tuple[Status, str]


def run_check(name: str, find: Callable[..., Finding], *arguments: object) -> Check:
    """Run ``find`` on the arguments, and name what it found."""
    try:
        return Check(name, *find(*arguments))
    except Exception as error:
        return failure(name, error)
