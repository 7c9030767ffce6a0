"""The BigQuery emulator, as a process on loopback."""

import os
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from unittest import mock

import pytest
from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from sqlglot import exp

from tests.support import ROOT, free_port, wait_until

_ANALYZING = threading.RLock()
PYTHON = ROOT / ".venv-bigquery/bin/python"
PROJECT = "audit-project"
START_SECONDS = 120
MAX_QUERY_LENGTH = 1_024_000
SQL_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


class BigQueryEmulator:
    """While it runs, Google's client talks to it instead of to Google.

    What goes through `Client.query`, as all that our hook sends does, is also checked by ZetaSQL, unless ZETASQL=off.
    `jobs` holds the jobs of those calls.
    """

    connection = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": PROJECT}}  # noqa: RUF012

    def __enter__(self):
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dbt-audit-bigquery-")))
            self.log, self.port = home / "server.log", free_port()
            self._process = self._launch(home)
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            wait_until(self._is_listening, START_SECONDS)
            os.environ["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{self.port}"
            stack.callback(os.environ.pop, "BIGQUERY_EMULATOR_HOST")
            self.jobs, self._unchecked_query = [], bigquery.Client.query
            stack.enter_context(mock.patch.object(bigquery.Client, "query", self._checked(bigquery.Client.query)))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def _checked(self, query):
        def checked_query(client, sql, *args, **kwargs):
            # The analyzer takes one statement at a time, and both sides of a comparison send theirs at once.
            with _ANALYZING:
                problem = None if os.environ.get("ZETASQL") == "off" else self._problem(sql)
            job = query(client, sql, *args, **kwargs)
            self.jobs.append(job)
            if problem and (job.dry_run or not job.exception()):
                pytest.fail(f"The emulator ran SQL that BigQuery would refuse: {problem}")
            return job

        return checked_query

    def _problem(self, sql):
        from tests.support.zetasql_check import InvalidSQLError

        if len(sql) > MAX_QUERY_LENGTH:
            return f"It has {len(sql):,} characters."
        try:
            self._checker.check(sql)
        except InvalidSQLError as problem:
            return problem
        return None

    @cached_property
    def _checker(self):
        from tests.support.zetasql_check import Checker

        client = bigquery.Client(PROJECT, AnonymousCredentials())

        def columns_of(path):
            *dataset, name = path
            try:
                if name.endswith("*"):
                    matches = (
                        each for each in client.list_tables(".".join(dataset)) if each.table_id.startswith(name[:-1])
                    )
                    name = max(matches, key=lambda table: table.created).table_id
                table = client.get_table(".".join([*dataset, name]), retry=None)
                if table.table_type == "VIEW":
                    # Its stored schema may be out of date. This call goes around the check.
                    dry_run = bigquery.QueryJobConfig(dry_run=True)
                    table = self._unchecked_query(client, f"SELECT * FROM `{table.reference}`", dry_run, retry=None)
                return columns_text(table.schema)
            except (GoogleAPICallError, ValueError):
                return None

        return Checker(columns_of)

    def _launch(self, home):
        command = [PYTHON, "-P", Path(__file__).with_name("bigquery_launcher.py"), "--host", "127.0.0.1"]
        command += ["--port", str(self.port), "--grpc-port", str(free_port())]
        command += ["--project", PROJECT, "--data-dir", home / "data"]
        with self.log.open("wb") as log:
            return subprocess.Popen(command, cwd=home, env={"HOME": str(home), "TZ": "UTC"}, stdout=log, stderr=log)

    def _is_listening(self):
        assert self._process.poll() is None, f"The BigQuery emulator did not start:\n{self.log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def columns_text(fields):
    """The client's description of a table as `name TYPE, ...`."""
    return ", ".join(
        f"{exp.to_identifier(field.name, quoted=True).sql('bigquery')} {type_text(field)}" for field in fields
    )


def type_text(field):
    text = (
        f"STRUCT<{columns_text(field.fields)}>" if field.fields else SQL_TYPES.get(field.field_type, field.field_type)
    )
    return f"ARRAY<{text}>" if field.mode == "REPEATED" else text
