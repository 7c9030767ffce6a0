"""Add up a log's entries in one pass, for any number of models."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis import Reads, Resolver
from airflow_dbt_audit.sql_analysis.renames import Path, Rename, may_change
from airflow_dbt_audit.usage.attribution.attributor import Attribution, Attributor, Facts
from airflow_dbt_audit.usage.attribution.backups import Backups, is_dump
from airflow_dbt_audit.usage.attribution.evidence import Batch, Cause
from airflow_dbt_audit.usage.attribution.former_names import Former, NameHistory
from airflow_dbt_audit.usage.attribution.prepared_statements import PreparedStatements
from airflow_dbt_audit.usage.attribution.read_counts import Ledger
from airflow_dbt_audit.usage.attribution.rebuilt_columns import RebuiltColumns
from airflow_dbt_audit.usage.logs.entries import MIXED, TOOL, USER, Entry
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.logs.senders import sender_by_patterns, sessions
from airflow_dbt_audit.usage.logs.table_words import Keywords
from airflow_dbt_audit.usage.logs.truncated_queries import SHORTEST_CUT, CutTexts
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.usage.model_selection import Model
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.usage_log import MICROS_A_DAY, to_micros

log = logging.getLogger(__name__)

_MAX_BATCHES = 10_000
_PROGRESS_SECONDS = 10
_PROGRESS_ENTRIES = 100_000
_HIDDEN_TEXTS = ("", "<insufficient privilege>", "<redacted>")
_NAMING_DOUBTS = frozenset({Cause.MIXED, Cause.NO_SCHEMA, Cause.UNSETTLED, Cause.DEFINITION})
_NO_TABLES: frozenset[Relation] = frozenset()


class Tally:
    """Entries that read the same things are gathered first, and handed out to models and columns only once."""

    def __init__(
        self,
        dialect: Dialect,
        models: Sequence[Model],
        surroundings: Surroundings,
        source: QueryLog,
        options: UsageArguments,
    ) -> None:
        self.ledger = Ledger(models, options.count_star)
        self.queries_read = self.queries_not_understood = 0
        self.resolver = Resolver(dialect, surroundings.tables)
        #: Is given the text, session and last time of each statement that is not a user's.
        self.on_tool_statement: Callable[[str, Namespace, int], None] = lambda *_: None
        self._source = source
        self._known = [table.relation for table in surroundings.tables]
        self._attributor = Attributor(dialect.usage, self.resolver, surroundings, source.merges_tables)
        self._sender = sender_by_patterns(options, source.keeps_first_text)
        self._session = sessions(self._known, self.ledger.models)
        self._keywords = Keywords(self.ledger.models)
        self._known_keywords, self._merges_tables = Keywords(self._known), source.merges_tables
        self._start, self._end = to_micros(options.start), to_micros(options.end)
        self._backups = Backups(source, dialect.names)
        self._cuts = CutTexts(source, self.resolver.is_unfinished)
        self._longest = self._cuts.longest
        self._history = NameHistory(dialect, surroundings.tables, self.resolver, source.keeps_first_text)
        self._prepared, self._rebuilt = PreparedStatements(), RebuiltColumns(surroundings.tables, self.resolver)
        self._star_may_be_list = source.keeps_first_text and options.count_star is False
        self._batches: dict[tuple[Any, ...], Batch] = {}

    def read_window(self) -> None:
        """Count what users ran in the window, and note what the log may lack."""
        self._add(self._backups.without_dumps(self._source.window()), in_window=True)
        self._add(self._backups.exports(), in_window=True)
        for relation, reason in self._source.doubted.items():
            self.ledger.doubt_models(reason, [relation])

    def look_back(self, models: Collection[Relation], words: Sequence[str]) -> None:
        """Learn from the other entries when some models existed and were last read, and what names they had."""
        keywords = Keywords({relation for model in models for relation in (model, *self.views_over(model))})
        self._add(self._relevant(self._source.rest([*keywords.words, *words]), keywords), in_window=False)
        for old, new, at in self._source.renames:
            self._history.note_rename(Rename(Path(*old), Path(*new)), to_micros(at))
        if formers := self._history.formers(models, self._start):
            self._doubt_former_reads(formers)
        for entry in self._cuts.found():
            self._doubt(entry, Attribution(doubts_all=Cause.CUT))
        for found, batch in (*self._prepared.doubts(), *self._rebuilt.doubts()):
            self.ledger.doubt(found, batch)
        self._settle_by_counters()

    def _settle_by_counters(self) -> None:
        """They do not overrule a logged query that names the table."""
        models = self.ledger.models
        unnamed = {relation for relation, model in models.items() if not model.doubts.keys() & _NAMING_DOUBTS}
        if self._source.shortfall() or self.ledger.doubts or any(models[relation].doubts for relation in unnamed):
            self.ledger.prove_unread(self._source.unread() & unnamed)

    def _relevant(self, entries: Iterable[Entry], keywords: Keywords) -> Iterator[Entry]:
        for entry in entries:
            text = entry.text or ""
            if entry.first is None or entry.last is None:
                continue
            if may_change(text):
                reads = self.resolver.resolve(text, self._session(entry.database, entry.schema, entry.user))
                self._history.note(reads, entry.first, entry.last, is_tools=self._sender(entry) != USER)
                self._prepared.note_definitions(reads)
            # Those of tools go through a closer test of their own.
            if entry.first <= self._end and (
                entry.sender == TOOL or (keywords.mentioned_in(text) and not is_dump(text))
            ):
                yield entry

    def _doubt_former_reads(self, formers: Sequence[Former]) -> None:
        """Reads the window again, which it takes only after a name that matters has changed its meaning."""
        resolver, names = self._history.resolver_with(formers), {former.name for former in formers}
        keywords = Keywords({*names, *(view for name in names & {*self._known} for view in self.views_over(name))})
        for entry in self._with_progress(self._source.window()):
            text = entry.text or ""
            if not entry.calls or is_dump(text) or not keywords.mentioned_in(text) or self._sender(entry) == TOOL:
                continue
            reads = resolver.resolve(text, self._session(entry.database, entry.schema, entry.user))
            found = Attribution()
            for former in formers:
                if former.is_read(reads, entry.first or self._start, entry.last or self._end):
                    found.doubt(former.cause, former.tables, former.columns)
            self._doubt(entry, found)

    def _doubt(self, entry: Entry, found: Attribution) -> None:
        first, last = min(entry.first or self._end, self._end), min(entry.last or self._end, self._end)
        batch = Batch(entry.text or "", first, last)
        batch.add(entry.user, int(entry.calls), first, last)
        self.ledger.doubt(found, batch)

    def _add(self, entries: Iterable[Entry], *, in_window: bool) -> None:
        for entry in self._with_progress(entries):
            sender = self._sender(entry)
            if sender == TOOL or not entry.calls:
                self._sight(entry)
            else:
                self._gather(entry, sender, in_window)
        self._hand_out(in_window)

    def views_over(self, relation: Relation) -> Sequence[Relation]:
        """The views and functions that read a table or might, at any depth."""
        return self._attributor.views_over[relation]

    def _with_progress(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        due = time.monotonic() + _PROGRESS_SECONDS
        for count, entry in enumerate(entries, 1):
            yield entry
            if count % _PROGRESS_ENTRIES == 0 or time.monotonic() > due:
                log.info("Read %s log entries so far, and parsed %s.", f"{count:,}", f"{self.resolver.parsed:,}")
                due = time.monotonic() + _PROGRESS_SECONDS

    def _sight(self, entry: Entry) -> None:
        """dbt's statements are many and long, so one is parsed only if it could make a model older."""
        if entry.first is None or entry.first > self._end:
            return
        session = self._session(entry.database, entry.schema, entry.user)
        if entry.calls:
            self.on_tool_statement(entry.text or "", session, entry.last or entry.first)
        at, mentioned = entry.first, self._keywords.mentioned_in(entry.text or "")
        self._cuts.note_tools(entry.text or "")
        self._rebuilt.note_build(entry.text or "", session, mentioned, at)
        if any((seen := self.ledger.models[relation].first_seen) is None or seen > at for relation in mentioned):
            self._note_names(self.resolver.resolve(entry.text or "", session), mentioned, at)

    def _note_names(self, reads: Reads, mentioned: Iterable[Relation], at: int) -> None:
        # A read through a view is no evidence of age, since the view may have led elsewhere then.
        for relation in mentioned:
            if any(relation in each for each in (reads.direct, reads.other, reads.builds, reads.probed)):
                self.ledger.models[relation].seen(at)

    def _gather(self, entry: Entry, sender: str, in_window: bool) -> None:
        """Runs for every row of a log, so it builds no more than a plain tuple: the fields of :class:`Facts`."""
        _, user, _, _, database, schema, kind, referenced, text, calls, first, last = entry
        text, session = text if text and not text.isspace() else "", self._session(database, schema, user)
        reads = self.resolver.resolve(text, session)
        flaw = Cause.HIDDEN if text in _HIDDEN_TEXTS else Cause.MIXED if sender == MIXED else None
        if first is None or last is None:
            flaw, first, last = flaw or Cause.NO_TIME, self._end, self._end
        elif last > self._end:
            # The calls of a snapshot that was taken after the window's end may still lie within it.
            first, last = min(first, self._end), self._end
        is_long = len(text) >= self._longest.get(last // MICROS_A_DAY, SHORTEST_CUT)
        if (is_long or not text.isascii()) and in_window and not self._attributor.is_on_record(referenced):
            self._cuts.note(entry, text, last)
        names_all = bool(referenced and text and "*" not in text)
        namesakes = self._namesakes_in(text, reads) if self._merges_tables else _NO_TABLES
        facts = (reads, kind, referenced, bool(session.schemas), flaw, namesakes, names_all)
        if (batch := self._batches.get(facts)) is None:
            if len(self._batches) >= _MAX_BATCHES:
                self._hand_out(in_window)
            batch = self._batches[facts] = Batch(text, first, last)
        batch.add(user, int(calls), first, last)

    def _namesakes_in(self, text: str, reads: Reads) -> frozenset[Relation]:
        if self.resolver.reads_nothing(text):
            return _NO_TABLES
        named = [relation for relation in self._known_keywords.mentioned_in(text) if relation not in reads.direct]
        return frozenset(each for relation in named for each in (relation, *self.resolver.under(relation)))

    def _hand_out(self, in_window: bool) -> None:
        for fields, batch in self._batches.items():
            facts = Facts(*fields)
            found = self._attributor.attribute(facts)
            if facts.flaw is not Cause.NO_TIME:
                self._note_names(facts.reads, self._keywords.mentioned_in(batch.text), batch.first)
            self.ledger.note_last_reads(found, batch)
            if in_window:
                self.queries_read += batch.calls
                self.queries_not_understood += batch.calls if facts.flaw or not facts.reads.understood else 0
                self._history.note(facts.reads, batch.first, batch.last, is_tools=facts.flaw is Cause.MIXED)
                self._prepared.note(facts.reads, batch)
                self._rebuilt.note_read(facts.reads, batch)
                if self._star_may_be_list:
                    found.doubt(Cause.STAR, (), found.star)
                self.ledger.count(found, batch)
                self.ledger.count_other_columns(found.other_named, found.other_star, batch)
                self.ledger.doubt(found, batch)
        self._batches.clear()
