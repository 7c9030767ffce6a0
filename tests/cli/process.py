"""Run the command in a process of its own."""

import subprocess
import sys

_SCRIPT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from airflow_dbt_audit.cli import main
sys.exit(main())
"""


def run_alone(words, **options):
    """Give the finished process, with the `modules` that it imported."""
    found = subprocess.run([sys.executable, "-c", _SCRIPT, *words], capture_output=True, text=True, **options)
    found.modules = set(found.stderr.splitlines()[-1].split())
    return found
