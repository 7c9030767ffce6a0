"""The report of ``doctor`` lists its checks, the worst first."""

from collections.abc import Iterator

from airflow_dbt_audit.core.wording import plural
from airflow_dbt_audit.reports.blocks import Bullets, Section
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.doctor import DoctorResult

_TITLES = {"failed": "Failed", "warning": "Warnings", "skipped": "Skipped", "ok": "OK"}


class DoctorView(View[DoctorResult]):
    title = "Doctor"

    def summary_lines(self) -> Iterator[str]:
        result, counts = self.result, {status: len(self._checks(status)) for status in _TITLES}
        found = ", ".join(plural(n, each, None if each == "warning" else each) for each, n in counts.items() if n)
        verdict = "Passed" if result.passed else "Failed"
        yield f"{verdict}: checks of {result.warehouse} (connection {result.conn_id}): {found}."
        yield from self._checks("failed") + self._checks("warning")

    def sections(self) -> list[Section]:
        return [Section(title, Bullets(self._checks(status))) for status, title in _TITLES.items()]

    def _checks(self, status: str) -> list[str]:
        return [f"{check.name}: {check.detail}" for check in self.result.checks if check.status == status]
