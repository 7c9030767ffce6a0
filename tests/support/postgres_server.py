"""A throw-away Postgres server on loopback, started from the system's binaries."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support import free_port, wait_until

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_preload_libraries": "pg_stat_statements",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "timezone": "UTC",
}


def find_binaries():
    """The directory that holds initdb, or None. Debian keeps it off the PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in installed), key=lambda path: float(path.parent.name), default=None)


class PostgresServer:
    """`with PostgresServer(work_mem="256MB") as server:` gives a running server, and removes it afterwards."""

    host = "127.0.0.1"
    user = "audit"
    password = "throw-away-password"
    database = "postgres"

    def __init__(self, **settings):
        self.port = free_port()
        self.settings = {**SETTINGS, "port": self.port, **settings}
        self._binaries = find_binaries()
        self._process = None
        self._as_owner = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as_owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="dbt-audit-postgres-"))
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        try:
            self._create_cluster()
            self.start()
            self._psql("CREATE EXTENSION pg_stat_statements")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory)

    @property
    def connection(self):
        """The fields of an Airflow connection to this server."""
        return {
            "conn_type": "postgres",
            "host": self.host,
            "port": self.port,
            "login": self.user,
            "password": self.password,
            "schema": self.database,
        }

    def start(self):
        """Start the server and wait until it takes connections."""
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        with self.log.open("ab") as log:
            command = [self._binaries / "postgres", "-D", self.data, *options]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.directory, **self._as_owner)
        wait_until(lambda: self._process.poll() is not None or self._is_ready())
        assert self._process.poll() is None, f"Postgres did not start:\n{self.log.read_text()}"

    def stop(self, how=signal.SIGINT):
        """Stop the server, cutting off its sessions."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait()

    def restart(self):
        """Stop and start, on the same port and with the same data."""
        self.stop()
        self.start()

    def _create_cluster(self):
        password_file = self.directory / "password"
        password_file.write_text(self.password)
        if self._as_owner:
            for path in (self.directory, password_file):
                os.chown(path, self._as_owner["user"], self._as_owner["group"])
        options = ["--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", "--auth=md5", f"--pwfile={password_file}"]
        command = [self._binaries / "initdb", "-D", self.data, "-U", self.user, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.directory, **self._as_owner)

    def _client(self, program):
        return [self._binaries / program, "-q", "-h", self.host, "-p", str(self.port), "-U", self.user]

    def _is_ready(self):
        return subprocess.run([*self._client("pg_isready"), "-d", self.database]).returncode == 0

    def _psql(self, sql):
        command = [*self._client("psql"), "-X", "-d", self.database, "-c", sql]
        subprocess.run(command, check=True, env={**os.environ, "PGPASSWORD": self.password})
