"""The BigQuery emulator, as a process on loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support import ROOT, free_port

PYTHON = ROOT / ".venv-bigquery/bin/python"
PROJECT = "audit-project"
START_SECONDS = 120


class BigQueryEmulator:
    """While it runs, Google's client talks to it instead of to Google."""

    connection = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": PROJECT}}  # noqa: RUF012

    def __enter__(self):
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dbt-audit-bigquery-")))
            self.log, self.port = home / "server.log", free_port()
            self._process = self._launch(home)
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            self._wait()
            os.environ["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{self.port}"
            stack.callback(os.environ.pop, "BIGQUERY_EMULATOR_HOST")
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def _launch(self, home):
        command = [PYTHON, "-P", Path(__file__).with_name("bigquery_launcher.py"), "--host", "127.0.0.1"]
        command += ["--port", str(self.port), "--grpc-port", str(free_port())]
        command += ["--project", PROJECT, "--data-dir", home / "data"]
        with self.log.open("wb") as log:
            return subprocess.Popen(command, cwd=home, env={"HOME": str(home), "TZ": "UTC"}, stdout=log, stderr=log)

    def _wait(self):
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"The BigQuery emulator did not start:\n{self.log.read_text()}")
