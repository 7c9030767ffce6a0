"""Add up a log's entries in one pass, for any number of models."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dialects.base import Dialect
from airflow_dbt_audit.dialects.usage_log import to_micros
from airflow_dbt_audit.reads import Reads, Resolver
from airflow_dbt_audit.usage.attribution import Attributor, Facts
from airflow_dbt_audit.usage.evidence import Batch, Cause
from airflow_dbt_audit.usage.keywords import Keywords
from airflow_dbt_audit.usage.ledger import Ledger
from airflow_dbt_audit.usage.logs import QueryLog
from airflow_dbt_audit.usage.options import Options
from airflow_dbt_audit.usage.scan import MIXED, TOOL, Entry, Scan
from airflow_dbt_audit.usage.scope import Model
from airflow_dbt_audit.usage.senders import sender_by_patterns, sessions
from airflow_dbt_audit.usage.surroundings import Surroundings

log = logging.getLogger(__name__)

_MAX_BATCHES = 10_000
_PROGRESS_SECONDS = 10
_PROGRESS_ENTRIES = 100_000
_HIDDEN_TEXTS = ("", "<insufficient privilege>", "<redacted>")
_NO_TABLES: frozenset[Relation] = frozenset()


class Tally:
    """Entries that read the same things are gathered first, and handed out to models and columns only once."""

    def __init__(
        self, dialect: Dialect, models: Sequence[Model], surroundings: Surroundings, source: QueryLog, options: Options
    ) -> None:
        self.ledger = Ledger(models, options.count_star)
        self.queries_read = self.queries_not_understood = 0
        #: Those not understood for which the warehouse has no record either, so that a cut would hide what they read.
        self.queries_guessed = 0
        self.resolver = Resolver(dialect, surroundings.tables)
        self._source = source
        self._known = [table.relation for table in surroundings.tables]
        self._attributor = Attributor(dialect.usage, self.resolver, surroundings)
        self._sender = sender_by_patterns(options, source.keeps_first_text)
        self._session = sessions(self._known, self.ledger.models)
        self._keywords = Keywords(self.ledger.models)
        self._known_keywords, self._merges_schemas = Keywords(self._known), source.merges_schemas
        self._end = to_micros(options.as_of)
        self._batches: dict[tuple[Any, ...], Batch] = {}

    def read_window(self) -> None:
        """Count what users ran in the window."""
        self._add(self._source.entries(Scan.window), in_window=True)

    def look_back(self, models: Collection[Relation]) -> None:
        """Learn from earlier entries, and from tools' entries, when some models existed and were last read."""
        keywords = Keywords({relation for model in models for relation in (model, *self.views_over(model))})
        entries = self._source.entries(lambda scan: scan.rest(keywords.words))
        # Those of tools go through a closer test of their own.
        relevant = (entry for entry in entries if entry.sender == TOOL or keywords.mentioned_in(entry.text or ""))
        self._add(relevant, in_window=False)

    def _add(self, entries: Iterable[Entry], *, in_window: bool) -> None:
        for entry in self._with_progress(entries):
            sender = self._sender(entry)
            if sender == TOOL or not entry.calls:
                self._sight(entry)
            elif in_window or entry.first is not None:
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
        at, mentioned = entry.first, self._keywords.mentioned_in(entry.text or "")
        if any((seen := self.ledger.models[relation].first_seen) is None or seen > at for relation in mentioned):
            session = self._session(entry.database, entry.schema, entry.user)
            self._note_names(self.resolver.resolve(entry.text or "", session), mentioned, at)

    def _note_names(self, reads: Reads, mentioned: Iterable[Relation], at: int) -> None:
        # A read through a view is no evidence of age, since the view may have led elsewhere then.
        for relation in mentioned:
            if relation in reads.direct or relation in reads.other or relation in reads.builds:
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
        names_all = bool(referenced and text and "*" not in text)
        namesakes = self._namesakes_in(text, reads) if self._merges_schemas else _NO_TABLES
        facts = (reads, kind, referenced, bool(session.schemas), flaw, namesakes, names_all)
        if (batch := self._batches.get(facts)) is None:
            if len(self._batches) >= _MAX_BATCHES:
                self._hand_out(in_window)
            batch = self._batches[facts] = Batch(text, first, last)
        batch.add(user, int(calls), first, last)

    def _namesakes_in(self, text: str, reads: Reads) -> frozenset[Relation]:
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
                self.queries_guessed += 0 if facts.reads.understood or facts.referenced else batch.calls
                self.ledger.count(found, batch)
                self.ledger.doubt(found, batch)
        self._batches.clear()
