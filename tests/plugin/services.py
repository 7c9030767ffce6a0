"""Airflow's own processes, on loopback only."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.support import ROOT, free_port, wait_until

PASSWORD = "throw-away-password"
# By default the API server and the log servers listen on every interface.
OPTIONS = {
    "api-server": ["--host", "127.0.0.1"],
    "webserver": ["--hostname", "127.0.0.1", "--workers", "1"],
    "scheduler": ["--skip-serve-logs"],
    "triggerer": ["--skip-serve-logs"],
    "dag-processor": [],
}


class Services(ExitStack):
    """Starts components with this process's Airflow home, and ends them on leaving. `users` maps names to roles."""

    def __init__(self, users, path="", **settings):
        super().__init__()
        self.home = Path(os.environ["AIRFLOW_HOME"])
        self.origin = f"http://127.0.0.1:{(port := free_port())}"
        self.url = self.origin + path
        self.processes, self._clients = {}, {}
        passwords = self.home / "passwords.json"
        passwords.write_text(json.dumps(dict.fromkeys(users, PASSWORD)))
        self.environment = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "tests.plugin.hostname.loopback",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__WEBSERVER__WEB_SERVER_PORT": str(port),
            "AIRFLOW__WEBSERVER__BASE_URL": self.url,
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in users.items()),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
            **settings,
        }

    def start(self, *components):
        """Start the components, and wait for the API server."""
        for name in components:
            with self.log(name).open("ab") as log:
                command = [sys.executable, "-m", "airflow", name, *OPTIONS[name]]
                process = subprocess.Popen(
                    command, env=self.environment, stdout=log, stderr=log, cwd=self.home, start_new_session=True
                )
            self.processes[name] = process
            # The API server starts no task, so it has nothing to clean up.
            self.callback(_end, process, 0 if name == "api-server" else 30)
        wait_until(self._answers, seconds=300)

    def log(self, component):
        """The file that holds a component's output."""
        return self.home / f"{component}.log"

    def client(self, user=None):
        """An HTTP client, logged in if a user is named."""
        if user not in self._clients:
            self._clients[user] = self._new_client(user)
        return self._clients[user]

    def _new_client(self, user):
        client = self.enter_context(httpx.Client(base_url=self.url, timeout=120, trust_env=False))
        if user:
            answer = client.post("/auth/token", json={"username": user, "password": PASSWORD}).raise_for_status()
            client.headers["Authorization"] = f"Bearer {answer.json()['access_token']}"
        return client

    def log_in(self, page, user):
        """Give a browser the user's cookie. Going through the form would load Airflow's whole UI twice."""
        page.set_default_timeout(120_000)
        token = self.client(user).headers["Authorization"].removeprefix("Bearer ")
        page.context.add_cookies([{"name": "_token", "value": token, "url": f"{self.url}/"}])

    def _answers(self):
        for name, process in self.processes.items():
            assert process.poll() is None, f"The {name} stopped:\n{self.log(name).read_text()[-3000:]}"
        with suppress(httpx.TransportError):
            return self.client().get("/health" if "webserver" in self.processes else "/api/v2/version").is_success


def fill_in_sign_in_form(page, user):
    """The simple auth manager's form or FAB's, in a page or a frame."""
    page.locator("input[name=username]").fill(user)
    page.locator("input[name=password]").fill(PASSWORD)
    page.locator("[type=submit]").click()


def _end(process, seconds):
    """Ask the process to stop, then end whatever is left of the group that it leads."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
