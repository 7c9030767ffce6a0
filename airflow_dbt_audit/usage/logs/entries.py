"""Build the queries that exclude, narrow and group a log's entries in the warehouse."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.sql_analysis.name_changes import MAY_CHANGE
from airflow_dbt_audit.sql_analysis.readers.probes import MAY_PROBE
from airflow_dbt_audit.usage.logs.background_scans import MAY_SCAN
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY, LogSql, Period, to_micros, union_all

if TYPE_CHECKING:
    import pyarrow as pa

#: A statement is a user's; or dbt's, ours or an excluded user's; or either, where a log keeps one text for both.
USER, TOOL, MIXED = "user", "tool", "mixed"


class LogEntry(NamedTuple):
    """An entry stands for executions, within one day if in the window, that read the same things for the same user."""

    sender: str
    user: str | None
    tag: str | None
    script: str | None
    database: str | None
    schema: str | None
    kind: str | None
    referenced: str | None
    text: str | None
    calls: int
    first: int | None
    last: int | None


class LoggedWrite(NamedTuple):
    """A text that may write a table ran this often in the window, and cost this much in all."""

    text: str
    user: str | None
    database: str | None
    schema: str | None
    calls: int
    seconds: float | None
    bytes_billed: float | None
    credits: float | None

    @property
    def figures(self) -> tuple[float | None, ...]:
        return self.seconds, self.bytes_billed, self.credits


#: This does what ``LogEntry._make`` does, without a call in Python for every row.
as_entry = partial(tuple.__new__, LogEntry)


def entries_of(rows: pa.RecordBatch) -> Iterator[LogEntry]:
    columns = ([None] * len(each) if each.null_count == len(each) else each.to_pylist() for each in rows.columns)
    return map(as_entry, zip(*columns, strict=True))


# A log that keeps one text for many executions may drop a leading comment. dbt's builds and tests still have these
# names. A person's query may share the entry of a test, but nobody else builds under dbt's temporary names.
_DBT_BUILD, _DBT_QUERY = "__dbt_(tmp|backup)", "__dbt_sbq|dbt_internal_test"
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)
_SENT = """
SELECT {sender} AS sender, {user} AS user_name, {tag} AS tag_text, {script} AS script_text, e.database_name,
  e.schema_name, e.statement_kind, e.referenced, e.query_text, e.calls, e.at_micros, e.entry_id, e.in_window,
  {shape} AS shape_key, {day} AS day_number
FROM {entries} AS e WHERE NOT COALESCE(e.is_failed, FALSE) AND {narrowed}
"""
_KEYS = "sender, user_name, tag_text, script_text, database_name, schema_name, statement_kind, referenced"
# The key that tells most rows apart comes first, so that a sort seldom has to compare the others.
_GROUPED = f"""
SELECT {_KEYS}, MIN(query_text) AS sample_text,
  COUNT(DISTINCT entry_id) + SUM(CASE WHEN entry_id IS NULL THEN calls ELSE 0 END) AS executions,
  MIN(at_micros) AS first_at, MAX(at_micros) AS last_at
FROM {{sent}} AS s WHERE {{wanted}} GROUP BY shape_key, day_number, {_KEYS}
"""
_ONE_BY_ONE = f"SELECT {_KEYS}, query_text, calls, at_micros, at_micros AS last_at FROM {{sent}} AS s WHERE {{wanted}}"
_WRITTEN = "query_text, user_name, database_name, schema_name"
_WRITES = f"""
SELECT {_WRITTEN}, SUM(calls) AS executions, SUM(seconds_taken) AS all_seconds, SUM(bytes_billed) AS all_bytes,
  SUM(credits_used) AS all_credits
FROM (
  SELECT DISTINCT entry_id, at_micros, {_WRITTEN}, calls, seconds_taken, bytes_billed, credits_used
  FROM {{entries}} AS e WHERE in_window AND calls > 0 AND NOT COALESCE(is_failed, FALSE) AND {{writes}} AND {{mentions}}
) AS s GROUP BY {_WRITTEN}
"""
_MAY_WRITE = "(create|insert|merge|delete|update)[[:space:]]"
# Hashes take less memory than ids, and two that collide are only grouped needlessly.
_REPEATED = "SELECT {hash} AS id_hash FROM {entries} AS r WHERE entry_id IS NOT NULL GROUP BY 1 HAVING COUNT(*) > 1"
# To count is over twice as fast as to group, on Postgres.
_ANY_REPEATED = "SELECT 1 FROM {entries} AS r WHERE entry_id IS NOT NULL HAVING COUNT(*) > COUNT(DISTINCT {hash})"
_IS_REPEATED = "EXISTS (SELECT 1 FROM {repeated} AS h WHERE h.id_hash = {hash})"


class EntryQueries:
    """These queries read logs that lie in one region, as rows that fit :class:`LogEntry`."""

    def __init__(self, dialect: Dialect, logs: Sequence[LogSql], arguments: UsageArguments) -> None:
        self._dialect, self._logs, self._arguments = dialect, logs, arguments
        self._sql, self._window = dialect.template, Period(arguments.start, arguments.end)
        self._no_text = dialect.cast(exp.null(), Kind.TEXT)

    def any_repeated(self) -> str:
        """Query a row if the window may have an execution twice."""
        return self._dialect.sql(_ANY_REPEATED, entries=self._in_window(), hash=self._id_hash("r"))

    def window(self, may_repeat: bool = True) -> str:
        """Query what users ran in the window."""
        day = self._sql("FLOOR(e.at_micros / {day})", day=MICROS_A_DAY)
        sent = self._sent(self._in_window(), user=exp.column("user_name", "e"), day=day, narrowed=exp.true())
        wanted = self._sql("sender <> {tool}", tool=TOOL)
        if not (self._dialect.usage.id_hash and may_repeat):
            return self._dialect.sql(_GROUPED if may_repeat else _ONE_BY_ONE, sent=sent, wanted=wanted)
        hashes = self._sql(_REPEATED, entries=self._in_window(), hash=self._id_hash("r"))
        is_repeated = self._sql(_IS_REPEATED, repeated=hashes, hash=self._id_hash("s"))
        single = self._sql(_ONE_BY_ONE, sent=sent, wanted=exp.and_(wanted, exp.not_(is_repeated)))
        repeated = self._sql(_GROUPED, sent=sent, wanted=exp.and_(wanted, is_repeated))
        return self._dialect.render(union_all([single, repeated]))

    def rest(self, words: Sequence[str]) -> str:
        """Query what :meth:`window` leaves out, at least as far as it has one of the words or changes a name.

        After the window's end only the last kind matters, since the catalog shows names as they are now.
        """
        usage, end = self._dialect.usage, to_micros(self._arguments.end)
        narrows = all(words) and len(words) <= usage.max_words
        # Most rows lie in the window, and in_window tells so without converting their time.
        narrowed = self._sql(
            "CASE WHEN e.in_window OR e.at_micros <= {end} THEN {mentions} ELSE {changes} END",
            end=end,
            mentions=self._matches("LOWER(e.query_text)", "|".join([*words, MAY_CHANGE])) if narrows else exp.true(),
            changes=self._matches("LOWER(e.query_text)", MAY_CHANGE),
        )
        entries = union_all(log.entries(Period(None, _END_OF_TIME), self._window) for log in self._logs)
        # Grouped apart, a statement after the end cannot pass for a read before it.
        sent = self._sent(entries, user=self._no_text, day=self._sql("e.at_micros > {end}", end=end), narrowed=narrowed)
        wanted = self._sql("NOT in_window OR sender = {tool}", tool=TOOL)
        return self._dialect.sql(_ONE_BY_ONE if usage.is_embedded else _GROUPED, sent=sent, wanted=wanted)

    def writes(self, words: Sequence[str]) -> str:
        """Query rows that fit :class:`LoggedWrite`, at least for the window's writes that have one of the words."""
        narrows = all(words) and len(words) <= self._dialect.usage.max_words
        return self._dialect.sql(
            _WRITES,
            entries=union_all(log.with_costs(self._window) for log in self._logs),
            writes=self._matches("LOWER(e.query_text)", _MAY_WRITE),
            mentions=self._matches("LOWER(e.query_text)", "|".join(words)) if narrows else exp.true(),
        )

    def _in_window(self) -> exp.Query:
        return union_all(log.entries(self._window, self._window) for log in self._logs)

    def _id_hash(self, alias: str) -> exp.Expr:
        return self._sql(self._dialect.usage.id_hash or "{id}", id=exp.column("entry_id", alias))

    def _sent(self, entries: exp.Query, **slots: exp.Expr) -> exp.Select:
        return self._sql(
            _SENT,
            entries=entries,
            sender=self._sender(),
            tag=exp.column("tag_text", "e") if self._arguments.tag_pattern else self._no_text,
            script=exp.column("script_text", "e") if self._arguments.comment_pattern else self._no_text,
            shape=self._shape(),
            **slots,
        )

    def _shape(self) -> exp.Expr:
        if self._arguments.comment_pattern:
            return exp.column("query_text", "e")
        return self._sql(
            "CASE WHEN e.shape_hash IS NULL THEN e.query_text WHEN {literals_matter} THEN e.query_text "
            "ELSE e.shape_hash END",
            literals_matter=self._matches(
                "LOWER(e.query_text)", f"{self._dialect.usage.literals_matter}|{MAY_PROBE}|{MAY_SCAN}"
            ),
        )

    def _sender(self) -> exp.Expr:
        arguments, text = self._arguments, self._dialect.literal
        is_tool = [self._sql("e.is_ours")]
        if arguments.exclude_users:
            users = [exp.Lower(this=text(user)) for user in arguments.exclude_users]
            is_tool.append(self._sql("LOWER(TRIM(e.user_name)) IN ({users})", users=users))
        if not arguments.counts_dbt:
            is_tool.append(self._sql("e.is_dbt"))
        is_commented = self._has_comment(TAG if arguments.query_comment_pattern is not None else f"(dbt|{TAG})")
        if self._logs[0].keeps_first_text and not arguments.counts_dbt:
            is_tool.append(self._matches("e.query_text", _DBT_BUILD))
            is_commented = exp.or_(is_commented, self._matches("e.query_text", _DBT_QUERY))
        commented = MIXED if self._logs[0].keeps_first_text else TOOL
        sender = exp.case().when(exp.or_(*is_tool), text(TOOL)).when(is_commented, text(commented))
        return sender.else_(text(USER))

    def _has_comment(self, app: str) -> exp.Expr:
        """Anchored at either end of the text, the comment cannot be inside a string literal."""
        inside = "([^*]|[*]+[^*/])*"
        comment = f'/[*][[:space:]]*[{{]{inside}"app"[[:space:]]*:[[:space:]]*"{app}"{inside}[*]+/'
        pattern = f"^[[:space:]]*{comment}|{comment}[[:space:];]*$"
        template = """{text} LIKE '%"app"%' AND {matches}"""
        texts = ("e.query_text", "e.script_text")
        return exp.or_(
            *(self._sql(template, text=self._sql(text), matches=self._matches(text, pattern)) for text in texts)
        )

    def _matches(self, text: str, pattern: str) -> exp.Expr:
        return self._dialect.usage.matches(self._sql(text), pattern)


def session_reader(known: Collection[Relation], models: Collection[Relation]) -> Callable[..., Namespace]:
    """Return a reader of an entry's database and schema, which may be quoted, qualified, a search path or missing."""
    databases = {relation.database for relation in models}
    only_database = next(iter(databases)) if len(databases) == 1 else None
    schemas = {relation.schema for relation in known}

    @lru_cache(maxsize=4096)
    def namespace(database: str | None, schema: str | None, user: str | None) -> Namespace:
        path = [schema] if schema in schemas else [_bare(item) for item in re.split("[,.]", schema or "")]
        searched = (user if item == "$user" else item for item in path)
        return Namespace(_bare(database or "") or only_database, tuple(filter(None, searched)))

    return namespace


def _bare(name: str) -> str:
    return name.strip().strip("\"'`[]{}")
