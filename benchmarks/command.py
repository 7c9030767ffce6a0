"""How long the command takes to start, beside Python's own start and the import of Airflow."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.support import print_table

COMMAND = ["-m", "airflow_dbt_audit.cli"]
COMPARE = [*COMMAND, "compare", "--a-relation", "old", "--b-relation", "new", "--primary-key", "id"]
CASES = {
    "Python alone": ["-c", "pass"],
    "--help": [*COMMAND, "--help"],
    "compare --help": [*COMMAND, "compare", "--help"],
    "compare 1,000 DuckDB rows, by profiles.yml": COMPARE,
    "the same, by an Airflow connection": [*COMPARE, "--conn-id", "shop"],
}
TABLES = """
CREATE TABLE old AS SELECT range AS id, range * 10 AS amount FROM range(1000);
CREATE TABLE new AS SELECT id, amount + (id % 100 = 0)::INT AS amount FROM old
"""


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dbt_project.yml").write_text("{name: shop, profile: shop}")
        (folder / "profiles.yml").write_text("shop: {outputs: {default: {type: duckdb, path: shop.duckdb}}}")
        duckdb.connect(folder / "shop.duckdb").execute(TABLES).close()
        rows = []
        for case, words in CASES.items():
            runs = [_seconds(words, folder) for _ in range(1 if quick else 5)]
            rows.append([case, *map(statistics.median, zip(*runs, strict=True))])
    print_table("The command, from start to exit", ["case", "CPU seconds", "seconds"], rows)


def _seconds(words: list[str], folder: Path) -> tuple[float, float]:
    connection = {"AIRFLOW_CONN_SHOP": json.dumps({"conn_type": "duckdb", "host": "shop.duckdb"})}
    before, start = _cpu_seconds(), time.perf_counter()
    ended = subprocess.run([sys.executable, *words], cwd=folder, env=os.environ | connection, capture_output=True)
    assert ended.returncode in (0, 1), ended.stderr
    return _cpu_seconds() - before, time.perf_counter() - start


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
