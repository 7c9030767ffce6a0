"""Find what depends on the models by dbt's own statements in the log, for all that no manifest tells."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.dbt.dependants import SNAPSHOT_COLUMNS
from airflow_dbt_audit.usage.attribution.evidence import TableOrColumn
from airflow_dbt_audit.usage.dependencies.finder import DependantSql, DependencyFinder, Found, on_anything
from airflow_dbt_audit.usage.dependencies.graph import Dependant
from airflow_dbt_audit.usage.dependencies.logged_selects import LoggedSelects, sender_of
from airflow_dbt_audit.usage.dependencies.logged_targets import LoggedTargets
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.warehouse.dialect.usage import MICROS_A_DAY, to_micros

#: Every statement that builds a model has one of these.
BUILD_WORDS = ("create", "merge")
#: However short the window, a table that was built this lately will be built again.
_LATELY = timedelta(days=7)

_SELECT = re.compile(r"(?:[\s(]++|/\*.*?\*/|--[^\n]*+)*+(?:select|with)\b", re.IGNORECASE | re.DOTALL)
_INTO = re.compile(r"\binto\b", re.IGNORECASE)
_NAME = r"""((?:"[^"]*+"|`[^`]*+`|[\w$.-])++)"""
_TARGET = re.compile(
    r"\b(?:create\s++(?:\w++\s++){0,5}?(?:table|view)(?:\s++if\s++not\s++exists)?|(?:insert|merge)\s++into|delete\s++from"
    rf"|(?<!then )update(?!\s++set\b))\s++{_NAME}",
    re.IGNORECASE,
)
#: After each build, a config or hook may put an index, key, clustering or policy on some of a table's columns.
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
class _LoggedText:
    text: str
    session: Namespace
    last: int


class LoggedBuild(NamedTuple):
    """One statement of a logged text builds the dependant."""

    dependant: Dependant
    sql: str
    session: Namespace
    is_cut: bool


class LoggedBuilds:
    """This takes the log's entries that are not users', and keeps one text of each shape that writes."""

    def __init__(
        self, finder: DependencyFinder, catalog: ModelCatalog, arguments: UsageArguments, in_manifest: set[Relation]
    ) -> None:
        """:param in_manifest: the tables whose SQL the manifest has."""
        self._finder, self._lists_every_table, self._in_manifest = finder, catalog.lists_every_table, in_manifest
        self._lately = to_micros(arguments.end - _LATELY)
        longest = max(each.length for model in catalog.models for each in model.criteria.values())
        self._since = min(to_micros(arguments.end - longest), self._lately)
        self._selects = LoggedSelects(finder) if arguments.manifest is None else None
        self._words, self._targets = finder.all_words, cache(self._find)
        self._statements: dict[Hashable, _LoggedText] = {}
        self._last_built: dict[Relation, int] = {}
        self.targets = LoggedTargets(finder)

    def keep_only(self, undecided: Collection[TableOrColumn]) -> None:
        """Pass over the statements that cannot bear on these models and columns."""
        self._words = self._finder.words_of(undecided)

    def note(self, text: str, session: Namespace, at: int) -> None:
        """This runs for each of dbt's statements, so it parses nothing."""
        sender = sender_of(text)
        # A test that stores its failures creates a table, which is no model.
        if self._only_reads(text) or (sender and sender.kind == "test"):
            if self._selects and sender and at >= self._since and self._words.mentioned_in(text):
                self._selects.note(sender, text, session, at)
            return
        if COMMENT in text:
            return
        if target := _TARGET.search(text):
            tables = self._targets(_TEMPORARY.sub("__dbt_tmp", target[1]), session)
            self._last_built.update((table, max(at, self._last_built.get(table, at))) for table in tables)
            if self._selects and sender and _CREATES.match(target[0]) and tables:
                self._selects.note_build(sender, tables[0], at)
            if sender and at >= self._since:
                self.targets.note(sender, _TEMPORARY.sub("", target[1]), text, session)
            if at < self._since and self._in_manifest.issuperset(tables):
                return
        if self._matters(text):
            shape, _ = self._finder.lexer.shape(_TEMPORARY.sub("__dbt_tmp", text))
            kept = self._statements.setdefault((shape, session), _LoggedText(text, session, at))
            kept.last = max(kept.last, at)

    def written_by(self, text: str, session: Namespace) -> tuple[str, tuple[Relation, ...]]:
        """Return the verb of a text's first write, and the tables that its target means or might mean."""
        if self._only_reads(text) or not (target := _TARGET.search(text)):
            return "", ()
        return target[0].split()[0].lower(), self._targets(_TEMPORARY.sub("__dbt_tmp", target[1]), session)

    def builds(self, models: Mapping[Relation, Dependant]) -> Iterator[LoggedBuild]:
        """:param models: the tables that are checked or are in the manifest."""
        for sql, logged in self._each_statement():
            is_cut = self._is_cut(logged.text)
            for dependant in self._dependants(sql, logged, models):
                # The manifest's SQL holds, but the manifest may be older than the last build.
                owner = dependant.owner
                if owner not in self._in_manifest or (owner and self._is_last_build(owner, logged) and not is_cut):
                    yield LoggedBuild(dependant, sql, logged.session, is_cut)

    def in_build(self, build: LoggedBuild) -> Iterator[Found]:
        dependant, sql, session, is_cut = build
        is_rebuilt = bool(_CREATES.match(sql) and not _CREATES_TEMPORARY.match(sql))
        yield DependantSql(dependant, _MERGE_ACTIONS.sub(r"\1 when matched then delete", sql), session, is_rebuilt)
        if dependant.owner and self._selects and _CONTRACT.search(sql):
            contract = Dependant("dependant", f"the contract of {dependant.name}", dependant.owner)
            yield from self._finder.on_columns(contract, dependant.owner)
        if dependant.owner and "dbt_scd_id" in sql.lower():
            yield from self._finder.on_named(dependant, dependant.owner, SNAPSHOT_COLUMNS)
        if is_cut:
            yield from on_anything(dependant, _CUT)

    def in_tests_and_hooks(self) -> Iterator[Found]:
        """Yield what dbt's other statements need, unless a manifest tells."""
        if self._selects is None:
            return
        yield from self._selects.find()
        for sql, logged in self._each_statement():
            if setting := _ON_COLUMNS.match(sql):
                for table in self._targets(_TEMPORARY.sub("__dbt_tmp", setting[1]), logged.session):
                    if self._is_last_build(table, logged):
                        hook = Dependant("dependant", f"a hook or config of {self._finder.label(table)}", table)
                        yield from self._finder.on_named(hook, table, setting[2])

    def _each_statement(self) -> Iterator[tuple[str, _LoggedText]]:
        for logged in self._statements.values():
            if self._matters(logged.text):
                yield from ((statement.sql, logged) for statement in self._finder.lexer.statements(logged.text))

    def _only_reads(self, text: str) -> bool:
        """The word INTO makes a SELECT write, unless it stands in a comment or a literal."""
        if not _SELECT.match(text):
            return False
        has_word = "into" in text.lower()
        return not (has_word and any(_INTO.search(each.code) for each in self._finder.lexer.statements(text)))

    def _matters(self, text: str) -> bool:
        return bool(self._words.mentioned_in(text)) or self._is_cut(text)

    def _is_cut(self, text: str) -> bool:
        """dbt puts a model's SQL in brackets, so a cut leaves one open."""
        return text.count("(") > text.count(")") and self._finder.lexer.is_unfinished(text)

    def _is_last_build(self, table: Relation, logged: _LoggedText) -> bool:
        """A build is several statements, which all lie within a day."""
        return logged.last > self._last_built.get(table, 0) - MICROS_A_DAY

    def _dependants(self, sql: str, logged: _LoggedText, models: Mapping[Relation, Dependant]) -> list[Dependant]:
        is_recent, target = logged.last >= self._since, _TARGET.match(sql)
        if target is None:
            return [Dependant("dependant", "a statement of dbt's")] if is_recent and _BY_DBT.search(logged.text) else []
        name = _TEMPORARY.sub("__dbt_tmp", target[1])
        if tables := self._targets(name, logged.session):
            return [
                models.get(table) or Dependant("descendant", self._finder.label(table), table)
                for table in tables
                # A model that is seldom built still needs what its last build read.
                if is_recent or (table in models and self._is_last_build(table, logged))
            ]
        # A table that the catalog lacks has been dropped, unless it was temporary or the role cannot see it.
        is_temporary = _CREATES_TEMPORARY.match(sql) and not _TEMPORARY.search(name)
        if logged.last >= self._lately and (is_temporary or not self._lists_every_table):
            return [Dependant("descendant", re.sub(r'["`]', "", _TEMPORARY.sub("", name)))]
        return []

    def _find(self, name: str, session: Namespace) -> tuple[Relation, ...]:
        """dbt builds under a temporary name first, which on some warehouses lacks the schema."""
        final = _TEMPORARY.sub("", name)
        found = self._finder.find(final, session)
        return found or (self._finder.find(final, Namespace(session.database)) if final != name else ())
