"""Running, streaming, describing and writing, alike on every warehouse."""

import traceback
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from airflow_dbt_audit.core.marks import COMMENT
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.errors import (
    AccessDeniedError,
    Cause,
    ConnectionLostError,
    InputError,
    NotFoundError,
    WarehouseError,
)

HOSTILE_TEXTS = [
    "",
    "it's",
    "'''",
    'say "hi"',
    "`tick`",
    "back\\slash",
    "ends in \\",
    "\\'; DROP TABLE t; --",
    "100% %s %(name)s",
    "{{ ds }} {slot}",
    "/* open",
    "close */ -- #",
    "two\nlines\r\n\ttabbed",
    "$1 $name $$ :name @name ?",
    "žluťoučký 日本語 🙂",
    "\\x41 \\u0041 \\n",
]


def test_fetch_gives_tuples(warehouse):
    table = warehouse.create_table("t", "id int, note text", [(1, "a"), (2, None)])
    assert warehouse.hook.fetch(f"SELECT id, note FROM {table} ORDER BY id") == [(1, "a"), (2, None)]


def test_stream_gives_every_row_across_batches(warehouse, monkeypatch):
    monkeypatch.setattr(warehouse.hook, "batch_rows", 2)
    table = warehouse.create_table("t", "id int", [(number,) for number in range(5)])
    assert list(warehouse.hook.stream(f"SELECT id FROM {table} ORDER BY id")) == [(0,), (1,), (2,), (3,), (4,)]


def test_an_abandoned_stream_leaves_the_session_usable(warehouse, monkeypatch):
    monkeypatch.setattr(warehouse.hook, "batch_rows", 1)
    query = f"SELECT id FROM {warehouse.create_table('t', 'id int', [(1,), (2,)])} ORDER BY id"
    with warehouse.hook.snapshot():
        rows = warehouse.hook.stream(query)
        assert next(rows) == (1,)
        rows.close()
        assert list(warehouse.hook.stream(query)) == [(1,), (2,)]


def test_export_keeps_text_and_nulls_apart(warehouse):
    rows = list(enumerate([None, *HOSTILE_TEXTS]))
    table = warehouse.create_table("t", "id int, note text", rows)
    schema, batches = pa.schema({"id": pa.int64(), "note": pa.string()}), []
    warehouse.hook.export(f"SELECT id, note FROM {table} ORDER BY id", schema, batches.append)
    assert [tuple(row.values()) for row in pa.Table.from_batches(batches, schema).to_pylist()] == rows


def test_describe_tells_names_and_kinds(warehouse):
    kinds = {
        "boolean": Kind.BOOLEAN,
        "decimal(8,2)": Kind.DECIMAL,
        "double": Kind.FLOAT,
        "text": Kind.TEXT,
        "blob": Kind.BINARY,
        "date": Kind.DATE,
        "time": Kind.TIME,
        "timestamp": Kind.TIMESTAMP,
        "timestamptz": Kind.TIMESTAMPTZ,
        "json": Kind.JSON,
    }
    table = warehouse.create_table("t", ", ".join(f"c{place} {spelling}" for place, spelling in enumerate(kinds)))
    described = warehouse.hook.describe(f"SELECT * FROM {table}")
    assert [(column.name, column.type.kind) for column in described] == [
        (warehouse.stored(f"c{place}"), kind) for place, kind in enumerate(kinds.values())
    ]


def test_describe_does_not_run_the_query(warehouse):
    table = warehouse.create_table("t", "note text", [("not a number",)])
    query = warehouse.translate(f"SELECT CAST(note AS BIGINT) AS n FROM {table}")
    assert [column.name for column in warehouse.hook.describe(query)] == [warehouse.stored("n")]
    with pytest.raises(WarehouseError):
        warehouse.hook.fetch(query)


def test_write_commits_all_statements(warehouse):
    table = warehouse.create_table("t", "id int", [(1,)])
    warehouse.hook.write([f"DELETE FROM {table} WHERE id = 1", f"INSERT INTO {table} VALUES (2)"])
    assert warehouse.rows(f"SELECT id FROM {table}") == [(2,)]


def test_a_failed_write_changes_nothing(warehouse):
    table = warehouse.create_table("t", "id int not null", [(1,)])
    with pytest.raises(WarehouseError):
        warehouse.hook.write([f"DELETE FROM {table} WHERE id = 1", f"INSERT INTO {table} VALUES (NULL)"])
    assert warehouse.rows(f"SELECT id FROM {table}") == [(1,)]


def test_one_threads_failed_write_does_not_undo_anothers(warehouse):
    table, hook = warehouse.create_table("t", "id int not null"), warehouse.hook
    values = [1, "NULL", 2, "NULL", 3]
    with ThreadPoolExecutor(len(values)) as pool:
        writes = [pool.submit(hook.write, [f"INSERT INTO {table} VALUES ({value})"]) for value in values]
    assert [write.exception() is None for write in writes] == [True, False, True, False, True]
    assert sorted(warehouse.rows(f"SELECT id FROM {table}")) == [(1,), (2,), (3,)]


def test_every_statement_carries_our_comment_at_both_ends(warehouse):
    table, hook = warehouse.create_table("t", "id int"), warehouse.hook
    hook.write([f"INSERT INTO {table} VALUES (1)"])
    hook.describe(f"SELECT id FROM {table}")
    hook.tables(warehouse.database, [warehouse.schema])
    list(hook.stream(f"SELECT id FROM {table} -- a user's last line"))
    assert len(warehouse.statements) >= 3
    assert all(sql.startswith(COMMENT) and sql.endswith(f"\n{COMMENT}") for sql in warehouse.statements)


def test_hostile_literals_come_back_unchanged(warehouse):
    dialect = warehouse.hook.dialect
    items = [dialect.literal(text).as_(f"c{place}") for place, text in enumerate(HOSTILE_TEXTS)]
    assert warehouse.hook.fetch(dialect.sql("SELECT {items}", items=items)) == [tuple(HOSTILE_TEXTS)]


def test_a_nul_character_is_refused(warehouse):
    with pytest.raises(InputError, match="NUL"):
        warehouse.hook.dialect.sql("SELECT {text}", text="a\0b")


def test_a_refused_statement_names_the_connection_and_cause_but_not_its_text(warehouse):
    table = warehouse.create_table("t", "id int")
    query = f"SELECT no_such_column FROM {table} WHERE 'private value' = 'x'"
    with pytest.raises(WarehouseError, match=rf"(?i){warehouse.conn_id}.*no_such_column") as raised:
        warehouse.hook.fetch(query)
    assert not isinstance(raised.value, ConnectionLostError)
    assert "private value" not in "".join(traceback.format_exception(raised.value))


def test_a_missing_table_is_a_typed_error(warehouse):
    # Snowflake does not say whether a table is absent or only not granted.
    with pytest.raises(AccessDeniedError if warehouse.name == "snowflake" else NotFoundError) as raised:
        warehouse.hook.fetch(f"SELECT id FROM {warehouse.relation('absent')}")
    assert str(raised.value) == f"{warehouse.hook.label}: {raised.value.reason}"
    assert raised.value.cause in (Cause.NO_SUCH_NAME, Cause.MISSING_GRANT)
