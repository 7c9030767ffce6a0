"""Go through a log's entries in one pass, for any number of models."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.name_changes import ObjectName, ObjectRename, may_change
from airflow_dbt_audit.sql_analysis.resolver import Reads
from airflow_dbt_audit.sql_analysis.table_words import TableWords
from airflow_dbt_audit.usage.attribution.attributor import Attribution, Attributor, ExecutionFacts
from airflow_dbt_audit.usage.attribution.backups import Backups
from airflow_dbt_audit.usage.attribution.evidence import Evidence, Executions
from airflow_dbt_audit.usage.attribution.former_names import NameHistory
from airflow_dbt_audit.usage.attribution.prepared_statements import PreparedStatements
from airflow_dbt_audit.usage.attribution.rebuilt_columns import RebuiltColumns
from airflow_dbt_audit.usage.attribution.repeated_shapes import RepeatedShapes
from airflow_dbt_audit.usage.attribution.truncated_queries import ONLY_VALUES, SHORTEST_CUT, TruncatedQueries
from airflow_dbt_audit.usage.logs.background_scans import SCAN_SHAPE, scan_certainty
from airflow_dbt_audit.usage.logs.doubts import DoubtCause
from airflow_dbt_audit.usage.logs.entries import MIXED, TOOL, USER, LogEntry, session_reader
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY, to_micros

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

_MAX_GROUPS = 10_000
_PROGRESS_SECONDS = 10
#: A doubt of these kinds comes from a logged query that names the table.
_NAMING_DOUBTS = frozenset(
    {DoubtCause.MIXED, DoubtCause.NO_SCHEMA, DoubtCause.UNSETTLED, DoubtCause.DEFINITION, DoubtCause.MERGED_SCAN}
)
_NO_TABLES: frozenset[Relation] = frozenset()


class ReadCounter:
    """Entries that read the same things are grouped first, and credited to models and columns only once."""

    def __init__(
        self, catalog: ModelCatalog, query_log: QueryLog, on_tool_statement: Callable[[str, Namespace, int], None]
    ) -> None:
        """:param on_tool_statement: is given the text, session and last time of each statement that is not a user's."""
        self._log, self._on_tool_statement, arguments = query_log, on_tool_statement, query_log.arguments
        self._start, self._end = to_micros(arguments.start), to_micros(arguments.end)
        self.evidence = Evidence(catalog.models, query_log)
        #: People's queries in the window read these known tables or might, whether they are checked or not.
        self.queried: set[Relation] = set()
        self.resolver = catalog.resolver
        self.attributor = Attributor(catalog, self.resolver, query_log.merges_tables)
        self._words = partial(TableWords, names=catalog.dialect.names)
        known = [table.relation for table in catalog.tables]
        self._model_words, self._known_words = self._words(self.evidence.by_table), self._words(known)
        self._session = session_reader(known, self.evidence.by_table)
        self.backups = Backups(catalog, query_log.relation)
        self._truncated = TruncatedQueries(query_log, self.resolver.is_unfinished)
        self._history = NameHistory(catalog, self.resolver, query_log.keeps_first_text)
        self._prepared, self._rebuilt = PreparedStatements(), RebuiltColumns(catalog.tables, self.resolver)
        self._groups: dict[tuple[Any, ...], Executions] = {}
        self._shapes = RepeatedShapes(self._facts_of_shape, self._end)
        self._entries_read, self._progress_due = 0, time.monotonic() + _PROGRESS_SECONDS

    def read_window(self) -> None:
        """Count what users ran in the window."""
        add = partial(self._add, in_window=True)
        self._log.read_window(lambda entries: add(self.backups.without_dumps(entries)), self._take_repeated)
        add(self.backups.exports())
        self._credit(chain(self._pop_groups(), self._shapes.sums()), in_window=True)

    def look_back(self, tables: Collection[Relation], more_words: Sequence[str]) -> None:
        """Learn from the other entries when some tables existed and were last read, and what names they had."""
        words = self._with_views(tables)
        self._log.read_rest(
            [*words.patterns, *more_words], lambda entries: self._add(self._relevant(entries, words), in_window=False)
        )
        self._credit(self._pop_groups(), in_window=False)
        for old, new, at in self._log.renames:
            self._history.note_rename(ObjectRename(ObjectName(*old), ObjectName(*new)), to_micros(at))
        self._doubt_former_reads(tables)
        for found, executions in chain(self._prepared.doubts(), self._rebuilt.doubts()):
            self.evidence.doubt(found, executions)
        for entry in self._truncated.entries():
            self.evidence.doubt(Attribution(doubts_all=DoubtCause.CUT), self._executions(entry))
        self._settle_by_counters()

    def _with_views(self, tables: Iterable[Relation]) -> TableWords:
        return self._words({each for table in tables for each in (table, *self.attributor.views_over.get(table, ()))})

    def _settle_by_counters(self) -> None:
        """The warehouse's counters end all doubt about the log, but do not overrule a query that names the table."""
        models = self.evidence.by_table
        unnamed = {table for table, model in models.items() if not model.doubts.keys() & _NAMING_DOUBTS}
        if self._log.shortfall or self.evidence.doubts or any(models[table].doubts for table in unnamed):
            for table in self._log.unread_tables() & unnamed:
                models[table].is_unread = True

    def _relevant(self, entries: Iterable[LogEntry], words: TableWords) -> Iterator[LogEntry]:
        for entry in entries:
            text = entry.text or ""
            if entry.first is None or entry.last is None:
                continue
            if may_change(text):
                reads = self.resolver.resolve(text, self._session(entry.database, entry.schema, entry.user))
                self._history.note(reads, entry.first, entry.last, is_tools=entry.sender != USER)
                self._prepared.note_definitions(reads)
            # Those of tools go through a closer test of their own.
            if entry.first <= self._end and (entry.sender == TOOL or self._may_read(text, words)):
                yield entry

    def _may_read(self, text: str, words: TableWords) -> bool:
        return bool(words.mentioned_in(text)) and not self.backups.match_dump(text)

    def _doubt_former_reads(self, tables: Collection[Relation]) -> None:
        """Read the window again, but only if a name that matters has changed its meaning."""
        if not (names := self._history.former_names(tables, self._start)):
            return
        resolver, words = self._history.resolver_with(names), self._with_views(former.name for former in names)

        def doubt(entries: Iterable[LogEntry]) -> None:
            for entry in self._with_progress(entries):
                if entry.calls and entry.sender != TOOL and self._may_read(entry.text or "", words):
                    session = self._session(entry.database, entry.schema, entry.user)
                    reads, found = resolver.resolve(entry.text or "", session), Attribution()
                    for former in names:
                        if former.is_read(reads, entry.first or self._start, entry.last or self._end):
                            found.doubt(former.cause, former.tables, former.columns)
                    self.evidence.doubt(found, self._executions(entry))

        self._log.read_window(doubt)

    def _executions(self, entry: LogEntry) -> Executions:
        first, last = min(entry.first or self._end, self._end), min(entry.last or self._end, self._end)
        executions = Executions(entry.text or "", first, last)
        executions.add(entry.user, int(entry.calls), first, last)
        return executions

    def _add(self, entries: Iterable[LogEntry], *, in_window: bool) -> None:
        for entry in self._with_progress(entries):
            if entry.sender == TOOL or not entry.calls:
                self._note_tool_statement(entry)
            elif (
                entry.first
                and self._log.arguments.ignore_scans != "none"
                and (scan := scan_certainty(entry.text or ""))
            ):
                self._note_scan(entry, in_window, is_sure=scan == "sure")
            else:
                self._group(entry, in_window)

    def _note_scan(self, entry: LogEntry, in_window: bool, *, is_sure: bool) -> None:
        executions, session = self._executions(entry), self._session(entry.database, entry.schema, entry.user)
        reads = self.resolver.resolve(executions.text, session)
        self._note_existence(reads, reads.direct, executions.first)
        if not in_window:
            return
        self.evidence.count_scans(reads.all_tables, executions.calls)
        if self._log.keeps_first_text or not (is_sure or self._log.arguments.ignore_scans == "likely"):
            cause = DoubtCause.MERGED_SCAN if self._log.keeps_first_text else DoubtCause.SCAN
            namesakes = self._namesakes_in(executions.text, reads) if self._log.merges_tables else _NO_TABLES
            facts = ExecutionFacts(reads, entry.kind, entry.referenced, bool(session.schemas), cause, namesakes, False)
            self.evidence.doubt(self.attributor.attribute(facts), executions)

    def _take_repeated(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if self._shapes.is_full:
            self._credit(self._shapes.sums(), in_window=True)
        left = self._shapes.take(rows)
        self._note_progress(len(rows) - len(left))
        return left

    def _facts_of_shape(self, entry: LogEntry, marked: str) -> ExecutionFacts | None:
        """Return what :meth:`_group` would find for each entry of this shape, unless one needs a closer look."""
        text, session = entry.text or "", self._session(entry.database, entry.schema, entry.user)
        is_special = _is_hidden(text) or ONLY_VALUES.match(marked) or self.backups.match_dump(text)
        if is_special or SCAN_SHAPE.fullmatch(marked) or entry.referenced or self._log.merges_tables:
            return None
        if (reads := self.resolver.resolve_marked(text, marked, session)) is None:
            return None
        return ExecutionFacts(reads, entry.kind, None, bool(session.schemas), None, _NO_TABLES, False)

    def _with_progress(self, entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
        for count, entry in enumerate(entries, 1):
            yield entry
            if count % 100 == 0:
                self._note_progress(100)

    def _note_progress(self, entries: int) -> None:
        self._entries_read += entries
        if time.monotonic() > self._progress_due:
            read, parsed = f"{self._entries_read:,}", f"{self.resolver.parsed:,}"
            log.info("Read %s log entries so far, and parsed %s.", read, parsed)
            self._progress_due = time.monotonic() + _PROGRESS_SECONDS

    def _note_tool_statement(self, entry: LogEntry) -> None:
        """dbt's statements are many and long, so one is parsed only if it could make a model older."""
        if (at := entry.first) is None or at > self._end:
            return
        text, session = entry.text or "", self._session(entry.database, entry.schema, entry.user)
        if entry.calls:
            self._on_tool_statement(text, session, entry.last or at)
        mentioned = self._model_words.mentioned_in(text)
        self._truncated.note_tools(text)
        self._rebuilt.note_build(text, session, mentioned, at)
        if any((seen := self.evidence.by_table[table].first_seen) is None or seen > at for table in mentioned):
            self._note_existence(self.resolver.resolve(text, session), mentioned, at)

    def _note_existence(self, reads: Reads, mentioned: Iterable[Relation], at: int) -> None:
        # A read through a view is no evidence of age, since the view may have led elsewhere then.
        for table in (reads.direct | reads.other | reads.builds | reads.probed).intersection(mentioned):
            self.evidence.note_existence(table, at)

    def _group(self, entry: LogEntry, in_window: bool) -> None:
        """This runs for every row of a log, so it builds only a plain tuple: the fields of :class:`ExecutionFacts`."""
        sender, user, _, _, database, schema, kind, referenced, text, calls, first, last = entry
        text, session = text if text and not text.isspace() else "", self._session(database, schema, user)
        reads = self.resolver.resolve(text, session)
        flaw = DoubtCause.HIDDEN if _is_hidden(text) else DoubtCause.MIXED if sender == MIXED else None
        if first is None or last is None:
            flaw, first, last = flaw or DoubtCause.NO_TIME, self._end, self._end
        elif last > self._end:
            # The calls of a snapshot that was taken after the window's end may still lie within it.
            first, last = min(first, self._end), self._end
        is_long = len(text) >= self._truncated.longest.get(last // MICROS_A_DAY, SHORTEST_CUT)
        if (is_long or not text.isascii()) and in_window and not self.attributor.is_on_record(referenced):
            self._truncated.note(entry, text, last)
        names_all = bool(referenced and text and "*" not in text)
        namesakes = self._namesakes_in(text, reads) if self._log.merges_tables else _NO_TABLES
        facts = (reads, kind, referenced, bool(session.schemas), flaw, namesakes, names_all)
        if (executions := self._groups.get(facts)) is None:
            if len(self._groups) >= _MAX_GROUPS:
                self._credit(self._pop_groups(), in_window)
            executions = self._groups[facts] = Executions(text, first, last)
        executions.add(user, int(calls), first, last)

    def _namesakes_in(self, text: str, reads: Reads) -> frozenset[Relation]:
        if self.resolver.reads_nothing(text):
            return _NO_TABLES
        named = [relation for relation in self._known_words.mentioned_in(text) if relation not in reads.direct]
        return frozenset(each for relation in named for each in (relation, *self.resolver.under(relation)))

    def _pop_groups(self) -> Iterable[tuple[tuple[Any, ...], Executions]]:
        groups, self._groups = self._groups, {}
        return groups.items()

    def _credit(self, groups: Iterable[tuple[tuple[Any, ...], Executions]], in_window: bool) -> None:
        for fields, executions in groups:
            facts = ExecutionFacts(*fields)
            found = self.attributor.attribute(facts)
            if facts.flaw is not DoubtCause.NO_TIME:
                self._note_existence(facts.reads, self._model_words.mentioned_in(executions.text), executions.first)
            self.evidence.note_last_reads(found, executions)
            if in_window:
                self._count(facts, found, executions)

    def _count(self, facts: ExecutionFacts, found: Attribution, executions: Executions) -> None:
        self.evidence.queries_read += executions.calls
        self.evidence.queries_not_understood += executions.calls if facts.flaw or not facts.reads.understood else 0
        self._history.note(facts.reads, executions.first, executions.last, is_tools=facts.flaw is DoubtCause.MIXED)
        self._prepared.note(facts.reads, executions)
        self._rebuilt.note_read(facts.reads, executions)
        if self._log.keeps_first_text and self._log.arguments.count_star is False:
            found.doubt(DoubtCause.STAR, (), found.star)
        self.queried.update(found.direct, found.indirect, found.other, found.doubted_tables)
        self.evidence.count(found, executions)
        self.evidence.doubt(found, executions)


def _is_hidden(text: str) -> bool:
    """A log that hides a text leaves it empty, or writes a mark such as <redacted>. No statement starts so."""
    return not text or text[0] == "<" or text.isspace()
