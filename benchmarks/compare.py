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

from benchmarks.compare_contenders import ours, peer, pinned, typical
from benchmarks.compare_data import Shape
from benchmarks.support import Timing, in_fresh_process, print_table, timed, warehouse
from tests.support.sandboxes.base import Sandbox

# Postgres's own defaults suit a far smaller machine, and would have every contender sort and hash on disk.
_POSTGRES_SETTINGS = {"shared_buffers": "1GB", "work_mem": "256MB", "max_wal_size": "8GB", "autovacuum": "off"}
_US = "airflow-dbt-audit"
_SQLMESH, _RELADIFF = f"SQLMesh {pinned('sqlmesh')}", f"reladiff {pinned('reladiff')}"
_BOOLEAN_COLUMN = "c8"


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
        box.run(*(f"ALTER TABLE {side} ADD PRIMARY KEY (id)" for side in "ab"))
        timings[f"{_US}, key enforced"] = typical(partial(ours, box.conn_id))
        _report(f"Postgres {box.rows('SHOW server_version')[0][0].split()[0]}", shape, timings, floor)


def on_duckdb(quick: bool) -> None:
    """Against the peers and the floor, on DuckDB."""
    shape = _shape(quick)
    # COUNT would read only DuckDB's marks for NULL.
    read_all = [f"SELECT MAX(HASH(*COLUMNS(*))) FROM {side}" for side in "ab"]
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
        timings, filled = {}, None
        with _open(name) as box:
            for case, (shape, key) in cases.items():
                if shape != filled:
                    _fill(box, filled := shape)
                timings[case] = in_fresh_process(typical, partial(ours, box.conn_id, None, key))
                _check(case, timings[case], shape.counts if key == "id" else {"identical": 0, "modified": 0})
        first = timings["as above"].seconds
        rows = [[case, each.seconds, each.seconds / first, each.peak_megabytes] for case, each in timings.items()]
        print_table(f"Scaling on {note}", ["Case", "Seconds", "Times the first", "Worker's peak MB"], rows)


def across_connections(quick: bool) -> None:
    """Postgres against DuckDB. SQLMesh compares only within one connection."""
    shape = replace(_shape(quick), day_type="TIMESTAMP")
    larger = replace(shape, rows=shape.rows * 3)
    with _open("postgres") as old, _open("duckdb") as new, _peers_file(shape, "b") as (_, sides):

        def measure(size: Shape) -> Timing:
            _fill(old, size, "a", indexed=True)
            _fill(new, size, "b")
            return typical(partial(in_fresh_process, ours, old.conn_id, new.conn_id))

        us = measure(shape)
        reladiff = typical(partial(peer, "reladiff", a=_on_postgres(old, "a"), columns=shape.names, **sides))
        runs = [(_US, shape, us), (_RELADIFF, shape, reladiff), (_US, larger, measure(larger))]
    for name, size, timing in runs:
        _check(name, timing, size.counts)
    print_table(
        f"Postgres against DuckDB, {shape.columns} columns",
        ["Contender", "Rows", "Seconds", "Times ours", "Worker's peak MB"],
        [[name, size.rows, each.seconds, each.seconds / us.seconds, each.peak_megabytes] for name, size, each in runs],
    )


SECTIONS = {"postgres": on_postgres, "duckdb": on_duckdb, "scaling": scaling, "across": across_connections}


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
