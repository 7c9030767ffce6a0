"""The demo, as a user runs it."""

import os
import re
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_three_nights_are_told_and_the_users_airflow_is_left_alone(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    own = {"HOME": str(home), "AIRFLOW_HOME": str(home / "airflow"), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "none://"}
    command = [sys.executable, "-m", "airflow_dbt_audit.cli", "demo"]
    demo = subprocess.run(command, cwd=tmp_path, env=os.environ | own, capture_output=True, text=True)
    assert (demo.returncode, demo.stderr) == (0, "")
    _, first, second, third = re.split(r"\nNight \d", demo.stdout)
    assert "ALERT" not in first
    assert re.search(r"sample.*first_orders", first, re.S)
    assert re.search(r"raw\.accounts\.region.*The build succeeded.*200.*ALERT", second, re.S)
    assert re.search(r"amount.*100.*currency.*JPY.*ALERT.*overview\.html$", third, re.S)
    assert "orders" in (tmp_path / "demo-reports" / "overview.html").read_text()
    assert len(demo.stdout.splitlines()) < 60
    assert "__MISSING__" in (tmp_path / "demo-reports" / "night-2-compare-customers.html").read_text()
    assert "__MISSING__" not in (tmp_path / "demo-reports" / "night-3-compare-customers.html").read_text()
    assert list(home.iterdir()) == []
