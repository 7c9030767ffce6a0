"""Turn the sampled groups into the samples that a result shows."""

from collections.abc import Iterable, Sequence

from airflow_dbt_audit.compare.findings.groups import Group
from airflow_dbt_audit.compare.methods.display import as_result_value
from airflow_dbt_audit.compare.methods.paired_rows import REPEATS, Status
from airflow_dbt_audit.compare.planning.plan import Field, Plan
from airflow_dbt_audit.results.compare_findings import (
    ModifiedSample,
    RepeatedSample,
    RowSample,
    Sample,
    Value,
    ValueChange,
)

_STATUSES = {status.name.lower(): (status,) for status in Status if status not in REPEATS} | {"nonunique_pk": REPEATS}


def samples(plan: Plan, groups: Sequence[Group]) -> dict[str, tuple[Sample, ...]]:
    """Return the first keys of each status."""
    make, limit = _keyed if plan.key else _unkeyed, plan.arguments.sample_limit
    found = {}
    for name, statuses in _STATUSES.items():
        sampled = [group for status in statuses for group in groups if group.status is status and group.sample_number]
        found[name] = tuple(make(plan, group, number) for number, group in enumerate(sampled[:limit], 1))
    return found


def later_conflicts(plan: Plan, groups: Sequence[Group]) -> tuple[ModifiedSample, ...]:
    """Return the keys after the first ones that were sampled as some column's first conflict."""
    later = (group for group in groups if group.sample_number > plan.arguments.sample_limit)
    return tuple(each for group in later if isinstance(each := _keyed(plan, group, 0), ModifiedSample))


def _keyed(plan: Plan, group: Group, number: int) -> Sample:
    in_b = group.a_rows == 0
    key = shown_values(zip((plan.fields[index] for index in plan.key_indexes), group.key, strict=True), in_b)
    if group.status in REPEATS:
        conflicting = group.status is Status.REPEATED_CONFLICT
        return RepeatedSample(number=number, key=key, a_rows=group.a_rows, b_rows=group.b_rows, conflicting=conflicting)
    if group.status is Status.MODIFIED:
        changes = {
            field.name: ValueChange(as_result_value(a, field.a.type), as_result_value(b, field.b.type))
            for field, a, b, counts in zip(plan.fields, group.a_texts, group.b_texts, group.counts, strict=True)
            if field.is_column and counts.differing
        }
        return ModifiedSample(number=number, key=key, changes=changes)
    texts = zip(plan.fields, group.b_texts if in_b else group.a_texts, strict=True)
    return RowSample(number=number, key=key, values=shown_values(((f, text) for f, text in texts if f.is_column), in_b))


def _unkeyed(plan: Plan, group: Group, number: int) -> Sample:
    values = shown_values(zip(plan.fields, group.key, strict=True), in_b=group.status is Status.ADDED)
    return RowSample(number=number, key=None, values=values, count=abs(group.a_rows - group.b_rows) or group.a_rows)


def shown_values(texts: Iterable[tuple[Field, str | None]], in_b: bool) -> dict[str, Value]:
    return {field.name: as_result_value(text, (field.b if in_b else field.a).type) for field, text in texts}
