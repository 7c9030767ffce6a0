"""List what there is to explain: each column that has conflicts, and the keys that are added, removed or repeated."""

from dataclasses import dataclass

from sqlglot import exp

from airflow_dbt_audit.compare.findings import Findings
from airflow_dbt_audit.compare.methods.aligned import A, B, own_column
from airflow_dbt_audit.compare.methods.paired_rows import PairedRows
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.results.compare_findings import ColumnResult

# These conditions do without the pairs' status, for which a warehouse would have to read every column.
_KEYED = {
    "modified": "a_rows = 1 AND b_rows = 1",
    "added": "a_rows = 0 AND b_rows = 1",
    "removed": "a_rows = 1 AND b_rows = 0",
    "nonunique_pk": "(a_rows > 1 OR b_rows > 1)",
}
_UNKEYED = {"added": "b_rows > a_rows", "removed": "a_rows > b_rows"}


@dataclass(frozen=True)
class Difference:
    """These are the keys of one status, or for ``modified`` the conflicts of one column."""

    status: str
    rows: int
    #: The rows are among so many keys: those that both sides have once for ``modified``, and else all of one side.
    among: int
    #: The column has this index among the plan's fields.
    index: int | None = None
    column: ColumnResult | None = None

    @property
    def side(self) -> int:
        """Return the side whose row a segment describes."""
        return B if self.status == "added" else A

    def sql(self, paired: PairedRows) -> exp.Expr:
        """Write the condition that a row of the pairs is one of these."""
        has_status = status_sql(paired, self.status)
        return has_status if self.index is None else has_status.and_(own_column(f"d{self.index}"))


def list_differences(plan: Plan, found: Findings) -> list[Difference]:
    """Return the statuses, and then the columns with the most conflicts first. Equal sides have none."""
    assert found.rows
    rows, repeated = found.rows, found.repeated_keys
    if not (rows.modified or rows.added or rows.removed or (repeated and repeated.conflicting_keys)):
        return []
    in_both, repeats = rows.identical + rows.modified, repeated.keys if repeated else 0
    indexes = {field.name: index for index, field in enumerate(plan.fields) if field.is_column}
    columns = sorted(found.columns or (), key=lambda column: -column.conflicting_values)
    differences = [
        Difference("added", rows.added, in_both + repeats + rows.added),
        Difference("removed", rows.removed, in_both + repeats + rows.removed),
        Difference("nonunique_pk", repeats, in_both + repeats + rows.removed),
        *(
            Difference("modified", each.conflicting_values, in_both, indexes[each.column_name], each)
            for each in columns
        ),
    ]
    return [difference for difference in differences if difference.rows]


def status_sql(paired: PairedRows, status: str) -> exp.Expr:
    """Write the condition for a status. For ``modified``, it is only that both sides have the key once."""
    return paired.sides.dialect.template((_KEYED if paired.sides.keys else _UNKEYED)[status])


def value_sql(paired: PairedRows, side: int, index: int) -> exp.Expr:
    """Return the column of the pairs that holds a field's value on one side."""
    return own_column(f"{'ab'[side] if paired.sides.keys else 'k'}{index}")
