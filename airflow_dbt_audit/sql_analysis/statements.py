"""Tell what kind each statement of a text is, and what it reads before views are followed."""

import re
from collections.abc import Iterable

from sqlglot import exp

from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable, KnownTables, Match
from airflow_dbt_audit.sql_analysis.lexer import Statement, lexer_for
from airflow_dbt_audit.sql_analysis.mentions import mentioned
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError, parse
from airflow_dbt_audit.sql_analysis.probes import is_probe
from airflow_dbt_audit.sql_analysis.readers.expressions import RUNS_TEXT, others
from airflow_dbt_audit.sql_analysis.readers.queries import QueryReader
from airflow_dbt_audit.sql_analysis.readers.rows import Scope
from airflow_dbt_audit.sql_analysis.renames import changes_in
from airflow_dbt_audit.sql_analysis.search_path import moved
from airflow_dbt_audit.sql_analysis.statement_reads import Findings
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: Parsing takes about a second for this many characters. Snowflake's log also cuts a text here.
MAX_QUERY_LENGTH = 100_000
#: A view or model is parsed once, and all its readers depend on it.
MAX_DEFINITION_LENGTH = 1_000_000


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.DOTALL)


# On Snowflake, ->> chains a query to any of these.
_READS_NOTHING = _pattern(
    r"(?!.*->>\s*+(?:select|with)\b)"
    r"(?:show|desc|describe|grant|revoke|drop|undrop|truncate|comment|vacuum|analy[sz]e|reindex|cluster|lock|commit|end"
    r"|rollback|abort|savepoint|release|start|use|reset|unset|discard|deallocate|fetch|move|close|listen|unlisten|notify"
    r"|checkpoint|pragma|install|attach|detach|put|get|list|ls|remove|rm|explain(?!.{0,60}?\banaly[sz]e\b)"
    r"|begin(?=\s*+(?:$|transaction|work|isolation|read|name))|(?:set|declare)(?!.*\b(?:select|from|table)\b)"
    r"|alter(?!.*\bselect\b|\s++(?:table|view|materialized)\b.*\brename\s++to\b)"
    r"|create\s++(?:or\s++replace\s++)?(?:unique\s++)?(?:index|schema|database|role|user|sequence|extension|type))\b"
)
#: Words before a statement that change nothing in what it reads.
_WRAPPER = _pattern(
    r"(?:begin\s++|prepare\s.{1,2000}?\bas\b|declare\s[^;]{1,200}?\bcursor\b[\w\s]{0,20}?\bfor\b"
    r"|(?P<explain>explain\s*+(?:\([^)]*+\)|(?:(?:analy[sz]e|verbose)\s++)++)))\s*+"
)
_REFRESH = _pattern(r"refresh\s++materialized\s++view\b")
#: Where a string may hold a table's name or a whole query.
_HOLDS_SQL = _pattern(
    rf"\b(?:identifier|table|{RUNS_TEXT})\s*+\(|\b(?:execute|call|do|function|procedure)\b|\b(?:from|join)\s*+''"
)
_COMPUTED_TABLE = _pattern(r"\b(?:identifier|table)\s*+\(\s*+[$:?]")
_COMPUTED_SQL = _pattern(r"\bexecute\s++(?:immediate\s++)?+(?!(?:'[^']*+'|\$\$[^$]*+\$\$)\s*+(?:$|;|using\b|into\b))")
_RUNS_ARGUMENT = _pattern(r"""(?<!return\s)\bquery(?:_table)?"?\((?!\s*+''\s*+[,)])""")
_RUNS_BLOCK = _pattern(r"do\b|execute\s++immediate\b")
_REACHES_FROM = _pattern(r"^(?!\W*+(?:select|with)\b)|\bfrom\b")
_REACHES_TABLE = _pattern(r"\bfrom\s++(?!pg_|information_schema)")
_CREATE_AS = _pattern(
    r"""create\s++(?:\w++\s++){0,6}?(?:table|view)\s++(?:if\s++not\s++exists\s++)?((?:"[^"]*+"|`[^`]*+`|[\w$.-])++)"""
    r"""(?:'(?:[^'\\]|\\.)*+'|"[^"]*+"|[^'"])*?\bas\b(?=[\s(]*+(?:select|with|from)\b)"""
)
_WITH_DATA = _pattern(r"\bwith\s++(?:no\s++)?data$")


class StatementReader:
    """Reads texts against one set of known tables."""

    def __init__(self, dialect: Dialect, tables: Iterable[KnownTable]) -> None:
        self.known = KnownTables(dialect, tables)
        self.lexer = lexer_for(dialect.reading, dialect.names.quote)
        self._dialect = dialect

    def read(self, text: str, namespace: Namespace, limit: int = MAX_QUERY_LENGTH) -> list[Findings]:
        """What each statement of a text reads."""
        if len(text) >= limit:
            return [self._guess(Statement(text, self.lexer.code(text)), namespace, cut_off=True)]
        statements = list(self.lexer.statements(text))
        found = []
        for statement in statements:
            if (after := moved(statement, namespace, self.known)) is None:
                found.append(self._read(statement, namespace))
            else:
                if statement.code[:3].lower() not in ("use", "set"):
                    found.append(self._read(statement, namespace))
                found.append(Findings(literals={""} if statement is not statements[-1] else set()))
                namespace = after
        return found

    def view(self, view: KnownTable) -> Findings:
        """What a view's definition reads. Its ``named`` columns are those that any query on the view needs."""
        if view.is_function:
            return self._function(view)
        namespace = view.namespace or Namespace(view.relation.database, (view.relation.schema,))
        statement = next(self.lexer.statements(view.definition or ""), Statement("", ""))
        findings = len(statement.sql) < MAX_DEFINITION_LENGTH and self._walk(statement.sql, namespace, is_view=True)
        return findings or self._guess(statement, namespace)

    def _function(self, function: KnownTable) -> Findings:
        """Which statements of a body run is not known, nor where its caller's session looks for tables."""
        body, reader = function.definition or "", QueryReader(self.known, Namespace(function.relation.database))
        reader.might_read(mentioned(body, self.known, reader.namespace))
        reader.findings.add_tables(self.known.called_in(body))
        return reader.findings

    def _read(self, statement: Statement, namespace: Namespace) -> Findings:
        findings = self._reads_of(statement, namespace)
        findings.changes = changes_in(statement.sql, namespace, self.known.names)
        return findings

    def _reads_of(self, statement: Statement, namespace: Namespace) -> Findings:
        if reads_nothing(statement):
            return Findings(is_select=False)
        wrapper = _WRAPPER.match(statement.sql)
        findings = self._walk(statement.sql[wrapper.end() if wrapper else 0 :], namespace)
        if findings is None:
            return self._guess(statement, namespace)
        findings.is_select &= not (wrapper and wrapper["explain"])
        return findings

    def _walk(self, sql: str, namespace: Namespace, *, is_view: bool = False) -> Findings | None:
        reader = QueryReader(self.known, namespace, is_view=is_view)
        try:
            _walk_statement(self._parse(sql), reader)
        except (NotUnderstoodError, RecursionError):
            return None
        _note_cut_column(sql, reader)
        # DuckDB takes a string where a name belongs.
        reader.findings.literals.update(name for name in reader.quoted if f"'{name}'" in sql)
        if self.known.called_in(sql).relations:
            reader.findings.add_tables(self.known.called_in(self.lexer.code(sql)))
        return reader.findings

    def _parse(self, sql: str) -> exp.Expr:
        try:
            return parse(sql, self._dialect)
        except NotUnderstoodError:
            # sqlglot does not know all the options of CREATE, none of which changes what is read.
            if not (head := _CREATE_AS.match(sql)):
                raise
        return parse(_creating(head, _WITH_DATA.sub("", sql[head.end() :])), self._dialect)

    def _guess(self, statement: Statement, namespace: Namespace, *, cut_off: bool = False) -> Findings:
        reader = QueryReader(self.known, namespace)
        text = statement.code
        if _HOLDS_SQL.search(text):
            text = statement.sql
            reader.findings.literals.add("")
        unlogged = not self.known.rules.logs_dynamic_sql and _RUNS_BLOCK.match(text) and _COMPUTED_SQL.search(text)
        lacks_from = not _REACHES_FROM.search(text) and (cut_off or self.lexer.is_unfinished(statement.sql))
        anything = unlogged or lacks_from or _COMPUTED_TABLE.search(text)
        reader.findings.has_alias = bool(_REACHES_TABLE.search(text))
        reader.might_read(self.known.everything() if anything else mentioned(text, self.known, namespace))
        reader.findings.add_tables(self.known.called_in(text))
        if (head := _CREATE_AS.match(statement.code)) and (built := self._walk(_creating(head, "SELECT 1"), namespace)):
            reader.findings.builds = built.builds
        return reader.findings


def reads_nothing(statement: Statement) -> bool:
    """Whether a statement is of a kind that reads no table for its sender, such as GRANT or LOCK."""
    return bool(_READS_NOTHING.match(statement.code) or _REFRESH.match(statement.code))


def computes_sql(body: str, dialect: Dialect) -> bool:
    """Whether a function's body runs SQL that it puts together, and so might read a table that it does not name."""
    statements = lexer_for(dialect.reading, dialect.names.quote).statements(body)
    return any(_COMPUTED_SQL.search(each.code) or _RUNS_ARGUMENT.search(each.code) for each in statements)


def _creating(head: re.Match[str], query: str) -> str:
    return f"CREATE VIEW {head[1]} AS {query}"


def _walk_statement(tree: exp.Expr, reader: QueryReader) -> None:
    scope = Scope()
    if isinstance(tree, exp.Create) and reader.is_view:
        names = tree.this.expressions if isinstance(tree.this, exp.Schema) else ()
        keys = [reader.key(name.this if isinstance(name, exp.ColumnDef) else name) for name in names]
        reader.findings.output = reader.query(tree.expression, scope).renamed(keys)
    elif isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW"):
        reader.write(tree.this, others(tree, "this", "properties", "indexes"), scope)
    elif isinstance(tree, exp.Alter) and (rename := tree.find(exp.AlterRename)):
        reader.write(tree.this, (), scope)
        # The new name lies in the old one's schema.
        for part in ("db", "catalog"):
            rename.this.set(part, rename.this.args.get(part) or tree.this.args.get(part))
        reader.write(rename.this, (), scope)
    elif isinstance(tree, exp.Copy):
        loads = tree.args.get("kind")
        reader.write(tree.this if loads else None, tree.args.get("files") or () if loads else [tree.this], scope)
    elif isinstance(tree, exp.Export | exp.Set | exp.Declare):
        reader.write(None, others(tree), scope)
    else:
        reader.findings.output = reader.query(tree, scope)
        if not reader.is_view and reader.findings.is_select:
            reader.findings.is_probe = is_probe(tree, reader)
            if _has_lost_its_from(tree, reader):
                reader.might_read(reader.known.everything())


def _note_cut_column(sql: str, reader: QueryReader) -> None:
    """A text that ends in the start of a column's name was cut off there, however short it is."""
    findings = reader.findings
    for name in (name for name in findings.missing if sql[-len(name) :].lower() == name.lower()):
        columns = reader.known.rows(Match(tuple(table for table, _ in findings.tables), sure=False))
        if any(key and key.startswith(name) for key in columns.by_key):
            findings.understood = False
            findings.named |= columns.origins


def _has_lost_its_from(tree: exp.Expr, reader: QueryReader) -> bool:
    """A SELECT of columns cannot have run without a table, so the log has cut it off."""
    if not isinstance(tree, exp.Select) or tree.args.get("from_"):
        return False
    aliases = {item.alias.lower() for item in tree.expressions}
    nodes = (node for item in tree.expressions for node in item.walk(prune=lambda node: isinstance(node, exp.Query)))
    return any(
        column.name.lower() != "nextval" if column.table else reader.key(column.this) in reader.known.column_keys
        for column in nodes
        if isinstance(column, exp.Column) and column.parts[0].name.lower() not in aliases
    )
