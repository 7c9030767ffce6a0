"""Turn the census and the groups into a result's counts. Whatever no group holds is identical."""

from collections.abc import Sequence

from airflow_dbt_audit.compare.findings.summary_query import Counters, Group, rows_changed
from airflow_dbt_audit.compare.methods.key_stats import Census
from airflow_dbt_audit.compare.methods.pairing import Status
from airflow_dbt_audit.compare.planning.plan import Plan
from airflow_dbt_audit.results.compare import ColumnResult, RepeatedKeys, RowStatuses, Share, ValueBuckets

REPEATS = (Status.REPEATED_CONFLICT, Status.REPEATED)


class Tally:
    """The counts of a comparison at the depth of rows."""

    def __init__(self, plan: Plan, census: Census, groups: Sequence[Group]) -> None:
        self._plan, self._census = plan, census
        self._groups = {status: [group for group in groups if group.status is status] for status in Status}
        self._differing = [group for group in groups if group.status is not Status.IDENTICAL]
        self.rows = self._keyed_rows() if plan.key else self._unkeyed_rows()

    def _keys(self, *statuses: Status) -> int:
        return sum(group.keys for status in statuses for group in self._groups[status])

    def _rest(self, a_rows: int, b_rows: int) -> int:
        """How many rows remain on each side beside these, which must be the same number."""
        a_rest, b_rest = self._census.rows.a - a_rows, self._census.rows.b - b_rows
        if a_rest != b_rest or a_rest < self._keys(Status.IDENTICAL):
            raise rows_changed()
        return a_rest

    def _keyed_rows(self) -> RowStatuses:
        return RowStatuses(
            identical=self._rest(
                *(sum(getattr(group, rows) for group in self._differing) for rows in ("a_rows", "b_rows"))
            ),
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
        return tuple(self._column(place, field.name) for place, field in fields if field.is_column)

    def _column(self, place: int, name: str) -> ColumnResult:
        rows = self.rows
        modified, added, removed = (
            _sum(self._groups[status], place) for status in (Status.MODIFIED, Status.ADDED, Status.REMOVED)
        )
        identical_values = self._census.present_in_a[place] - _sum(self._differing, place).present_in_a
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
    """A share to two decimals, or to more where those would show some as none or as all."""
    exact = 100 * part / whole if whole else 0.0
    rounded = (round(exact, digits) for digits in range(2, 15))
    return next((share for share in rounded if 0 < share < 100), exact)


def _sum(groups: Sequence[Group], place: int) -> Counters:
    return Counters(*map(sum, zip((0, 0, 0, 0), *(group.counters[place] for group in groups), strict=True)))
