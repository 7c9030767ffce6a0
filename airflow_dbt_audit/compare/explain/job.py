"""Explain a comparison's differences. A failure to do so is a warning, and leaves the verdict standing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from decimal import localcontext

from airflow_dbt_audit.compare.explain.counting import Answer, count
from airflow_dbt_audit.compare.explain.differences import Difference, list_differences
from airflow_dbt_audit.compare.explain.entries import entries
from airflow_dbt_audit.compare.explain.questions import Question, ask
from airflow_dbt_audit.compare.explain.readings import SIMPLE
from airflow_dbt_audit.compare.explain.sample import Sample
from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.errors import Cause, WarehouseError
from airflow_dbt_audit.results.explanations import Explanation

log = logging.getLogger(__name__)

#: Patterns are sought in so many columns, those with the most conflicts, and conditions in so many further ones.
MAX_EXPLAINED_COLUMNS, MAX_OTHER_COLUMNS = 50, 100
#: This many digits hold the widest decimal of any warehouse.
_PRECISION = 100


def with_explanations(paired: PairedRows, found: Findings) -> Findings:
    """Return the findings with their explanations, or with the warning that there are none."""
    plan = paired.sides.plan
    if not plan.arguments.explain:
        return found
    if not (differences := list_differences(plan, found)):
        return replace(found, explanations=())
    log.info("Looking for the causes of the differences.")
    try:
        with paired.sides.warehouse.savepoint(), localcontext(prec=_PRECISION):
            explanations = _explain(paired, differences)
    except Exception as error:
        if isinstance(error, WarehouseError) and error.cause is Cause.CANCELLED:
            raise
        return replace(found, warnings=(*found.warnings, _about_failure(plan, error)))
    # Whoever asks for no samples wants no value of a row in the result.
    shown = explanations if plan.arguments.sample_limit else [each.without_values() for each in explanations]
    return replace(found, explanations=tuple(shown), warnings=(*found.warnings, *_about_limit(differences)))


def _explain(paired: PairedRows, differences: Sequence[Difference]) -> list[Explanation]:
    plan, columns = paired.sides.plan, [each for each in differences if each.index is not None]
    skipped = columns[MAX_EXPLAINED_COLUMNS:]
    indexes = _indexes(plan, columns[:MAX_EXPLAINED_COLUMNS])
    questions = ask(paired.sides, Sample(paired, [each for each in differences if each not in skipped], indexes))
    keys_repeat = any(each.status == "nonunique_pk" for each in differences)
    answers = count(paired, indexes, questions, keys_repeat=keys_repeat)
    found = [entry for each in questions for entry in entries(plan, each, questions[each], answers[each])]
    found += [entry for each in skipped for entry in entries(plan, each, [Question(None, ())], [Answer(each.rows)])]
    return sorted(found, key=lambda each: -each.rows)


def _indexes(plan: Plan, columns: Sequence[Difference]) -> list[int]:
    """Return the indexes of the fields that are read: those that are explained, and those that may explain them."""
    explained = {each.index for each in columns if each.index is not None}
    others = [
        index
        for index, field in enumerate(plan.fields)
        if index not in explained and not field.is_masked and {field.a.type.kind, field.b.type.kind} <= SIMPLE
    ]
    return sorted({*explained, *others[:MAX_OTHER_COLUMNS]} or {0})


def _about_limit(differences: Sequence[Difference]) -> list[str]:
    if sum(each.index is not None for each in differences) <= MAX_EXPLAINED_COLUMNS:
        return []
    return [f"Causes were sought only in the {MAX_EXPLAINED_COLUMNS} columns with the most conflicts."]


def _about_failure(plan: Plan, error: Exception) -> str:
    """Word the warning. Summaries show warnings, and so only the log gets the message, which may quote a value."""
    if plan.arguments.sample_limit and not plan.arguments.mask_columns:
        log.warning("Explaining failed: %s", one_line(str(error)))
    cause = error.cause.name.lower().replace("_", " ") if isinstance(error, WarehouseError) and error.cause else None
    return (
        f"The differences could not be explained ({cause or type(error).__name__}). The verdict and the counts stand. "
        "explain=False skips this step."
    )
