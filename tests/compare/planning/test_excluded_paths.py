"""`exclude_paths` leaves out parts of documents, and nothing beside them."""

import pytest

from airflow_dbt_audit.arguments.document_paths import spell_path, split_path
from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import InputError
from tests.compare.comparing import ENGINES, Tables, changes, keys

PATHS = ["doc.meta.synced_at", "doc.run", "doc.0.x"]
ONLY_LEFT_OUT = [
    ('{"meta": {"synced_at": 1, "by": null}, "n": 1}', '{"meta": {"by": null, "synced_at": {"t": 2}}, "n": 1}'),
    ('{"meta": {"synced_at": 1}, "run": 1}', '{"meta": {}}'),
    ("7", "7"),
    (None, None),
]
ALSO_ELSEWHERE = [
    ('{"meta": {"synced_at": 1, "by": "a"}}', '{"meta": {"synced_at": 2, "by": "b"}}'),
    ('{"meta": {"by": null}}', '{"meta": {}}'),
    ('{"meta": 1}', '{"meta": 2}'),
    ('{"meta": null}', "{}"),
    ('{"meta": {}}', "{}"),
    ('{"meta": [{"synced_at": 1}]}', '{"meta": [{"synced_at": 2}]}'),
    ('{"meta": ["synced_at"]}', '{"meta": []}'),
    ('{"synced_at": 1}', '{"synced_at": 2}'),
    ('{"Run": 1}', '{"Run": 2}'),
    ('{"other": {"run": 1}}', '{"other": {"run": 2}}'),
    ('[{"x": 1}]', '[{"x": 2}]'),
    ('["run"]', "[]"),
    ("1", "2"),
    ("null", None),
    ("{}", None),
]
# The emulators pass JSON through DuckDB's own functions, which round such numbers.
ON_ENGINES = [
    ('{"run": 1, "n": 12345678901234567890123}', '{"run": 2, "n": 12345678901234567890124}'),
    ('{"run": 1, "n": 0.10000000000000000001}', '{"run": 2, "n": 0.1}'),
    ('{"meta": {}, "meta": {"by": 1}}', '{"meta": {}, "meta": {"by": 2}}'),
    (r'{"run": 1, "s": "\u00001"}', r'{"run": 2, "s": 1}'),
]


def rows(pairs, side):
    return [(number, pair[side]) for number, pair in enumerate(pairs)]


def test_only_the_named_parts_are_left_out(warehouse, open_sandbox):
    pairs = ONLY_LEFT_OUT + ALSO_ELSEWHERE + ON_ENGINES * (warehouse.name in ENGINES)
    tables, other = Tables(warehouse, "id int, doc json", rows(pairs, 0), rows(pairs, 1)), open_sandbox("duckdb")
    moved = other.create_table("b", "id int, doc json", rows(pairs, 1))
    across = {"b_hook": other.hook, "b_relation": moved}

    for sides in ({}, across):
        result = tables.compare(exclude_paths=PATHS, sample_limit=50, **sides)
        assert keys(result, "modified") == list(range(len(ONLY_LEFT_OUT), len(pairs)))
        assert [(waiver["kind"], waiver["detail"].lower()) for waiver in result["waivers"]] == [
            ("excluded_path", f"{path} left out") for path in sorted(PATHS, key=lambda path: path.count("."))
        ]


@pytest.mark.warehouses(*ENGINES)
def test_keys_are_taken_as_they_are_typed(warehouse):
    a, b = ('{"a.b": {"*": %d, "it\'s/~": %d, "c": %d}}' % numbers for numbers in ((1, 1, 1), (2, 2, 2)))  # noqa: UP031
    tables = Tables(warehouse, "id int, doc json", [(1, a)], [(1, b)])
    result = tables.compare(exclude_paths=['DOC."a.b"."*"', 'doc."a.b".it\'s/~'])
    assert changes(result) == {1: {"doc": ('{"a.b":{"c":1}}', '{"a.b":{"c":2}}')}}


@pytest.mark.warehouses("duckdb", "bigquery")
def test_fields_of_structs_and_json_inside_them(warehouse, open_sandbox):
    columns = "id int, doc struct(Loaded int, items struct(n int, seen int)[], raw json)"

    def row(key, noise, n=1, kept=1):
        return key, {"Loaded": noise, "items": [{"n": n, "seen": noise}], "raw": {"at": noise, "kept": kept}}

    new = [row(1, 2), row(2, 2, n=2), row(3, 2, kept=2)]
    tables, other = Tables(warehouse, columns, [row(key, 1) for key in (1, 2, 3)], new), open_sandbox("duckdb")
    for sides in ({}, {"b_hook": other.hook, "b_relation": other.create_table("b", columns, new)}):
        result = tables.compare(exclude_paths=["doc.loaded", "doc.items.seen", "doc.raw.at"], **sides)
        assert keys(result, "modified") == [2, 3]


def test_a_postgres_row_type_against_jsonb(postgres_warehouse):
    postgres_warehouse.run("CREATE TYPE stamped AS (n int, seen int)")
    a = "SELECT id, CAST(ROW(1, 1) AS stamped) AS doc FROM generate_series(1, 2) AS t (id)"
    b = "SELECT id, jsonb_build_object('n', id, 'seen', 2) AS doc FROM generate_series(1, 2) AS t (id)"
    result = compare(postgres_warehouse.hook, a_query=a, b_query=b, primary_key="id", exclude_paths="doc.seen")
    assert keys(result.to_dict(), "modified") == [2]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("doc", "whole column"),
        ("doc.items[0].x", "no index"),
        ("doc.*", "no wildcard"),
        ('doc."a""b"', "holds a quote"),
        ("dok.x", "no such column"),
        ("id.x", "part of the key"),
        ("note.x", "of the type VARCHAR"),
        ("box.widht", "neither side has a field 'widht'.*width"),
        ("box.width.x", "of the type INTEGER"),
    ],
)
def test_a_path_that_leads_nowhere_is_refused(duckdb_warehouse, path, message):
    tables = Tables(duckdb_warehouse, "id int, doc json, note text, box struct(width int)", [], [])
    with pytest.raises(InputError, match=message):
        tables.compare(exclude_paths=[path])


def test_a_spelt_path_reads_back():
    parts = ("pay load", "a.b", 'say "hi"', " x", "*", "é")
    assert split_path(spell_path(parts)) == parts
