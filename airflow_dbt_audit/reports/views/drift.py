"""These are the reports of the jobs on schema profiles."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from airflow_dbt_audit.core.wording import listing, plural, spell_time
from airflow_dbt_audit.reports.blocks import Bullets, CodeBlock, Grid, GridColumn, Overview, Paragraph, Section
from airflow_dbt_audit.reports.charts import slices
from airflow_dbt_audit.reports.drift_wording import bullets, change_lines, feeds_models, overview, still_missing
from airflow_dbt_audit.reports.inline import Inline, Tone, aside, badge, code, element, lines, muted, names
from airflow_dbt_audit.reports.views.base import View
from airflow_dbt_audit.results.drift import AcceptResult, BaseVersion, DriftResult, HistoryResult, ProfileResult
from airflow_dbt_audit.results.schema_changes import ChangeEvent, ModelImpact, SchemaChange

_SEVERITY_TONES: dict[str, Tone] = {"breaking": "bad", "warning": "warn", "info": "info"}
_IMPACT_TONES: dict[str, Tone] = {"breaks": "bad", "may_break": "warn", "affected": "info", "protected": "good"}
_EVIDENCE = {"star": "through *", "table": "judged by table"}

# Changes, events and the lifetimes of columns have these columns in common.
_SUBJECT: list[GridColumn[Any]] = [
    GridColumn("table", lambda row: code(row.table), within="Table or column"),
    GridColumn(
        "column",
        lambda row: row.column and code(element("b", row.column)),
        optional=True,
        within="Table or column",
        around=".{}",
    ),
]
_CHANGE: list[GridColumn[Any]] = [
    GridColumn("change", lambda row: element("span", row.change.replace("_", " ").capitalize(), text=row.change)),
    GridColumn("before", lambda row: code(row.before), optional=True, within="change", around=": {}"),
    GridColumn("after", lambda row: code(row.after), optional=True, within="change", around=" → {}"),
]


class ProfileView(View[ProfileResult]):
    title = "Schema profile"

    def summary_lines(self) -> Iterator[str]:
        result = self.result
        counts = f"{plural(result.table_count, 'table')} with {plural(result.column_count, 'column')}"
        yield f"Profiled {counts} as {result.profile_name!r} in {result.profile_table}."
        yield from (f"{what}: {listing(tables)}." for what, tables in self._tables().items() if tables)

    def facts(self) -> dict[str, Inline]:
        return {what: names(tables) for what, tables in self._tables().items()}

    def _tables(self) -> dict[str, Sequence[str]]:
        result = self.result
        return {f"Entered in {result.base_profile!r}": result.new_tables, "Missing": result.missing_tables}


class DriftView(View[DriftResult]):
    title = "Schema drift"

    def summary_lines(self) -> list[str]:
        result = self.result
        if result.changes:
            return [f"Schema drift: {overview(result.changes)}", *change_lines(result.changes)]
        retired = f" {still_missing(result.retired_columns)}" if result.retired_columns else ""
        return [f"No schema drift in {plural(result.tables_checked, 'table')}.{retired}"]

    def tone(self) -> Tone:
        return next((tone for severity, tone in _SEVERITY_TONES.items() if self.result.counts[severity]), "good")

    def facts(self) -> dict[str, Inline]:
        result = self.result
        current = "the live catalog" if result.live else code(result.current_profile)
        stands = ", so this drift fails no task. It stands until it is undone or accepted"
        return {
            "Checked": plural(result.tables_checked, "table"),
            "Schema profiles": (code(result.base_profile), " against ", current, ", in ", code(result.profile_table)),
            "As of": spell_time(result.profiled_at) if result.profiled_at else None,
            "Fails on": result.fail_on + (stands if result.changes and result.passed else ""),
            "Fingerprint": code(result.fingerprint) if result.changes else None,
        }

    def sections(self) -> Iterator[Section]:
        if changes := self.result.changes:
            is_unknown = any(each.reaches("warning") and not each.impact for each in changes)
            advice = "The impact is not known. A manifest that has these tables tells which models read them."
            yield Section(
                "Changes",
                Overview(slices(self.result.counts, _SEVERITY_TONES)),
                _changes(changes),
                Paragraph(advice if is_unknown and not any(map(feeds_models, changes)) else None, "muted"),
            )
            yield Section("What to do", Bullets(list(self._advice())), CodeBlock(self._accept_command()))
        if self.is_page:
            events = sorted(self.result.history, key=lambda event: event.at, reverse=True)
            yield Section("History", _events(events), note="of these tables, newest first")

    def _advice(self) -> Iterator[str]:
        changes = self.result.changes
        models = [model for change in changes if change.impact for model in change.impact.models]
        if failing := sorted({model.model for model in models if model.status in ("breaks", "may_break")}):
            yield f"Have the source mended, or edit {listing(failing, 3)} before the next build."
        is_protected = any(model.status == "protected" for model in models)
        if failing and not is_protected and any(change.change == "column_missing" for change in changes):
            yield "To keep models running without a column, protect their sources: airflow-dbt-audit init shows how."
        if not all(change.acceptable for change in changes):
            yield "A default stands until the model no longer selects its column, or you accept the column's new name."
        if any(change.renamed_to for change in changes):
            yield "Keep --renames only for a real rename. Protected models then read the new column."
        if self._accept_command():
            yield "If the changes are intended, accept them. Add the check's --target or --conn-id, if it had one."

    def _accept_command(self) -> str:
        result = self.result
        tables = sorted({change.table for change in result.changes if change.acceptable})
        # A live check may take the current profile for its base, and then there is no base to accept into.
        if not tables or result.base_profile == result.current_profile:
            return ""
        words = ["airflow-dbt-audit", "accept", "--profile-table", result.profile_table]
        for role, name in (("base", result.base_profile), ("current", result.current_profile)):
            words += [f"--{role}-profile", name] if name != role else []
        # Tables that the check left out may have drifted too. A result that was cut no longer names all of its own.
        words += ["--tables", *tables] if len(result.changes) == sum(result.counts.values()) else []
        renames = [f"{each.table}.{each.column}={each.renamed_to}" for each in result.changes if each.renamed_to]
        return shlex.join([*words, "--fingerprint", result.fingerprint, *(["--renames", *renames] if renames else [])])


class AcceptView(View[AcceptResult]):
    title = "Accepted drift"

    def summary_lines(self) -> list[str]:
        result = self.result
        if not result.has_findings:
            return [f"Nothing to accept into {result.base_profile!r}."]
        counts = {"change": len(result.changes), "rename": len(result.renames)}
        accepted = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        renames = bullets([f"{each.table}.{each.column} is read from {each.renamed_to}" for each in result.renames])
        return [f"Accepted {accepted} into {result.base_profile!r}.", *change_lines(result.changes), *renames]

    def sections(self) -> Iterator[Section]:
        yield Section("Changes", _changes(self.result.changes))
        columns = [*_SUBJECT, GridColumn[Any]("read from", lambda rename: code(rename.renamed_to))]
        yield Section("Renames", Grid(self.result.renames, columns))


class HistoryView(View[HistoryResult]):
    title = "Schema history"

    def summary_lines(self) -> Iterator[str]:
        result = self.result
        counts = f"{plural(len(result.snapshots), 'schema profile')}, {plural(len(result.changes), 'change')}"
        yield f"History of {plural(len(result.relations), 'table')}: {counts}."

    def sections(self) -> Iterator[Section]:
        lifetimes = Grid(
            self.result.columns,
            [
                *_SUBJECT,
                GridColumn("type", lambda column: code(column.data_type)),
                GridColumn("first seen (UTC)", lambda column: _time(column.first_seen), css="tight muted"),
                GridColumn("gone (UTC)", lambda column: _time(column.gone_at), css="tight muted"),
            ],
        )
        bases = Grid(
            self.result.bases,
            [
                GridColumn("from (UTC)", lambda base: _time(base.at), css="tight muted"),
                GridColumn("table", lambda base: code(base.table)),
                GridColumn("how", lambda base: base.event),
                GridColumn("columns", _base_columns, css="prose"),
            ],
        )
        yield Section("Changes", _events(self.result.changes))
        yield Section("Columns", lifetimes)
        yield Section("Bases", bases)


def _changes(changes: Sequence[SchemaChange]) -> Grid[SchemaChange]:
    return Grid(
        changes,
        [
            *_SUBJECT,
            GridColumn("severity", lambda change: badge(change.severity, _SEVERITY_TONES[change.severity])),
            *_CHANGE,
            GridColumn(
                "since (UTC)",
                lambda change: _time(change.since),
                optional=True,
                within="change",
                around="Since {} UTC",
                css="note",
            ),
            GridColumn("note", _note, optional=True, within="change", css="note"),
            GridColumn("Impact", _impact, optional=True, in_text="list", css="prose"),
        ],
        subject=_subject,
    )


def _events(events: Sequence[ChangeEvent]) -> Grid[ChangeEvent]:
    return Grid(events, [GridColumn("when (UTC)", lambda row: _time(row.at), css="tight muted"), *_SUBJECT, *_CHANGE])


def _subject(change: SchemaChange) -> str:
    return ".".join(filter(None, [change.table, change.column]))


def _note(change: SchemaChange) -> Inline:
    """Return what the other cells do not say. A log's table has no room for the subject that they have named."""
    if change.renamed_to:
        return "perhaps renamed to ", code(change.renamed_to)
    said = {"table_unreadable": " ", "default_served": " is ", "table_missing": " is missing"}.get(change.change)
    rest = change.detail.removeprefix(_subject(change) + said).lstrip(": ") if said else None
    return element("span", change.detail, text=rest) if rest else None


def _impact(change: SchemaChange) -> Inline:
    if not (impact := change.impact):
        return None
    groups = {
        "read by": names(list(map(_model, impact.models)), 10),
        "downstream": names(impact.descendants, 10),
        "exposures": names(impact.exposures, 10),
        "failing tests": names(impact.failing_tests, 10),
    }
    if impact.models and impact.people is not None:
        people, queries = plural(impact.people, "person", "people"), plural(impact.queries or 0, "query", "queries")
        groups["queried by"] = f"{people}, in {queries}"
    # That no model reads something is news only if the change could do harm.
    unread = muted("no model reads it") if not impact.models and change.reaches("warning") else None
    return lines([unread, *((muted(title), " ", items) for title, items in groups.items() if items)], "; ")


def _model(model: ModelImpact) -> Inline:
    notes = filter(None, [model.default and f"gets {model.default}", _EVIDENCE.get(model.evidence)])
    status = badge(model.status.replace("_", " "), _IMPACT_TONES[model.status])
    return code(model.model), aside((status, *(muted(", ", note) for note in notes)))


def _base_columns(base: BaseVersion) -> str:
    return ", ".join(f"{each.column} {each.data_type}{' (retired)' * each.retired}" for each in base.columns) or "none"


def _time(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if moment else None
