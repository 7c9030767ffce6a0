"""Runs one contender inside .venv-peers: a JSON request on stdin, and the seconds and counts on stdout.

Imports are left out of the time, as they are for us. This file needs nothing from the rest of the repository.
"""

import json
import os
import sys
import time
from collections import defaultdict
from typing import Any

import duckdb
import reladiff
from sqlmesh.core.config import DuckDBConnectionConfig, PostgresConnectionConfig
from sqlmesh.core.table_diff import TableDiff

Side = dict[str, Any]


def run_sqlmesh(a: Side, b: Side, **_: Any) -> dict[str, int]:
    if a["conn_type"] == "duckdb":
        config = DuckDBConnectionConfig(database=a["host"])
    else:
        login = {"user": a["login"], "password": a["password"], "database": a["schema"]}
        config = PostgresConnectionConfig(host=a["host"], port=a["port"], **login)
    diff = TableDiff(config.create_engine_adapter(), a["table"], b["table"], on=["id"]).row_diff()
    return {"modified": diff.partial_match_count, "added": diff.t_only_count, "removed": diff.s_only_count}


def run_reladiff(a: Side, b: Side, columns: list[str]) -> dict[str, int]:
    # Its documentation advises threads for each connection, and twice as many for the pool.
    threads = os.cpu_count() or 1
    tables = [reladiff.connect_to_table(_uri(side), side["table"], "id", thread_count=threads) for side in (a, b)]
    signs = defaultdict(set)
    # Across connections it would sort the rows that differ, which fails where a NULL meets a text.
    options = {"max_threadpool_size": 2 * threads, "skip_sort_results": True}
    with reladiff.diff_tables(*tables, extra_columns=tuple(columns), **options) as diff:
        for sign, (key, *_) in diff:
            signs[key].add(sign)
    found = list(signs.values())
    return {"modified": found.count({"+", "-"}), "added": found.count({"+"}), "removed": found.count({"-"})}


def run_duckdb(path: str, statements: list[str]) -> str:
    with duckdb.connect(path) as connection:
        for statement in statements:
            connection.execute(statement).fetchall()
    return duckdb.__version__


def _uri(side: Side) -> str:
    if side["conn_type"] == "duckdb":
        return f"duckdb://{side['host']}"
    return "postgresql://{login}:{password}@{host}:{port}/{schema}".format(**side)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    run = {"sqlmesh": run_sqlmesh, "reladiff": run_reladiff, "duckdb": run_duckdb}[request.pop("contender")]
    start = time.perf_counter()
    value = run(**request)
    print(json.dumps([time.perf_counter() - start, value]))
