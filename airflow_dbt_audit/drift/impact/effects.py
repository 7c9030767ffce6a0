"""Decide what one change does to one model, given how the model uses the column and which safe selects guard it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from airflow_dbt_audit.core.change_kinds import CHANGE_KINDS
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Node
from airflow_dbt_audit.dbt.safe_reads import SafeRead
from airflow_dbt_audit.sql_analysis.column_graph import ColumnUse, GraphModel

#: The worst comes first.
STATUSES = ("breaks", "may_break", "protected", "affected")


class TracedChange(NamedTuple):
    """This change is followed through the project. ``column`` is its name in the base, such as ``addr.zip``."""

    relation: Relation
    column: str | None
    change: str
    severity: str
    #: Safe selects read the column under these accepted old names.
    former_names: tuple[str, ...] = ()
    #: Safe selects cannot know of an unprofiled change, since they go by a stale profile that still has the column.
    unprofiled: bool = False

    @property
    def if_named(self) -> str:
        """Return the status of a model that names what changed."""
        breaks_by_case = self.change == "case_changed" and self.severity == "breaking"
        return "breaks" if breaks_by_case else CHANGE_KINDS[self.change].effect

    @property
    def if_perhaps_named(self) -> str:
        return "affected" if self.if_named == "affected" else "may_break"


class Carrier(NamedTuple):
    """A carrier is a column in which a change shows: the changed one, or that of a model which passes it on."""

    changed: TracedChange
    node: Node
    relation: Relation
    column: str | None
    #: This field changed, if ``column`` is the struct that holds it.
    field: str | None = None


class ModelEffect(NamedTuple):
    """It says what a change does to one model."""

    status: str
    #: It was told by ``column``, by ``star`` or only by ``table``.
    evidence: str
    #: These columns of the model carry the change further.
    passed_as: frozenset[str] = frozenset()


def effect_by_table(model: GraphModel, carrier: Carrier, guards: Sequence[SafeRead]) -> ModelEffect:
    """Judge a model of which we know only that it reads the table."""
    if carrier.changed.change == "table_unreadable":
        return ModelEffect("breaks", "table")
    if carrier.changed.change == "table_missing":
        allowed = sum(call.allow_missing_table and not call.required for call in guards)
        is_safe = allowed and allowed >= max(len(guards), (model.sql or "").count(carrier.node.relation or ""))
        return ModelEffect("protected" if is_safe else "breaks", "table")
    return ModelEffect(_guarded(carrier, guards) or carrier.changed.if_perhaps_named, "table")


def effect_by_column(
    node: Node, model: GraphModel, carrier: Carrier, guards: Sequence[SafeRead], use: ColumnUse
) -> ModelEffect | None:
    """Judge a model whose SQL was understood. Return None if the change does not reach it."""
    column, changed, guarded = carrier.column or "", carrier.changed, _guarded(carrier, guards)
    if changed.change.startswith("key_") and carrier.field:
        return _effect_of_key(model, carrier, use)
    if carrier.field and carrier.field.lower() not in model.words:
        is_taken_whole = re.search(rf'(?i)\b{re.escape(column)}\b(?!["`)\s]*\.)', model.sql or "")
        whole = frozenset(name for name in use.outputs if is_taken_whole or name.lower() == column.lower())
        return ModelEffect("affected", "column", whole or frozenset([column])) if whole or guarded else None
    if use.need == "needed":
        return ModelEffect(changed.if_named, "column")
    if use.need == "maybe" and guarded != "breaks":
        return ModelEffect(changed.if_perhaps_named, "star" if use.outputs else "column", use.outputs)
    if guarded:
        return ModelEffect(guarded, "column", use.outputs)
    if use.outputs:
        return ModelEffect(changed.if_perhaps_named if _has_fixed_columns(node) else "affected", "star", use.outputs)
    return None


def protected(effect: ModelEffect, carrier: Carrier, guards: Sequence[SafeRead]) -> ModelEffect:
    """Judge again a model that gets a NULL for each column that its source has lost. It gets none for a field."""
    changed = carrier.changed
    if changed.change != "column_missing" or "." in (changed.column or "") or _guarded(carrier, guards) == "breaks":
        return effect
    return effect if changed.unprofiled else ModelEffect("protected", effect.evidence)


def _effect_of_key(model: GraphModel, carrier: Carrier, use: ColumnUse) -> ModelEffect | None:
    """Judge a model that reads the JSON column which holds a changed key. To take only other keys is safe."""
    if use == ColumnUse("unneeded"):
        return None
    sql, column = (model.sql or "").lower(), re.escape((carrier.column or "").lower())
    # A key is named in a string, as in ->> 'id' and '$.customer.id', or in a path, as in payload:customer.id.
    paths = re.findall(rf"""'[^']*'|\b{column}["`]?(?:[:.]"?\w+"?|\[\d*\])+""", sql)
    named = set(re.findall(r"\w+", " ".join(paths)))
    *outer, key = (set(re.findall(r"\w+", part)) for part in (carrier.changed.column or "").lower().split(".")[1:])
    if key <= named:
        return ModelEffect(carrier.changed.if_named, "column")
    is_taken_whole = re.search(rf"""\b{column}\b(?!["`]?\s*(?:->|#>|[.\[]|:[^:]|,\s*'))""", sql)
    # An object that holds the key is taken out whole if no further step follows its name.
    ends = set(re.findall(r"""(\w++)(?!['"]?\s*(?:->|[.\[]|\]\s*\[)|,\w)""", sql)) & named
    is_passed_on = is_taken_whole or any(part <= ends for part in outer)
    whole = frozenset(name for name in use.outputs if is_passed_on or name.lower() == (carrier.column or "").lower())
    return ModelEffect("affected", "column", whole) if whole else None


def lowered(names: Iterable[str]) -> set[str]:
    """Return column names from a dbt project without quotes and in lower case."""
    return {name.strip().strip('"`').lower() for name in names}


def _guarded(carrier: Carrier, guards: Sequence[SafeRead]) -> str | None:
    """Return what the change does to the safe selects that list the column, or None if none does."""
    changed = carrier.changed
    names = {
        (carrier.column or "").lower(),
        *lowered(changed.former_names if carrier.relation == changed.relation else ()),
    }
    is_missing = changed.change == "column_missing" and not carrier.field
    if is_missing and any(_requires(call, name) for call in guards for name in names):
        return "breaks"
    if not any(_read_as(call, name) & lowered(call.columns or ()) for call in guards for name in names):
        return None
    if changed.change == "column_unreadable":
        # It is still in the table, so it is still selected.
        return "breaks"
    if changed.if_named != "breaks" or carrier.field:
        # A column that is there is passed on as it is.
        return changed.if_perhaps_named
    return "may_break" if changed.unprofiled else "protected"


def _read_as(call: SafeRead, column: str) -> set[str]:
    """Return a column's own name, and those that ``renames`` reads from it."""
    return {column} | lowered(old for old, new in call.renames.items() if column in lowered([str(new)]))


def _requires(call: SafeRead, column: str) -> bool:
    replaced = {column} & lowered(call.renames)
    return bool((_read_as(call, column) - replaced) & lowered(call.required))


def _has_fixed_columns(node: Node) -> bool:
    """Tell whether the model's rows must fit a table that is already there, or a contract."""
    contract = node.config.get("contract")
    is_enforced = isinstance(contract, dict) and contract.get("enforced")
    return node.materialized in ("incremental", "snapshot") or bool(is_enforced)
