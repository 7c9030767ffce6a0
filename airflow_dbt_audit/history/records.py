"""A record is the little that the overview needs of a result, in the same shape for every kind."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from airflow_dbt_audit.core.wording import listing, one_line
from airflow_dbt_audit.history.coverage import coverage_of
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.change_audit import FAILING, ChangeAuditResult
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.doctor import DoctorResult
from airflow_dbt_audit.results.drift import AcceptResult, DriftResult, HistoryResult, ProfileResult
from airflow_dbt_audit.results.nightly import FAILING as FAILING_STEPS
from airflow_dbt_audit.results.nightly import NightlyResult
from airflow_dbt_audit.results.overview import NEEDING_SOMEONE, STATUSES, RunStatus
from airflow_dbt_audit.results.query_log import SnapshotResult
from airflow_dbt_audit.results.safe_select import SafeSelectResult
from airflow_dbt_audit.results.schema_changes import SchemaChange
from airflow_dbt_audit.results.schema_compare import SchemaCompareResult
from airflow_dbt_audit.results.usage import UsageResult, Verdict

#: A record names only so many findings. It counts them all.
MOST_NAMES = 200
#: Findings that are about the check's own subject, and not about one of its many tables, stand under this key.
OWN = ""


class Record(NamedTuple):
    """An XCom holds it as a JSON array, and the results table as columns. Both are stored formats."""

    kind: str
    subject: str
    #: It tells apart checks of one kind on one subject, as a comparison's other side does.
    scope: str
    status: RunStatus
    findings: NonNegativeInt
    headline: str
    #: Each table has its status and its findings, in words that stay the same from one night to the next.
    finding_names: Sequence[tuple[str, RunStatus, Sequence[str]]]
    #: A summary that fails only because other tasks of its run did has the id and map index of each.
    failed_tasks: Sequence[tuple[str, int]] = ()
    #: It tells what the run looked at. It stays JSON text, since the overview opens it for few of its many records.
    coverage: str = ""

    @property
    def check(self) -> tuple[str, str, str]:
        """Return what tells a task's checks apart."""
        return self.kind, self.subject, self.scope


def record_of(result: Result) -> Record:
    named = list(_findings(result)) if result.has_findings else []
    by_table = defaultdict(list)
    for table, name in islice(named, MOST_NAMES):
        by_table[table].append(one_line(name))
    subject, scope = map(one_line, _subject_and_scope(result))
    count = max(_differing_keys(result) or len(named), 1) if result.has_findings else 0
    status = _status(result)
    # The worst change of a table is its first.
    severities: dict[str, Any] = (
        {x.table: x.severity for x in reversed(result.changes)} if isinstance(result, DriftResult) else {}
    )
    names = [(one_line(table), severities.get(table, status), each) for table, each in by_table.items()]
    headline, coverage = result.summary.partition("\n")[0], coverage_of(result, needs_someone=status in NEEDING_SOMEONE)
    return Record(result.kind, subject, scope, status, count, headline, names, _failed_tasks(result), coverage)


def _failed_tasks(result: Result) -> list[tuple[str, int]]:
    """Return no task at all if one failure is that of no task, as for a model that dbt did not build."""
    failed = [x for x in result.checks if x.status in FAILING_STEPS] if isinstance(result, NightlyResult) else []
    tasks = [(x.task_id, -1 if x.map_index is None else x.map_index) for x in failed if x.task_id]
    return tasks if len(tasks) == len(failed) else []


def _subject_and_scope(result: Result) -> tuple[str, str]:
    """Return what was checked, in words that stay the same when tables come and go."""
    match result:
        case CompareResult(a=a, b=b):
            return b.label, f"against {a.label}" + ("" if a.conn_id == b.conn_id else f" on {a.conn_id}")
        case SchemaCompareResult(a=old, b=new):
            return new.schema, f"against {old.schema}" + ("" if old.conn_id == new.conn_id else f" on {old.conn_id}")
        case SafeSelectResult():
            return result.table, ""
        case DriftResult() | ProfileResult() | AcceptResult() | HistoryResult():
            schemas = _schemas(each.schema for each in result.relations)
            is_other = isinstance(result, DriftResult) and result.base_profile != "base"
            base = f" against {result.base_profile}" if is_other else ""
            return schemas or result.profile_table, f"in {result.profile_table}{base}"
        case SnapshotResult():
            return result.log_table, ""
        case DoctorResult():
            return result.conn_id, ""
    return _schemas(each.schema for each in result.datasets[0]) or "dbt project", ""


def _schemas(names: Iterable[str | None]) -> str:
    return listing(sorted({name for name in names if name}))


def _status(result: Result) -> RunStatus:
    """Grade a result. One that passed may still need someone, since a check can be told never to fail."""
    if not result.passed:
        return "failed"
    if not result.has_findings:
        return "passed"
    match result:
        case DriftResult():
            return next(status for status in STATUSES if result.counts.get(status))
        case CompareResult():
            return "warning" if result.fail_on == "never" else "info"
        case (
            ProfileResult()
            | AcceptResult()
            | UsageResult()
            | ChangeAuditResult()
            | NightlyResult()
            | SchemaCompareResult()
        ):
            return "info"
    return "warning"


def _differing_keys(result: Result) -> int:
    if not isinstance(result, CompareResult):
        return 0
    if rows := result.rows:
        repeated = result.repeated_keys.conflicting_keys if result.repeated_keys else 0
        return rows.modified + rows.added + rows.removed + repeated
    if result.transfer and result.transfer.estimate:
        return result.transfer.estimate.differing_keys
    return abs(result.row_counts.a - result.row_counts.b) if result.row_counts else 0


def _findings(result: Result) -> Iterable[tuple[str, str]]:
    """Return each finding as its table and a few words, which hold neither a count nor a value of a row."""
    if isinstance(result, DriftResult):
        return [(each.table, _change(each)) for each in result.changes]
    names = [f"{name}: {_in_words(status)}" for name, status in _parts_with_findings(result)]
    return [(OWN, name) for name in (*names, *_own_findings(result))]


def _in_words(status: str) -> str:
    """A table that passed is a finding only if it differs."""
    return "differs as allowed" if status == "passed" else status.replace("_", " ")


def _parts_with_findings(result: Result) -> Iterator[tuple[str, str]]:
    """Yield the name and status of each model, table or step that has findings, for a result that sums up many."""
    match result:
        case ChangeAuditResult():
            yield from ((x.model, x.status) for x in result.models if x.status in FAILING or x.equal is False)
        case SchemaCompareResult():
            yield from ((x.table, x.status) for x in result.tables if x.status != "passed" or x.equal is False)
        case NightlyResult():
            yield from ((x.table or x.check, x.status) for x in result.checks if x.status not in ("passed", "skipped"))
        case DoctorResult():
            yield from ((x.name, x.status) for x in result.checks if x.status in ("warning", "failed"))


def _own_findings(result: Result) -> Iterator[str]:
    match result:
        case CompareResult():
            yield from _differences(result)
        case UsageResult():
            yield from _unread(result)
        case AcceptResult():
            yield from (f"{_change(each)} in {each.table}" for each in result.changes)
        case ProfileResult():
            yield from (f"{table} is missing" for table in result.missing_tables)
            yield from (f"{table} is new" for table in result.new_tables)
        case SafeSelectResult():
            yield from (f"{column} gets a default" for column in result.missing_defaults)


def _change(change: SchemaChange) -> str:
    return change.change.replace("_", " ") + (f" ({change.column})" if change.column else "")


def _differences(result: CompareResult) -> Iterator[str]:
    yield from (f"inconclusive: {each.reason}" for each in result.inconclusive)
    yield from (f"{each.column_name} is missing" for each in result.schema if not (each.in_b or each.excluded))
    if rows := result.rows:
        repeated = result.repeated_keys and result.repeated_keys.conflicting_keys
        counts = {"rows added": rows.added, "rows removed": rows.removed, "repeated keys differ": repeated}
        yield from (name for name, count in counts.items() if count)
    worst = sorted(result.columns or (), key=lambda column: -column.conflicting_values)
    yield from (f"{each.column_name} differs" for each in worst if each.has_difference)


def _unread(result: UsageResult) -> Iterator[str]:
    verdicts = (Verdict.UNUSED, Verdict.UNKNOWN)
    yield from (f"{model.relation} is {model.verdict}" for model in result.models if model.verdict in verdicts)
    for model in result.models:
        for verdict in verdicts if model.verdict not in verdicts else ():
            yield from (f"{model.relation}.{name} is {verdict}" for name in model.column_names.get(verdict, ()))
