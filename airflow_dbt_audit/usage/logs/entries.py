"""The queries that exclude, narrow and group a log's entries in the warehouse."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.sql_analysis.probes import MAY_PROBE
from airflow_dbt_audit.sql_analysis.renames import MAY_CHANGE
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.usage_log import MICROS_A_DAY, LogSql, Period, to_micros

#: Who sent a statement: a user; dbt, this package or an excluded user; or either, where a log keeps one text for both.
USER, TOOL, MIXED = "user", "tool", "mixed"


class Entry(NamedTuple):
    """Executions, within one day if in the window, that read the same things for the same user."""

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


# With these, two texts that differ only in a literal may read different things.
_LITERALS_MATTER = (
    f"immediate|[*][[:space:]]+ilike|(identifier|table|columns|query|crosstab|reference)[[:space:]]*[(]|{MAY_PROBE}"
)
# From Postgres 18, pg_stat_statements drops a leading comment. dbt's builds and tests still have these names.
# A person's query may share the entry of a test, but nobody else builds under dbt's temporary names.
_DBT_BUILD, _DBT_QUERY = "__dbt_(tmp|backup)", "__dbt_sbq|dbt_internal_test"
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)
_SENT = """
SELECT {sender} AS sender, {user} AS user_name, {tag} AS tag_text, {script} AS script_text, e.database_name,
  e.schema_name, e.statement_kind, e.referenced, e.query_text, e.calls, e.at_micros, e.entry_id,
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
_ONE_BY_ONE = f"SELECT {_KEYS}, query_text, calls, at_micros, at_micros FROM {{sent}} AS s WHERE {{wanted}}"
# Hashes take less memory than ids, and two that collide are only grouped needlessly.
_IS_REPEATED = """
entry_id IS NOT NULL AND HASH(entry_id) IN (SELECT HASH(r.entry_id) FROM {entries} AS r GROUP BY 1 HAVING COUNT(*) > 1)
"""


class Scan:
    """Reads logs that lie in one region, as rows that fit :class:`Entry`."""

    def __init__(self, dialect: Dialect, logs: Sequence[LogSql], options: UsageArguments) -> None:
        self._dialect, self._logs, self._options = dialect, logs, options
        self._sql = dialect.template
        # Users' patterns are applied in Python, since no two warehouses read a regular expression alike.
        self._has_comment_pattern = bool(options.comment_pattern)

    def window(self) -> str:
        """What users ran in the window."""
        entries = self._entries(Period(self._options.start, self._options.end))
        day = self._sql("FLOOR(e.at_micros / {day})", day=MICROS_A_DAY)
        sent = self._sent(entries, user=exp.column("user_name", "e"), day=day, narrowed=exp.true())
        wanted = self._sql("sender <> {tool}", tool=TOOL)
        if not self._dialect.usage.embedded:
            return self._dialect.sql(_GROUPED, sent=sent, wanted=wanted)
        # Grouping would hold every text in our own memory, so only rows that repeat an execution are grouped.
        is_repeated = self._sql(_IS_REPEATED, entries=entries)
        single = self._sql(_ONE_BY_ONE, sent=sent, wanted=exp.and_(wanted, exp.not_(is_repeated)))
        repeated = self._sql(_GROUPED, sent=sent, wanted=exp.and_(wanted, is_repeated))
        return self._dialect.render(exp.union(single, repeated, distinct=False))

    def rest(self, keywords: Sequence[str]) -> str:
        """What :meth:`window` leaves out, at least as far as it holds a keyword or a wildcard or changes a name.

        After the window's end only the last kind matters, since the catalog shows names as they are now.
        """
        narrows = all(keywords) and len(keywords) <= self._dialect.usage.max_keywords
        words = "|".join([*keywords, "[*]`", MAY_CHANGE])
        narrowed = self._sql(
            "CASE WHEN e.at_micros > {end} THEN {changes} ELSE {mentions} END",
            end=to_micros(self._options.end),
            changes=self._matches("LOWER(e.query_text)", MAY_CHANGE),
            mentions=self._matches("LOWER(e.query_text)", words) if narrows else exp.true(),
        )
        nothing = self._dialect.cast(exp.null(), Kind.TEXT)
        # Grouped apart, a statement after the end cannot pass for a read before it.
        is_later = self._sql("e.at_micros > {end}", end=to_micros(self._options.end))
        sent = self._sent(self._entries(Period(None, _END_OF_TIME)), user=nothing, day=is_later, narrowed=narrowed)
        start, end = map(to_micros, (self._options.start, self._options.end))
        wanted = self._sql(
            "at_micros NOT BETWEEN {start} AND {end} OR sender = {tool}", start=start, end=end, tool=TOOL
        )
        return self._dialect.sql(_ONE_BY_ONE if self._dialect.usage.embedded else _GROUPED, sent=sent, wanted=wanted)

    def _entries(self, period: Period) -> exp.Query:
        first, *others = (log.entries(period) for log in self._logs)
        return exp.union(first, *others, distinct=False) if others else first

    def _sent(self, entries: exp.Query, **slots: exp.Expr) -> exp.Select:
        nothing = self._dialect.cast(exp.null(), Kind.TEXT)
        return self._sql(
            _SENT,
            entries=entries,
            sender=self._sender(),
            tag=exp.column("tag_text", "e") if self._options.query_tag_pattern else nothing,
            script=exp.column("script_text", "e") if self._has_comment_pattern else nothing,
            shape=self._shape(),
            **slots,
        )

    def _shape(self) -> exp.Expr:
        if self._has_comment_pattern:
            return exp.column("query_text", "e")
        return self._sql(
            "CASE WHEN e.shape_hash IS NULL THEN e.query_text WHEN {literals_matter} THEN e.query_text "
            "ELSE e.shape_hash END",
            literals_matter=self._matches("LOWER(e.query_text)", _LITERALS_MATTER),
        )

    def _sender(self) -> exp.Expr:
        options, text = self._options, self._dialect.literal
        is_tool = [self._sql("e.is_ours")]
        if options.exclude_users:
            users = [exp.Lower(this=text(user)) for user in options.exclude_users]
            is_tool.append(self._sql("LOWER(TRIM(e.user_name)) IN ({users})", users=users))
        if options.query_comment_pattern is None or self._has_comment_pattern:
            is_tool.append(self._sql("e.is_dbt"))
        is_commented = self._has_comment(TAG if options.query_comment_pattern is not None else f"(dbt|{TAG})")
        if self._logs[0].keeps_first_text and (options.query_comment_pattern is None or self._has_comment_pattern):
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
        return exp.or_(
            *(
                self._sql(
                    "{text} LIKE '%\"app\"%' AND {matches}", text=self._sql(text), matches=self._matches(text, pattern)
                )
                for text in ("e.query_text", "e.script_text")
            )
        )

    def _matches(self, text: str, pattern: str) -> exp.Expr:
        return self._dialect.usage.matches(self._sql(text), pattern)
