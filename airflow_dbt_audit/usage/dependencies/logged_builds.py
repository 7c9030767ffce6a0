"""What depends on the models by dbt's own statements in the log, for all that no manifest tells."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dbt.dependants import SNAPSHOT_COLUMNS
from airflow_dbt_audit.usage.dependencies.finder import DependencyFinder, Query
from airflow_dbt_audit.usage.dependencies.graph import Dependant
from airflow_dbt_audit.usage.dependencies.logged_selects import LoggedSelects, sender_of
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.warehouse.dialect.usage_log import MICROS_A_DAY, to_micros

#: Every statement that builds a model has one of these.
BUILD_WORDS = ("create", "merge")
#: However short the window, a table that was built this lately will be built again.
_LATELY = timedelta(days=7)

_SELECT = re.compile(r"(?:[\s(]++|/\*.*?\*/|--[^\n]*+)*+(?:select|with)\b", re.IGNORECASE | re.DOTALL)
_INTO = re.compile(r"(?:into|INTO)\s")
_NAME = r"""((?:"[^"]*+"|`[^`]*+`|[\w$.-])++)"""
_TARGET = re.compile(
    r"\b(?:create\s++(?:\w++\s++){0,5}?(?:table|view)(?:\s++if\s++not\s++exists)?|(?:insert|merge)\s++into|delete\s++from"
    rf"|(?<!then )update(?!\s++set\b))\s++{_NAME}",
    re.IGNORECASE,
)
#: An index, key, clustering or policy that a config or hook puts on some of a table's columns after each build.
_ON_COLUMNS = re.compile(
    rf"(?:create\s++(?:\w++\s++)?index\b.*?\bon|alter\s++table)\s++(?:only\s++)?{_NAME}"
    r"(\s*+(?:\(|(?:using|cluster|add(?!\s++column)|modify)\b).*)",
    re.IGNORECASE | re.DOTALL,
)
#: The end of dbt's merge lists whatever columns the table has, so it needs none of them.
_MERGE_ACTIONS = re.compile(
    r"(?<=DBT_INTERNAL_DEST)(.*?)\bwhen\s++(?:not\s++)?matched\s++then\s++(?:update|insert)\b.*", re.DOTALL
)
#: dbt gives a model's SQL this alias if the model has an enforced contract.
_CONTRACT = re.compile(r"\)\s*+as\s++model_subq\b")
_TEMPORARY = re.compile(r"__dbt_(?:tmp|backup)\w*", re.IGNORECASE)
_CREATES = re.compile(r"create\s", re.IGNORECASE)
_CREATES_TEMPORARY = re.compile(r"create\s++(?:\w++\s++){0,3}?temp(?:orary)?\s", re.IGNORECASE)
_BY_DBT = re.compile(r'"app"\s*:\s*"dbt"')
_CUT = "the log cut its statement off (a manifest from dbt compile has the whole SQL)"


@dataclass
class _Statement:
    text: str
    session: Namespace
    last: int


class LoggedBuilds:
    """Takes the log's entries that are not users', and keeps one text of each shape that writes."""

    def __init__(self, finder: DependencyFinder, surroundings: Surroundings, options: UsageArguments) -> None:
        self._finder, self._surroundings = finder, surroundings
        self._lately = to_micros(options.end - _LATELY)
        self._since = min(to_micros(options.start), self._lately)
        self._selects = LoggedSelects(finder) if options.manifest is None else None
        self._statements: dict[Hashable, _Statement] = {}
        self._last_built: dict[Relation, int] = {}
        #: For each table that the log builds, those that its builds name. Filled by :meth:`add`.
        self.sources: dict[Relation | None, set[Relation]] = defaultdict(set)
        self._targets = cache(self._find)

    def note(self, text: str, session: Namespace, at: int) -> None:
        """Runs for each of dbt's statements, so it parses nothing."""
        sender = sender_of(text)
        # A test that stores its failures creates a table, which is no model.
        if self._only_reads(text) or (sender and sender.kind == "test"):
            if self._selects and sender and at >= self._since:
                self._selects.note(sender, text, session, at)
            return
        if COMMENT in text:
            return
        if target := _TARGET.search(text):
            tables = self._targets(_TEMPORARY.sub("__dbt_tmp", target[1]), session)
            self._last_built.update((table, max(at, self._last_built.get(table, at))) for table in tables)
            if self._selects and sender and _CREATES.match(target[0]) and tables:
                self._selects.note_build(sender, tables[0], at)
            if at < self._since and self._finder.defined.issuperset(tables):
                return
        if self._matters(text):
            shape, _ = self._finder.lexer.shape(_TEMPORARY.sub("__dbt_tmp", text))
            kept = self._statements.setdefault((shape, session), _Statement(text, session, at))
            kept.last = max(kept.last, at)

    def add(self, models: Mapping[Relation, Dependant]) -> None:
        """:param models: the tables that are checked or are in the manifest."""
        in_manifest = frozenset(self._finder.defined)
        if self._selects:
            self._selects.add()
        for logged in (each for each in self._statements.values() if self._matters(each.text)):
            for statement in self._finder.lexer.statements(logged.text):
                if setting := _ON_COLUMNS.match(statement.sql):
                    self._add_setting(setting[1], setting[2], logged)
                for dependant in self._dependants(statement.sql, logged, models):
                    # The manifest's SQL holds, but the manifest may be older than the last build.
                    owner = dependant.owner
                    is_known = owner in in_manifest
                    if not is_known or (owner and self._is_last_build(owner, logged) and not self._is_cut(logged.text)):
                        self._add_build(dependant, statement.sql, logged)

    def _add_build(self, dependant: Dependant, sql: str, logged: _Statement) -> None:
        is_rebuilt = bool(_CREATES.match(sql) and not _CREATES_TEMPORARY.match(sql))
        query = _MERGE_ACTIONS.sub(r"\1 when matched then delete", sql)
        self._finder.add_query(Query(dependant, query, logged.session, is_rebuilt))
        if dependant.owner and self._selects and _CONTRACT.search(sql):
            contract = Dependant("dependant", f"the contract of {dependant.name}", dependant.owner)
            self._finder.add_columns(contract, dependant.owner)
        if dependant.owner and "dbt_scd_id" in sql.lower():
            self._finder.add_named(dependant, dependant.owner, SNAPSHOT_COLUMNS)
        if self._is_cut(logged.text):
            self._finder.might_need_anything(dependant, _CUT)
        elif dependant.owner:
            self._finder.defined.add(dependant.owner)
            self.sources[dependant.owner] |= self._finder.mentioned_in(sql)

    def _add_setting(self, name: str, columns: str, logged: _Statement) -> None:
        for table in self._targets(_TEMPORARY.sub("__dbt_tmp", name), logged.session):
            if self._selects and self._is_last_build(table, logged):
                setting = Dependant("dependant", f"a hook or config of {self._surroundings.label(table)}", table)
                self._finder.add_named(setting, table, columns)

    def _only_reads(self, text: str) -> bool:
        """The word INTO makes a SELECT write, unless it stands in a comment or a literal."""
        statements = self._finder.lexer.statements(text) if _INTO.search(text) else ()
        return bool(_SELECT.match(text)) and not any(_INTO.search(statement.code) for statement in statements)

    def _matters(self, text: str) -> bool:
        return self._finder.is_relevant(text) or self._is_cut(text)

    def _is_cut(self, text: str) -> bool:
        """dbt puts a model's SQL in brackets, so a cut leaves one open."""
        return text.count("(") > text.count(")") and self._finder.lexer.is_unfinished(text)

    def _is_last_build(self, table: Relation, logged: _Statement) -> bool:
        """A build is several statements, which all lie within a day."""
        return logged.last > self._last_built.get(table, 0) - MICROS_A_DAY

    def _dependants(self, sql: str, logged: _Statement, models: Mapping[Relation, Dependant]) -> list[Dependant]:
        is_recent, target = logged.last >= self._since, _TARGET.match(sql)
        if target is None:
            return [Dependant("dependant", "a statement of dbt's")] if is_recent and _BY_DBT.search(logged.text) else []
        name = _TEMPORARY.sub("__dbt_tmp", target[1])
        if tables := self._targets(name, logged.session):
            return [
                models.get(table) or Dependant("descendant", self._surroundings.label(table), table)
                for table in tables
                # A model that is seldom built still needs what its last build read.
                if is_recent or (table in models and self._is_last_build(table, logged))
            ]
        # A table that the catalog lacks has been dropped, unless it was temporary or the role cannot see it.
        is_temporary = _CREATES_TEMPORARY.match(sql) and not _TEMPORARY.search(name)
        if logged.last >= self._lately and (is_temporary or not self._surroundings.lists_every_table):
            return [Dependant("descendant", re.sub(r'["`]', "", _TEMPORARY.sub("", name)))]
        return []

    def _find(self, name: str, session: Namespace) -> tuple[Relation, ...]:
        """dbt builds under a temporary name first, which on Postgres and DuckDB may lack the schema."""
        final = _TEMPORARY.sub("", name)
        found = self._finder.find(final, session)
        return found or (self._finder.find(final, Namespace(session.database)) if final != name else ())
