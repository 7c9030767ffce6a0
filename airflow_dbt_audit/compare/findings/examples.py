"""Fetch what the first keys of each status cannot show: rare conflicts, the rows of repeated keys, and sums.

Each takes a further statement, which is sent only if there is such a thing to show.
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.findings.groups import shown_texts
from airflow_dbt_audit.compare.findings.samples import shown_values
from airflow_dbt_audit.compare.findings.sums import fetch_sums
from airflow_dbt_audit.compare.methods.aligned import own_column
from airflow_dbt_audit.compare.methods.display import as_result_value
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows, Status
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.errors import Cause, WarehouseError
from airflow_dbt_audit.results.compare_findings import ModifiedSample, RepeatedRow, ValueChange

log = logging.getLogger(__name__)

#: About so many keys of a column are sorted at most, since one machine has to do that.
_MOST_SORTED = 1_000_000
_ROWS_OF_A_KEY = 4
_FIRST_OF_EACH = """
SELECT {key} AS key_texts, {differs} AS differs, {texts} AS texts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY wanted ORDER BY {order}) AS place
  FROM (SELECT *, {wanted} AS wanted FROM {pairs} AS pairs WHERE status = {modified}) AS marked WHERE wanted IS NOT NULL
) AS ranked WHERE place = 1 ORDER BY {order}
"""
_REPEATED_ROWS = """
SELECT place, in_a, in_b, texts FROM (
  SELECT * FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY ABS(in_a - in_b) DESC, in_a DESC, texts) AS place
    FROM (
      SELECT *, {texts} AS texts FROM (
        SELECT *, SUM(in_a) OVER (PARTITION BY {keys}) AS a_rows, SUM(in_b) OVER (PARTITION BY {keys}) AS b_rows,
          SIGN(MAX(ABS(in_a - in_b)) OVER (PARTITION BY {keys})) AS conflicting
        FROM {rows} AS distinct_rows
      ) AS counted WHERE a_rows > 1 OR b_rows > 1
    ) AS repeated
  ) AS ranked WHERE place <= {of_a_key} ORDER BY conflicting DESC, {order}, place LIMIT {most}
) AS first_rows ORDER BY conflicting DESC, {order}, place
"""


def with_examples_and_sums(paired: PairedRows, found: Findings) -> Findings:
    """Complete the findings. The verdict rests on none of this, so a statement that fails costs only its own part."""
    if not (paired.sides.plan.arguments.sample_limit and found.columns):
        return found
    steps: dict[str, Callable[[PairedRows, Findings], Findings]] = {}
    if any(column.has_difference for column in found.columns):
        steps |= {"examples of rare conflicts": _with_rare_conflicts, "columns' sums": _with_sums}
    if found.repeated_keys and found.repeated_keys.keys:
        steps["rows of repeated keys"] = _with_repeated_rows
    for what, step in steps.items():
        try:
            with paired.sides.warehouse.savepoint():
                found = step(paired, found)
        except WarehouseError as error:
            if error.cause is Cause.CANCELLED:
                raise
            # The warehouse's message is left out, since it may quote a masked value.
            log.warning("The warehouse could not compute the %s, so the report lacks them.", what)
    return found


def _conflicts(paired: PairedRows, found: Findings) -> dict[int, int]:
    """Return the number of conflicts of each field that has any, by its index, with the rarest first."""
    indexes = {field.name: at for at, field in enumerate(paired.sides.plan.fields)}
    rarest_first = sorted(found.columns or (), key=lambda column: column.conflicting_values)
    return {indexes[each.column_name]: each.conflicting_values for each in rarest_first if each.has_difference}


def _with_sums(paired: PairedRows, found: Findings) -> Findings:
    sums = fetch_sums(paired.sides, list(_conflicts(paired, found)))
    return replace(found, columns=tuple(replace(each, sums=sums.get(each.column_name)) for each in found.columns or ()))


def _with_rare_conflicts(paired: PairedRows, found: Findings) -> Findings:
    """Give each column with conflicts a sample. These take the places of the last samples that show nothing new."""
    plan, conflicts = paired.sides.plan, _conflicts(paired, found)
    samples: dict[str, Any] = dict(found.samples or {})
    modified: list[ModifiedSample] = [*samples["modified"], *found.extra_samples]
    for batch in batches(list(conflicts), paired.sides.dialect.comparison.batch_columns):
        # A key counts for its rarest column alone, which in odd cases leaves a column to a further round.
        while True:
            shown = {name for sample in modified for name in sample.changes}
            wanted = {at: conflicts[at] for at in batch if plan.fields[at].name not in shown}
            if not (wanted and (more := list(_first_conflicts(paired, sorted(batch), wanted)))):
                break
            modified += more
    kept = [
        replace(each, number=at) for at, each in enumerate(_without_spare(modified, plan.arguments.sample_limit), 1)
    ]
    samples["modified"] = tuple(kept[: plan.arguments.sample_limit])
    return replace(found, samples=samples, extra_samples=tuple(kept[plan.arguments.sample_limit :]))


def _without_spare(samples: Sequence[ModifiedSample], limit: int) -> list[ModifiedSample]:
    """Keep the first sample of each column, and as many of the others as the limit has room for."""
    needed = set({name: at for at, sample in reversed(list(enumerate(samples))) for name in sample.changes}.values())
    spare = [at for at in range(len(samples)) if at not in needed][: max(limit - len(needed), 0)]
    return [samples[at] for at in sorted(needed.union(spare))]


def _first_conflicts(paired: PairedRows, indexes: Sequence[int], wanted: dict[int, int]) -> Iterator[ModifiedSample]:
    """Yield the first key of each wanted field, with its changes in all the fields at the indexes."""
    sides, plan = paired.sides, paired.sides.plan
    template, sql = sides.dialect.template, sides.dialect.comparison
    keys = {f"k{number}": key for number, key in enumerate(paired.keys)}
    key_hash = sql.quick_hash(list(map(own_column, keys)))

    def is_candidate(at: int) -> exp.Expr:
        differs, one_in = own_column(f"d{at}"), wanted[at] // _MOST_SORTED + 1
        return differs if one_in == 1 else template("{d} AND MOD({hash}, {n}) = 0", d=differs, hash=key_hash, n=one_in)

    query = sides.dialect.sql(
        _FIRST_OF_EACH,
        key=sql.as_json_array(shown_texts(sides, keys)),
        differs=sql.as_json_array(
            [sql.fill("CASE WHEN {value} THEN 1 ELSE 0 END", own_column(f"d{at}")) for at in indexes]
        ),
        texts=sql.as_json_array(shown_texts(sides, {f"{x}{at}": sides.values[at] for at in indexes for x in "ab"})),
        wanted=exp.Case(ifs=[exp.If(this=is_candidate(at), true=exp.Literal.number(at)) for at in wanted]),
        pairs=paired.query(indexes),
        order=_in_key_order(list(map(own_column, keys))),
        modified=int(Status.MODIFIED),
    )
    fields = [plan.fields[at] for at in indexes]
    for row in sides.warehouse.fetch(query):
        key, differs, texts = map(json.loads, row)
        changes = {
            field.name: ValueChange(as_result_value(a, field.a.type), as_result_value(b, field.b.type))
            for field, (a, b), is_changed in zip(fields, batches(texts, 2), differs, strict=True)
            if is_changed
        }
        key_fields = (plan.fields[at] for at in plan.key_indexes)
        yield ModifiedSample(number=0, key=shown_values(zip(key_fields, key, strict=True), in_b=False), changes=changes)


def _with_repeated_rows(paired: PairedRows, found: Findings) -> Findings:
    """Give each sample of a repeated key its first rows. The statement sorts the keys as the samples are sorted."""
    sides, plan = paired.sides, paired.sides.plan
    samples: dict[str, Any] = dict(found.samples or {})
    indexes = [at for at, field in enumerate(plan.fields) if field.is_column]
    keys = [key.column() for key in paired.keys]
    texts = shown_texts(sides, {sides.values[at].name: sides.values[at] for at in indexes})
    query = sides.dialect.sql(
        _REPEATED_ROWS,
        texts=sides.dialect.comparison.as_json_array(texts),
        rows=paired.distinct_rows,
        keys=keys,
        order=_in_key_order(keys),
        of_a_key=_ROWS_OF_A_KEY,
        most=_ROWS_OF_A_KEY * len(samples["nonunique_pk"]),
    )
    by_key: list[list[RepeatedRow]] = []
    for place, in_a, in_b, row in sides.warehouse.fetch(query):
        by_key += [[]] if place == 1 else []
        values = shown_values(zip((plan.fields[at] for at in indexes), json.loads(row), strict=True), in_b=not in_a)
        by_key[-1].append(RepeatedRow(values, int(in_a), int(in_b)))
    if len(by_key) < len(samples["nonunique_pk"]):
        return found
    samples["nonunique_pk"] = tuple(
        replace(sample, rows=tuple(rows)) for sample, rows in zip(samples["nonunique_pk"], by_key, strict=False)
    )
    return replace(found, samples=samples)


def _in_key_order(keys: Sequence[exp.Expr]) -> list[exp.Expr]:
    return [exp.Ordered(this=key.copy(), nulls_first=False) for key in keys]
