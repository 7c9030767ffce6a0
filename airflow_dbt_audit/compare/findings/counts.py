"""Turn the key stats and the groups into a result's counts. Whatever no group holds is identical."""

from collections.abc import Sequence

from airflow_dbt_audit.compare.findings.groups import FieldCounts, Group
from airflow_dbt_audit.compare.methods.aligned import rows_changed
from airflow_dbt_audit.compare.methods.paired_rows import REPEATS, Status
from airflow_dbt_audit.compare.methods.side_stats import KeyStats
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.results.compare_findings import ColumnResult, RepeatedKeys, RowStatuses, Share, ValueBuckets


class Counts:
    """These are the counts of a comparison at the depth of rows. Counts that contradict each other are an error."""

    def __init__(self, plan: Plan, stats: KeyStats, groups: Sequence[Group]) -> None:
        self._plan, self._stats = plan, stats
        self._groups = {status: [group for group in groups if group.status is status] for status in Status}
        self._differing = [group for group in groups if group.status is not Status.IDENTICAL]
        self.rows = self._keyed_rows() if plan.key else self._unkeyed_rows()
        # Without a snapshot, tables that were emptied after they were counted would seem to agree in every row.
        # Of distinct keys that all agree, some are always kept as samples, so there must be a group.
        is_sampled = plan.arguments.sample_limit and stats.is_unique and not stats.matched_rows
        if is_sampled and self.rows.identical and not groups:
            raise rows_changed()

    def _keys(self, *statuses: Status) -> int:
        return sum(group.keys for status in statuses for group in self._groups[status])

    def _rest(self, a_rows: int, b_rows: int) -> int:
        """Return how many rows remain on each side beside these, which must be the same number."""
        a_rest, b_rest = self._stats.rows.a - a_rows, self._stats.rows.b - b_rows
        if a_rest != b_rest or a_rest < self._keys(Status.IDENTICAL):
            raise rows_changed()
        return a_rest

    def _keyed_rows(self) -> RowStatuses:
        differing = self._differing
        return RowStatuses(
            identical=self._rest(sum(group.a_rows for group in differing), sum(group.b_rows for group in differing)),
            modified=self._keys(Status.MODIFIED),
            added=self._keys(Status.ADDED),
            removed=self._keys(Status.REMOVED),
            nonunique_pk=sum(group.larger_rows for status in REPEATS for group in self._groups[status]),
        )

    def _unkeyed_rows(self) -> RowStatuses:
        added = sum(group.b_rows - group.common_rows for group in self._differing)
        removed = sum(group.a_rows - group.common_rows for group in self._differing)
        return RowStatuses(identical=self._rest(removed, added), added=added, removed=removed)

    def repeated_keys(self) -> RepeatedKeys:
        unmatched = sum(group.larger_rows - group.common_rows for group in self._groups[Status.REPEATED_CONFLICT])
        return RepeatedKeys(self._keys(*REPEATS), self._keys(Status.REPEATED_CONFLICT), unmatched)

    def columns(self) -> tuple[ColumnResult, ...]:
        fields = enumerate(self._plan.fields)
        return tuple(self._column(index, field.name) for index, field in fields if field.is_column)

    def _column(self, index: int, name: str) -> ColumnResult:
        rows = self.rows
        modified, added, removed = (
            _sum(self._groups[status], index) for status in (Status.MODIFIED, Status.ADDED, Status.REMOVED)
        )
        identical_values = self._stats.present_in_a[index] - _sum(self._differing, index).present_in_a
        both_null = rows.identical - identical_values + modified.both_null
        null_in_a_only = rows.modified - modified.present_in_a - modified.both_null
        null_in_b_only = rows.modified - modified.present_in_b - modified.both_null
        matches = rows.identical + rows.modified - modified.differing
        differ = modified.differing - null_in_a_only - null_in_b_only
        buckets = (matches - both_null, both_null, rows.added, rows.removed, null_in_a_only, null_in_b_only, differ)
        return ColumnResult(
            column_name=name,
            has_difference=modified.differing > 0,
            perfect_match=matches,
            null_in_a=both_null + null_in_a_only + rows.removed - removed.present_in_a,
            null_in_b=both_null + null_in_b_only + rows.added - added.present_in_b,
            missing_from_a=rows.added,
            missing_from_b=rows.removed,
            conflicting_values=modified.differing,
            values=ValueBuckets(*(Share(count, percent(count, sum(buckets))) for count in buckets)),
        )


def percent(part: int, whole: int) -> float:
    """Return a share to two decimals, or to more where those would show some as none or as all."""
    exact = 100 * part / whole if whole else 0.0
    rounded = (round(exact, digits) for digits in range(2, 15))
    return next((share for share in rounded if 0 < share < 100), exact)


def _sum(groups: Sequence[Group], index: int) -> FieldCounts:
    return FieldCounts(*map(sum, zip(*(group.counts[index] for group in groups), strict=True)))
