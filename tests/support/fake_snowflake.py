"""fakesnow behind `snowflake.connector.connect`, taught the few things that it lacks and we need."""

from contextlib import ExitStack
from unittest import mock

from fakesnow.instance import FakeSnow
from fakesnow.variables import Variables

DATABASE = "AUDIT_DB"


class FakeSnowflake:
    """One in-memory account. `logins` holds the keyword arguments of each connection made to it."""

    connection = {  # noqa: RUF012
        "conn_type": "snowflake",
        "login": "audit_user",
        "password": "throw-away-password",
        "extra": {"account": "stand-in", "database": DATABASE},
    }

    def __enter__(self):
        self.logins = []
        self._account = FakeSnow(create_schema_on_connect=False, nop_regexes=[r"\s*alter session"])
        self._patches = ExitStack()
        self._patches.enter_context(mock.patch("snowflake.connector.connect", self._connect))
        # fakesnow takes $name for a session variable even inside a string or a quoted name.
        self._patches.enter_context(mock.patch.object(Variables, "inline_variables", lambda _, sql: sql))
        return self

    def __exit__(self, *_):
        self._patches.close()
        self._account.duck_conn.close()

    def reset(self):
        """Forget logins, results and every database but ours, such as a test's own SNOWFLAKE."""
        self.logins.clear()
        self._account.results_cache.clear()
        engine = self._account.duck_conn
        for (name,) in engine.execute("SHOW DATABASES").fetchall():
            if name not in (DATABASE, "memory", "_fs_global"):
                engine.execute(f'DETACH "{name}"')

    def _connect(self, **login):
        self.logins.append(login)
        return self._account.connect(**login)
