"""One timed run of each contender in the compare benchmark."""

import json
import os
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.support import Timing, timed

_HERE = Path(__file__).parent
_REQUIREMENTS = _HERE / "peers.txt"
_VENV = _HERE.parent / ".venv-peers"
_COMPARE = os.path.join("airflow_dbt_audit", "compare")
_RUNS, _ENOUGH_SECONDS = 3, 30


def typical(run: Callable[[], Timing]) -> Timing:
    """The middle one of three runs. A contender that has used half a minute gets its best so far."""
    timings = [run()]
    while len(timings) < _RUNS and sum(timing.seconds for timing in timings) < _ENOUGH_SECONDS:
        timings.append(run())
    return sorted(timings, key=lambda timing: timing.seconds)[(len(timings) - 1) // 2]


def ours(conn_id: str, b_conn_id: str | None = None, **arguments: Any) -> Timing:
    """The whole result, with all columns, samples and sums. Gives the counts of rows, the verdict and the transfer.

    No peer explains a difference, and that step has a benchmark of its own, so it is off unless asked for.
    """
    from airflow_dbt_audit.compare import compare
    from airflow_dbt_audit.hooks import get_audit_hook

    def run() -> dict[str, Any]:
        defaults = {"a_relation": "a", "b_relation": "b", "primary_key": "id", "explain": False}
        result = compare(hook, b_hook=b_hook, **defaults | arguments).to_dict()
        return {**(result["rows"] or {}), **(result["transfer"] or {}), "equal": result["equal"]}

    hook, b_hook = get_audit_hook(conn_id), b_conn_id and get_audit_hook(b_conn_id)
    # Airflow and the clients finish loading on first use, and no contender's imports are timed.
    for each in filter(None, [hook, b_hook]):
        each.fetch("SELECT 1")
        import_module(f"sqlglot.dialects.{each.dialect.name}")
    if b_hook:
        compare(hook, b_hook=b_hook, a_query="SELECT 1 AS id", b_query="SELECT 1 AS id")
    return timed(run)


def statements(conn_id: str, b_conn_id: str | None = None, **arguments: Any) -> list[tuple[str, float]]:
    """Run ``ours``, and give the seconds that the statements of each module took, by warehouse."""
    from airflow_dbt_audit.warehouse.sessions import SessionRunner

    seconds: Counter[str] = Counter()
    call = SessionRunner._call

    def timed_call(hook: SessionRunner, *given: Any) -> Any:
        files = [Path(frame.filename) for frame in traceback.extract_stack() if _COMPARE in frame.filename]
        steps = [file.stem for file in files if file.stem != "aligned"]
        timing = timed(call, hook, *given)
        place = "the worker" if hook.conn_id == "scratch" else hook.dialect.title
        seconds[f"{place}: {steps[-1] if steps else 'connecting'}"] += timing.seconds
        return timing.value

    with mock.patch.object(SessionRunner, "_call", timed_call):
        whole = ours(conn_id, b_conn_id, **arguments).seconds
    return [*((step, took) for step, took in seconds.items() if took >= whole / 200), ("all, by the clock", whole)]


def peer(contender: str, **request: Any) -> Timing:
    """Run one of the functions in compare_peer.py."""
    with tempfile.TemporaryDirectory() as home:
        finished = subprocess.run(
            [_peers_python(), "-I", _HERE / "compare_peer.py"],
            input=json.dumps({"contender": contender, **request}),
            env={**os.environ, "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true", "SQLMESH_HOME": home},
            cwd=home,
            capture_output=True,
            text=True,
        )
    if finished.returncode:
        sys.exit(f"{contender} failed:\n{finished.stderr}")
    return Timing(*json.loads(finished.stdout.splitlines()[-1]))


def pinned(package: str) -> str:
    """A peer's version."""
    return dict(line.split("==") for line in _REQUIREMENTS.read_text().splitlines() if "==" in line)[package]


@cache
def _peers_python() -> Path:
    python, installed = _VENV / "bin" / "python", _VENV / _REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
        print(f"Installing the peers into {_VENV.name}.", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", _VENV], check=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "--requirement", _REQUIREMENTS]
        subprocess.run([python, "-m", "pip", *install], check=True)
        installed.write_text(_REQUIREMENTS.read_text())
    return python
