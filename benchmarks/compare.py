"""How fast the comparison is: against SQLMesh, reladiff and the floor, as tables grow, and across connections."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from benchmarks.compare_contenders import ours, peer, pinned, statements, typical
from benchmarks.compare_data import Shape
from benchmarks.support import Timing, in_fresh_process, print_table, timed, warehouse
from tests.support.sandboxes.base import Sandbox

# Postgres's own defaults suit a far smaller machine, and would have every contender sort and hash on disk.
_POSTGRES_SETTINGS = {"shared_buffers": "1GB", "work_mem": "256MB", "max_wal_size": "8GB", "autovacuum": "off"}
_US = "airflow-dbt-audit"
_SQLMESH, _RELADIFF = f"SQLMesh {pinned('sqlmesh')}", f"reladiff {pinned('reladiff')}"
_BOOLEAN_COLUMN = "c8"
# COUNT would read only DuckDB's marks for NULL, and would not fetch what Postgres keeps outside a wide row.
_READ_ALL = {"postgres": "SELECT MAX(PG_COLUMN_SIZE({0})) FROM {0}", "duckdb": "SELECT MAX(HASH(*COLUMNS(*))) FROM {0}"}
_MOVED = ("Rows moved", "% of both sides", "Checksums", "Worker's peak MB")


def _shape(quick: bool) -> Shape:
    return Shape(rows=20_000 if quick else 1_000_000)


def on_postgres(quick: bool) -> None:
    """Against the peers and the floor, on Postgres."""
    shape = _shape(quick)
    with _open("postgres") as box:
        _fill(box, shape, indexed=True)
        sides = {side: _on_postgres(box, side) for side in "ab"}
        every_column = ", ".join(f"COUNT({name})" for name in ("id", *shape.names))
        floor = timed(box.run, *(f"SELECT {every_column} FROM {side}" for side in "ab"), repeat=5)
        timings = _contest(box, shape, sides)
        profile = [[step, seconds, seconds / floor.seconds] for step, seconds in statements(box.conn_id)]
        box.run(*(f"ALTER TABLE {side} ADD PRIMARY KEY (id)" for side in "ab"))
        timings[f"{_US}, key enforced"] = typical(partial(ours, box.conn_id))
        _report(f"Postgres {box.rows('SHOW server_version')[0][0].split()[0]}", shape, timings, floor)
        print_table("Our statements", ["Step", "Seconds", "Times the floor"], profile)


def on_duckdb(quick: bool) -> None:
    """Against the peers and the floor, on DuckDB."""
    shape = _shape(quick)
    read_all = list(map(_READ_ALL["duckdb"].format, "ab"))
    with _open("duckdb") as box, _peers_file(shape, "ab") as (path, sides):
        _fill(box, shape)
        floor = timed(box.run, *read_all, repeat=5)
        _report(f"DuckDB {duckdb.__version__}", shape, _contest(box, shape, sides), floor)
        theirs = typical(partial(peer, "duckdb", path=path, statements=read_all))
        print(f"SQLMesh needs DuckDB 1, so the peers ran on {theirs.value}, where the floor is {theirs.seconds:.2f} s.")


def scaling(quick: bool) -> None:
    """Our time and the worker's memory as the work grows."""
    base = _shape(quick)
    cases = {
        "as above": (base, "id"),
        "a boolean as the key": (base, _BOOLEAN_COLUMN),
        "100% of rows changed": (replace(base, changed_every=1), "id"),
        "10 times the rows": (replace(base, rows=base.rows * 10), "id"),
        "10 times the columns": (replace(base, columns=base.columns * 10), "id"),
    }
    for name, note in (("postgres", "Postgres"), ("duckdb", "DuckDB, whose engine is part of the worker")):
        timings, profiles, filled = {}, {}, None
        with _open(name) as box:
            for case, (shape, key) in cases.items():
                if shape != filled:
                    _fill(box, filled := shape)
                timings[case] = in_fresh_process(typical, partial(ours, box.conn_id, primary_key=key))
                _check(case, timings[case], shape.counts if key == "id" else {"identical": 0, "modified": 0})
                if case in ("as above", "10 times the columns"):
                    reading = timed(box.run, *map(_READ_ALL[name].format, "ab"), repeat=3)
                    profiles[case] = dict(statements(box.conn_id)) | {"only reading every value": reading.seconds}
        first = timings["as above"].seconds
        rows = [[case, each.seconds, each.seconds / first, each.peak_megabytes] for case, each in timings.items()]
        print_table(f"Scaling on {note}", ["Case", "Seconds", "Times the first", "Worker's peak MB"], rows)
        narrow, wide = profiles.values()
        steps = [[step, narrow[step], wide[step], wide[step] / narrow[step]] for step in narrow if step in wide]
        print_table("Our statements", ["Step", "Seconds", "With 10 times the columns", "Times"], steps)


def depths(quick: bool) -> None:
    """Two equal tables on Postgres, by checksum and by rows."""
    shape = _shape(quick)
    with _open("postgres") as box:
        _fill(box, shape, "a")
        box.run("CREATE TABLE b AS SELECT * FROM a", "VACUUM ANALYZE b", "CHECKPOINT")
        timings = {depth: typical(partial(ours, box.conn_id, depth=depth)) for depth in ("rows", "checksum")}
    for depth, timing in timings.items():
        _check(depth, timing, {"equal": True})
    rows = [[depth, each.seconds, each.seconds / timings["rows"].seconds] for depth, each in timings.items()]
    print_table(f"Equal tables on Postgres, {shape.rows:,} rows", ["Depth", "Seconds", "Times rows"], rows)


def across_connections(quick: bool) -> None:
    """Postgres against DuckDB, where 1% of the rows differ. SQLMesh compares only within one connection."""
    _across(replace(_shape(quick), day_type="TIMESTAMP"))


def across_large(quick: bool) -> None:
    """The same with ten times the rows, of which 0.01% differ."""
    rows = _shape(quick).rows * 10
    _across(Shape(rows, changed_every=10_000, unmatched_every=rows // 10, day_type="TIMESTAMP"))


def _across(shape: Shape) -> None:
    with _open("postgres") as old, _open("duckdb") as new, _peers_file(shape, "b") as (_, sides):
        _fill(old, shape, "a", indexed=True)
        _fill(new, shape, "b")
        across = partial(ours, old.conn_id, new.conn_id, max_transfer_rows=2 * shape.rows)
        runs = {_US: across, f"{_US}, explaining": partial(across, explain=True)}
        runs |= {f"{_US}, copying": partial(across, method="copy")} if shape.rows <= _shape(False).rows else {}
        timings = {name: typical(partial(in_fresh_process, run)) for name, run in runs.items()}
        timings[_RELADIFF] = typical(partial(peer, "reladiff", a=_on_postgres(old, "a"), columns=shape.names, **sides))
        profile = statements(old.conn_id, new.conn_id)
    for name, timing in timings.items():
        _check(name, timing, shape.counts)
    print_table(
        f"Postgres against DuckDB, {shape.rows:,} rows by {shape.columns}, {1 / shape.changed_every:.2%} changed",
        ["Contender", "Seconds", "Times ours", *_MOVED],
        [
            [name, each.seconds, each.seconds / timings[_US].seconds, *_moved(each, shape)]
            for name, each in timings.items()
        ],
    )
    print_table("Our statements, of which both sides' run at the same time", ["Step", "Seconds"], profile)


def memory(quick: bool) -> None:
    """Two connections to Postgres, so that no side's engine is part of the worker. 1,000 rows differ at each size."""
    largest, rows = 1_000_000 if quick else 100_000_000, []
    with _open("postgres") as box:
        box.run(
            f"CREATE UNLOGGED TABLE numbers AS SELECT GENERATE_SERIES(1, {largest}) AS id", "VACUUM ANALYZE numbers"
        )
        for size in (largest // 100, largest):
            for side, changed in (("a", "0"), ("b", f"CAST(id % {size // 1000} = 0 AS INT)")):
                values = f"id, id % 1000 + {changed} AS amount, 'note ' || id % 50 AS note"
                box.run(f"CREATE OR REPLACE VIEW {side} AS SELECT {values} FROM numbers WHERE id <= {size}")
            timing = in_fresh_process(partial(ours, box.conn_id, box.add_connection(), method="checksum"))
            _check(_US, timing, {"modified": 1000, "identical": size - 1000})
            rows.append([size, timing.seconds, *_moved(timing, Shape(size))])
    print_table("Postgres against Postgres, 3 columns", ["Rows of a side", "Seconds", *_MOVED], rows)


def _moved(timing: Timing, shape: Shape) -> list[Any]:
    moved, checksums = timing.value.get("rows_moved"), timing.value.get("checksums")
    return [moved, moved and 100 * moved / (2 * shape.rows), checksums, timing.peak_megabytes]


SECTIONS = {
    "postgres": on_postgres,
    "duckdb": on_duckdb,
    "depths": depths,
    "scaling": scaling,
    "across": across_connections,
    "across_large": across_large,
    "memory": memory,
}


def run(quick: bool) -> None:
    for section in SECTIONS.values():
        section(quick)


_open = partial(warehouse, **_POSTGRES_SETTINGS)


def _fill(box: Sandbox, shape: Shape, sides: str = "ab", *, indexed: bool = False) -> None:
    """Make the tables. reladiff reads by ranges of the key, so where it runs on Postgres they get an index."""
    for side in sides:
        box.run(*shape.create(side))
        if box.name == "postgres":
            box.run(*[f"CREATE INDEX ON {side} (id)"] * indexed, f"VACUUM ANALYZE {side}")
    box.run("CHECKPOINT")


def _on_postgres(box: Sandbox, side: str) -> dict[str, Any]:
    return {**box.connection, "table": f"{box.schema}.{side}"}


@contextmanager
def _peers_file(shape: Shape, sides: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The same tables in a file that the peers' own version of DuckDB wrote."""
    with TemporaryDirectory() as directory:
        path = str(Path(directory, "peers.duckdb"))
        peer("duckdb", path=path, statements=[statement for side in sides for statement in shape.create(side)])
        yield path, {side: {"conn_type": "duckdb", "host": path, "table": f"main.{side}"} for side in sides}


def _contest(box: Sandbox, shape: Shape, sides: Mapping[str, Any]) -> dict[str, Timing]:
    return {
        _US: typical(partial(ours, box.conn_id)),
        _SQLMESH: typical(partial(peer, "sqlmesh", **sides)),
        _RELADIFF: typical(partial(peer, "reladiff", columns=shape.names, **sides)),
    }


def _report(engine: str, shape: Shape, timings: Mapping[str, Timing], floor: Timing) -> None:
    for name, timing in timings.items():
        _check(name, timing, shape.counts)
    everyone = {**timings, "floor: read every column once": floor}
    us = timings[_US].seconds
    print_table(
        f"{engine}, {shape.rows:,} rows by {shape.columns} columns",
        ["Contender", "Seconds", "Times ours", "Times the floor"],
        [[name, each.seconds, each.seconds / us, each.seconds / floor.seconds] for name, each in everyone.items()],
    )
    print("All found", ", ".join(f"{count:,} {status}" for status, count in shape.counts.items()) + ".")


def _check(name: str, timing: Timing, expected: Mapping[str, int]) -> None:
    if any(timing.value[status] != count for status, count in expected.items()):
        sys.exit(f"{name} counted {timing.value}, but the tables were made to have {dict(expected)}.")
