"""A change audit's report leads with the models where the differences start."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.results.change_audit import ModelAudit

_MOST_STARTS = 3
_OWN = ("own", "both")


def causes_line(models: Sequence[ModelAudit]) -> str | None:
    """Sum up in one sentence what changed, how many models inherit it, and why the others differ."""
    by_name = {model.model: model for model in models}
    heirs: dict[str, set[str]] = defaultdict(set)
    starts: dict[str, set[str]] = defaultdict(set)
    for model in models:
        for start in model.caused_by:
            # Both a model's name and a column's may hold dots.
            owner = max((name for name in model.starts_in if start.startswith(f"{name}.")), key=len)
            starts[owner].add(start)
            heirs[owner].update({model.model} - {owner})
    own = [model.model for model in models if model.cause in _OWN]
    ranked = sorted(starts, key=lambda name: (-len(heirs[name]), name))
    leading = [name for name in ranked if heirs[name]][:_MOST_STARTS] or ranked[:1]
    parts = [part for name in leading for part in _about_start(by_name.get(name), name, starts[name], heirs[name])]
    told = set(leading).union(*(heirs[name] for name in leading))
    if both := sum(name in told and name not in leading for name in own):
        parts.append(plural(both, "model also has a change of its own", "models also have changes of their own"))
    other = "other model" if leading else "model"
    groups = [
        (
            [name for name in own if name not in told],
            "differs for a reason of its own",
            "differ for reasons of their own",
        ),
        (_with_cause(models, "inherited", told), "inherits another change", "inherit other changes"),
        (_with_cause(models, "data", ()), "differs by its data, not its code", "differ by their data, not their code"),
        (_with_cause(models, "unknown", ()), "differs for an unknown reason", "differ for unknown reasons"),
    ]
    parts += [plural(len(names), f"{other} {one}", f"{other}s {several}") for names, one, several in groups if names]
    return f"{'; '.join(parts)}." if parts else None


def _about_start(model: ModelAudit | None, name: str, starts: set[str], heirs: set[str]) -> Iterator[str]:
    columns = listing(sorted(starts - {f"{name}.*"}), _MOST_STARTS)
    changed = f"{columns} changed"
    if f"{name}.*" in starts:
        changed = f"{changed}, and {name} has other rows" if columns else f"{name} has other rows"
    yield f"{changed}{', as expected' if model and model.expected else ''}"
    if heirs:
        yield plural(len(heirs), "model inherits it", "models inherit it")


def _with_cause(models: Sequence[ModelAudit], cause: str, but: Sequence[str] | set[str]) -> list[str]:
    return [model.model for model in models if model.cause == cause and model.model not in but]


def first_to_differ(models: Sequence[ModelAudit]) -> list[ModelAudit]:
    """Return the models that do more than inherit a difference. Those with a change of their own come first."""
    return sorted(
        (model for model in models if model.cause and not model.only_inherits),
        key=lambda model: model.cause not in _OWN,
    )
