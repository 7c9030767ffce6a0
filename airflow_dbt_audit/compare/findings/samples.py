"""Turn the sampled groups into what a result shows."""

from collections.abc import Sequence

from airflow_dbt_audit.compare.findings.counts import REPEATS
from airflow_dbt_audit.compare.findings.display import shown
from airflow_dbt_audit.compare.findings.summary_query import Group
from airflow_dbt_audit.compare.methods.pairing import Status
from airflow_dbt_audit.compare.planning.plan import Field, Plan
from airflow_dbt_audit.results.compare import Change, ModifiedSample, RepeatedSample, RowSample, Sample, Value

#: Repeated keys whose rows differ come before those whose rows agree.
_STATUSES = {
    "identical": (Status.IDENTICAL,),
    "modified": (Status.MODIFIED,),
    "added": (Status.ADDED,),
    "removed": (Status.REMOVED,),
    "nonunique_pk": REPEATS,
}


def samples(plan: Plan, groups: Sequence[Group], limit: int) -> dict[str, tuple[Sample, ...]]:
    """The first keys of each status."""
    make = _keyed if plan.key else _unkeyed
    found = {}
    for name, statuses in _STATUSES.items():
        sampled = [group for status in statuses for group in groups if group.status is status and group.sample_number]
        found[name] = tuple(make(plan, group, number) for number, group in enumerate(sampled[:limit], 1))
    return found


def _keyed(plan: Plan, group: Group, number: int) -> Sample:
    in_b = group.a_rows == 0
    key_fields = [plan.fields[place] for place in plan.key_places]
    key = {field.name: _value(field, text, in_b) for field, text in zip(key_fields, group.key, strict=True)}
    if group.status in REPEATS:
        conflicting = group.status is Status.REPEATED_CONFLICT
        return RepeatedSample(number=number, key=key, a_rows=group.a_rows, b_rows=group.b_rows, conflicting=conflicting)
    cells = [(field, group.texts[at], group.counters[at]) for at, field in enumerate(plan.fields) if field.is_column]
    if group.status is Status.MODIFIED:
        changes = {
            field.name: Change(_value(field, a, in_b=False), _value(field, b, in_b=True))
            for field, (a, b), counters in cells
            if counters.differing
        }
        return ModifiedSample(number=number, key=key, changes=changes)
    values = {field.name: _value(field, texts[in_b], in_b) for field, texts, _ in cells}
    return RowSample(number=number, key=key, values=values)


def _unkeyed(plan: Plan, group: Group, number: int) -> Sample:
    in_b = group.status is Status.ADDED
    values = {field.name: _value(field, text, in_b) for field, text in zip(plan.fields, group.key, strict=True)}
    return RowSample(number=number, key=None, values=values, count=abs(group.a_rows - group.b_rows) or group.a_rows)


def _value(field: Field, text: str | None, in_b: bool) -> Value:
    return shown(text, (field.b if in_b else field.a).type, is_masked=field.is_masked)
