"""Checks BigQuery SQL with ZetaSQL, Google's own analyzer, which refuses much that the emulator lets through.

It talks protobuf to the WebAssembly module directly: the wrapper's Python objects cost more than the analysis.
"""

import ctypes
import re
import threading
from functools import cache
from importlib.metadata import version
from unittest import mock

import sqlglot
import wasmtime
from google._upb._message import SetAllowOversizeProtos
from sqlglot import exp
from sqlglot.tokens import TokenType
from zetasql.core.exceptions import ServerError
from zetasql.core.wasm_client import WasmClient
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto.options_pb2 import LanguageOptionsProto
from zetasql.wasi._pb2.zetasql.proto.simple_catalog_pb2 import SimpleCatalogProto
from zetasql.wasi._pb2.zetasql.public import options_pb2 as options
from zetasql.wasi._pb2.zetasql.resolved_ast.resolved_ast_enums_pb2 import ResolvedCreateStatementEnums

from tests.support import cached_file
from tests.support.bigquery_views import VIEWS

# The tree of a deeply nested expression is past protobuf's usual limit of 100 levels.
SetAllowOversizeProtos(True)

NOT_IN_BIGQUERY = {options.FEATURE_ARRAY_EQUALITY, options.FEATURE_ARRAY_ORDERING, options.FEATURE_JSON_TYPE_COMPARISON}
# The WebAssembly module has one memory, and crashes if two threads enter it.
ONE_AT_A_TIME = threading.Lock()
SCRATCH_NAME = re.compile(r"(?<=_)[0-9a-f]{10}\b")


class Module(WasmClient):
    """The wrapper's client, with the compiled module kept on disk and memory copied in bulk."""

    def __init__(self):
        compile_file = wasmtime.Module.from_file

        def load(engine, source):
            name = f"zetasql-{version('zetasql')}-wasmtime-{version('wasmtime')}.bin"
            path = cached_file(name, lambda path: path.write_bytes(compile_file(engine, source).serialize()))
            return wasmtime.Module.deserialize_file(engine, str(path))

        with mock.patch.object(wasmtime.Module, "from_file", load):
            super().__init__(get_wasm_path())

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ctypes.c_uint32(ptr).value

    def call(self, name, request, response_type):
        with ONE_AT_A_TIME:
            return self.call_grpc_func(f"ZetaSqlLocalService_{name}", request, response_type)


class InvalidSQLError(Exception):
    """Real BigQuery would refuse the statement."""


class Checker:
    """`columns_of(path)` gives a table's columns as `name TYPE, ...`, or None if there is no such table."""

    def __init__(self, columns_of):
        self._columns_of = columns_of
        self._module = Module()
        request = service.LanguageOptionsRequest(maximum_features=True)
        features = self._module.call("GetLanguageOptions", request, LanguageOptionsProto).enabled_language_features
        self._language = LanguageOptionsProto(
            product_mode=options.PRODUCT_EXTERNAL,
            enabled_language_features=set(features) - NOT_IN_BIGQUERY,
            reserved_keywords=["QUALIFY"],
        )
        self._parse_columns = cache(self._parse_columns)
        self._passed = set()
        self._temporary = {}

    def check(self, script):
        """Raise InvalidSQLError unless each statement of the script is valid for the tables as they are now."""
        sql = script
        try:
            for sql in split(script):
                self._check_statement(sql)
        except (ServerError, sqlglot.TokenError) as error:
            raise InvalidSQLError(f"{error}\n{sql}") from None

    def _check_statement(self, sql):
        request = service.ExtractTableNamesFromStatementRequest(sql_statement=sql, options=self._language)
        found = self._module.call(
            "ExtractTableNamesFromStatement", request, service.ExtractTableNamesFromStatementResponse
        )
        paths = sorted({tuple(name.table_name_segment) for name in found.table_name} | altered_table(sql))
        tables = {path: self._columns(".".join(path).split(".")) for path in paths}
        key = SCRATCH_NAME.sub("", repr((sql, tables)))
        if key in self._passed:
            return
        created = created_table(self._analyze(sql, tables))
        check_full_joins(sql)
        if created and created.parent.create_scope == ResolvedCreateStatementEnums.CREATE_TEMP:
            self._temporary[created.parent.name_path[-1]] = definitions(created)
        else:
            self._passed.add(key)

    def _columns(self, parts):
        if len(parts) == 1 or parts[0] == "_SESSION":
            return self._temporary.get(parts[-1])
        text = VIEWS.get(parts[-1]) if parts[-2] == "INFORMATION_SCHEMA" else self._columns_of(parts)
        return text and self._parse_columns(text)

    def _parse_columns(self, text):
        return definitions(created_table(self._analyze(f"CREATE TABLE t ({text})", {}, functions=False)))

    def _analyze(self, sql, tables, functions=True):
        catalog = SimpleCatalogProto(name="root")
        if functions:
            catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for (*parents, name), columns in tables.items():
            if columns:
                table = nested(catalog, parents).table.add(name=name)
                for column_name, column_type in columns:
                    table.column.add(name=column_name, type=column_type, is_writable_column=True)
                if name.endswith("*"):
                    [(suffix, text)] = self._parse_columns("_TABLE_SUFFIX STRING")
                    table.column.add(name=suffix, type=text, is_pseudo_column=True)
        request = service.AnalyzeRequest(sql_statement=sql, simple_catalog=catalog)
        request.options.language_options.CopyFrom(self._language)
        return self._module.call("Analyze", request, service.AnalyzeResponse).resolved_statement


def nested(catalog, names):
    for name in names:
        catalog = next((child for child in catalog.catalog if child.name == name), None) or catalog.catalog.add(
            name=name
        )
    return catalog


def altered_table(sql):
    """ZetaSQL does not list the table of an ALTER TABLE among those that a statement needs."""
    if not re.search(r"\bALTER\s+TABLE\b", sql, re.IGNORECASE):
        return set()
    path = re.search(r"\bTABLE\s+(?:IF\s+EXISTS\s+)?((?:`[^`]+`|[\w.-])+)", sql, re.IGNORECASE)[1]
    return {tuple(part.strip("`") for part in re.findall(r"`[^`]+`|[\w-]+", path))}


def created_table(statement):
    """The part that CREATE TABLE and CREATE TABLE AS share; None for other statements."""
    base = statement.resolved_create_statement_node.resolved_create_table_stmt_base_node
    kind = base.WhichOneof("node")
    return kind and getattr(base, kind).parent


def definitions(created):
    return [(column.name, column.type) for column in created.column_definition_list]


def split(script):
    """The statements of a script, as written."""
    start, empty = 0, True
    for token in sqlglot.tokenize(script, read="bigquery"):
        if token.token_type == TokenType.SEMICOLON:
            if not empty:
                yield script[start : token.start]
            start = token.end + 1
        empty = token.token_type == TokenType.SEMICOLON
    if not empty:
        yield script[start:]


def check_full_joins(sql):
    """BigQuery refuses a FULL JOIN that has no equality between its sides; neither emulator does."""
    if not re.search(r"\bFULL\b", sql, re.IGNORECASE):
        return
    for join in sqlglot.parse_one(sql, read="bigquery").find_all(exp.Join):
        if join.side == "FULL" and not join.args.get("using"):
            condition = join.args["on"].unnest()
            terms = condition.flatten() if isinstance(condition, exp.And) else [condition]
            if not any(
                isinstance(term, exp.EQ) and all(side.find(exp.Column) for side in term.iter_expressions())
                for term in terms
            ):
                raise InvalidSQLError(f"A FULL JOIN needs an equality between its two sides.\n{sql}")
