"""Tell what kind each statement of a text is, and what it reads before views are followed."""

import re
from collections.abc import Iterable

from sqlglot import exp

from airflow_dbt_audit.core.tables import Namespace
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable, KnownTables, TableMatch, is_function
from airflow_dbt_audit.sql_analysis.lexer import Statement, lexer_for
from airflow_dbt_audit.sql_analysis.mentions import mentioned_tables
from airflow_dbt_audit.sql_analysis.name_changes import changes_in
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError, parse
from airflow_dbt_audit.sql_analysis.readers.expressions import other_children
from airflow_dbt_audit.sql_analysis.readers.probes import is_probe
from airflow_dbt_audit.sql_analysis.readers.queries import QueryReader
from airflow_dbt_audit.sql_analysis.rows import Scope
from airflow_dbt_audit.sql_analysis.search_path import namespace_after
from airflow_dbt_audit.sql_analysis.statement_reads import StatementReads
from airflow_dbt_audit.sql_analysis.unknown_functions import hands_over_string
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: Parsing takes about a second for this many characters. Some logs also cut a text here.
MAX_QUERY_LENGTH = 100_000
#: A view or model is parsed once, and all its readers depend on it.
MAX_DEFINITION_LENGTH = 1_000_000


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.DOTALL)


# A pipe can chain a query to any of these: https://docs.snowflake.com/en/sql-reference/operators-flow
_READS_NOTHING = _pattern(
    r"(?!.*->>\s*+(?:select|with)\b)"
    r"(?:show|desc|describe|grant|revoke|drop|undrop|truncate|comment|vacuum|analy[sz]e|reindex|cluster|lock|commit|end"
    r"|rollback|abort|savepoint|release|start|use|reset|unset|discard|deallocate|fetch|move|close|listen|unlisten|notify"
    r"|checkpoint|pragma|install|attach|detach|put|get|list|ls|remove|rm|explain(?!.{0,60}?\banaly[sz]e\b)"
    r"|begin(?=\s*+(?:$|transaction|work|isolation|read|name))|(?:set|declare)(?!.*\b(?:select|from|table)\b)"
    r"|alter(?!.*\bselect\b|\s++(?:table|view|materialized)\b.*\brename\s++to\b)"
    r"|create\s++(?:or\s++replace\s++)?(?:unique\s++)?(?:index|schema|database|role|user|sequence|extension|type))\b"
)
#: These words before a statement change nothing in what it reads.
_WRAPPER = _pattern(
    r"(?:begin\s++|prepare\s.{1,2000}?\bas\b|declare\s[^;]{1,200}?\bcursor\b[\w\s]{0,20}?\bfor\b"
    r"|(?P<explain>explain\s*+(?:\([^)]*+\)|(?:(?:analy[sz]e|verbose)\s++)++)))\s*+"
)
_REFRESH = _pattern(r"refresh\s++materialized\s++view\b")
_COMPUTED_TABLE = _pattern(r"\b(?:identifier|table)\s*+\(\s*+[$:?]")
_COMPUTED_SQL = _pattern(r"\bexecute\s++(?:immediate\s++)?+(?!(?:'[^']*+'|\$\$[^$]*+\$\$)\s*+(?:$|;|using\b|into\b))")
_RUNS_ARGUMENT = _pattern(r"""(?<!return\s)\bquery(?:_table)?"?\((?!\s*+''\s*+[,)])""")
_RUNS_BLOCK = _pattern(r"do\b|execute\s++immediate\b")
_REACHES_FROM = _pattern(r"^(?!\W*+(?:select|with)\b)|\bfrom\b")
_CREATE_AS = _pattern(
    r"""create\s++(?:\w++\s++){0,6}?(?:table|view)\s++(?:if\s++not\s++exists\s++)?((?:"[^"]*+"|`[^`]*+`|[\w$.-])++)"""
    r"""(?:'(?:[^'\\]|\\.)*+'|"[^"]*+"|[^'"])*?\bas\b(?=[\s(]*+(?:select|with|from)\b)"""
)
_WITH_DATA = _pattern(r"\bwith\s++(?:no\s++)?data$")


class StatementReader:
    """This reader reads texts against one set of known tables."""

    def __init__(self, dialect: Dialect, tables: Iterable[KnownTable]) -> None:
        self.known = KnownTables(dialect, tables)
        self.lexer = lexer_for(dialect.reading, dialect.names.quote)
        self._dialect, rules = dialect, dialect.reading
        # In a statement that matches, a string may hold a table's name or a whole query.
        self._holds_sql = _pattern(
            rf"\b(?:identifier|table|{rules.query_functions}|{rules.remote_query_functions})\s*+\("
            r"|\b(?:execute|call|do|function|procedure)\b|\b(?:from|join)\s*+''"
        )
        self._reaches_table = _pattern(rf"\bfrom\s++(?!{'|'.join(rules.system_prefixes)})")

    def read(self, text: str, namespace: Namespace, limit: int = MAX_QUERY_LENGTH) -> list[StatementReads]:
        """Return what each statement of a text reads."""
        if len(text) >= limit:
            return [self._guess(Statement(text, self.lexer.code(text)), namespace, cut_off=True)]
        statements = list(self.lexer.statements(text))
        found = []
        for statement in statements:
            if (after := namespace_after(statement, namespace, self.known)) is None:
                found.append(self._read(statement, namespace))
            else:
                if statement.code[:3].lower() not in ("use", "set"):
                    found.append(self._read(statement, namespace))
                found.append(StatementReads(literals={""} if statement is not statements[-1] else set()))
                namespace = after
        return found

    def view(self, view: KnownTable) -> StatementReads:
        """Return what a view's definition reads. Any query on the view needs its ``named`` columns."""
        if is_function(view.relation):
            return self._function(view)
        namespace = view.search_path
        statement = next(self.lexer.statements(view.definition or ""), Statement("", ""))
        reads = len(statement.sql) < MAX_DEFINITION_LENGTH and self._walk(statement.sql, namespace, is_view=True)
        return reads or self._guess(statement, namespace)

    def _function(self, function: KnownTable) -> StatementReads:
        """Which statements of a body run is not known, nor where its caller's session looks for tables."""
        body, reader = function.definition or "", QueryReader(self.known, Namespace(function.relation.database))
        reader.might_read(mentioned_tables(body, self.known, reader.namespace))
        reader.reads.add_tables(self.known.called_in(body))
        return reader.reads

    def _read(self, statement: Statement, namespace: Namespace) -> StatementReads:
        wrapper = _WRAPPER.match(statement.sql)
        if reads_nothing(statement):
            reads = StatementReads(is_select=False)
        elif walked := self._walk(statement.sql[wrapper.end() if wrapper else 0 :], namespace):
            reads = walked
            reads.is_select &= not (wrapper and wrapper["explain"])
        else:
            reads = self._guess(statement, namespace)
        reads.changes = changes_in(statement.sql, namespace, self.known.names)
        return reads

    def _walk(self, sql: str, namespace: Namespace, *, is_view: bool = False) -> StatementReads | None:
        reader = QueryReader(self.known, namespace, is_view=is_view)
        try:
            _walk_statement(self._parse(sql), reader)
        except (NotUnderstoodError, RecursionError):
            return None
        _note_cut_column(sql, reader)
        # Some warehouses take a string where a name belongs.
        reader.reads.literals.update(name for name in reader.quoted if f"'{name}'" in sql)
        if self.known.called_in(sql).relations:
            reader.reads.add_tables(self.known.called_in(self.lexer.code(sql)))
        return reader.reads

    def _parse(self, sql: str) -> exp.Expr:
        try:
            return parse(sql, self._dialect)
        except NotUnderstoodError:
            # sqlglot does not know all the options of CREATE, none of which changes what is read.
            if not (head := _CREATE_AS.match(sql)):
                raise
        return parse(_creating(head, _WITH_DATA.sub("", sql[head.end() :])), self._dialect)

    def _guess(self, statement: Statement, namespace: Namespace, *, cut_off: bool = False) -> StatementReads:
        reader = QueryReader(self.known, namespace)
        text = statement.code
        if self._holds_sql.search(text) or hands_over_string(text, self._dialect.name):
            text = statement.sql
            reader.reads.literals.add("")
        unlogged = not self.known.rules.logs_dynamic_sql and _RUNS_BLOCK.match(text) and _COMPUTED_SQL.search(text)
        lacks_from = not _REACHES_FROM.search(text) and (cut_off or self.lexer.is_unfinished(statement.sql))
        anything = unlogged or lacks_from or _COMPUTED_TABLE.search(text)
        reader.reads.has_alias = bool(self._reaches_table.search(text))
        reader.might_read(self.known.everything() if anything else mentioned_tables(text, self.known, namespace))
        reader.reads.add_tables(self.known.called_in(text))
        if (head := _CREATE_AS.match(statement.code)) and (built := self._walk(_creating(head, "SELECT 1"), namespace)):
            reader.reads.builds = built.builds
        return reader.reads


def reads_nothing(statement: Statement) -> bool:
    """Tell whether a statement is of a kind that reads no table for its sender, such as GRANT or LOCK."""
    return bool(_READS_NOTHING.match(statement.code) or _REFRESH.match(statement.code))


def computes_sql(body: str, dialect: Dialect) -> bool:
    """Tell whether a function's body runs SQL that it puts together, and so might read tables it does not name."""
    statements = lexer_for(dialect.reading, dialect.names.quote).statements(body)
    return any(_COMPUTED_SQL.search(each.code) or _RUNS_ARGUMENT.search(each.code) for each in statements)


def _creating(head: re.Match[str], query: str) -> str:
    return f"CREATE VIEW {head[1]} AS {query}"


def _walk_statement(tree: exp.Expr, reader: QueryReader) -> None:
    scope = Scope()
    if isinstance(tree, exp.Create) and reader.is_view:
        names = tree.this.expressions if isinstance(tree.this, exp.Schema) else ()
        reader.reads.output = reader.query(tree.expression, scope).renamed([*map(reader.column_key, names)])
    elif isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW"):
        reader.write(tree.this, other_children(tree, "this", "properties", "indexes"), scope)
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
        reader.write(None, other_children(tree), scope)
    else:
        reader.reads.output = reader.query(tree, scope)
        if not reader.is_view and reader.reads.is_select:
            reader.reads.is_probe = is_probe(tree, reader)
            if _has_lost_its_from(tree, reader):
                reader.might_read(reader.known.everything())


def _note_cut_column(sql: str, reader: QueryReader) -> None:
    """A text that ends in the start of a column's name was cut off there, however short it is."""
    reads = reader.reads
    for name in (name for name in reads.missing if sql[-len(name) :].lower() == name.lower()):
        columns = reader.known.rows(TableMatch(tuple(table for table, _ in reads.tables), sure=False))
        if any(key and key.startswith(name) for key in columns.by_key):
            reads.understood = False
            reads.named |= columns.origins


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
