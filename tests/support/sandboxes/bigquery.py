"""A dataset in BigQuery, by default in the emulator."""

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from google.cloud.bigquery import QueryJobConfig
from sqlglot import exp

from tests.support import require
from tests.support.bigquery_emulator import PYTHON, BigQueryEmulator
from tests.support.sandboxes.base import Sandbox, Type


class BigQuerySandbox(Sandbox):
    """A BigQuery connection has no default dataset; only the sandbox's own statements get one."""

    name = "bigquery"
    schema = None
    types = {  # noqa: RUF012
        Type.TIMESTAMP: "DATETIME",
        Type.TIMESTAMPNTZ: "DATETIME",
        Type.TIMESTAMPTZ: "TIMESTAMP",
        Type.JSONB: "JSON",
        Type.UUID: "STRING",
    }

    @classmethod
    def serve(cls):
        require(PYTHON.exists(), "the BigQuery emulator: install Python 3.13, then run `make setup`")
        return BigQueryEmulator()

    def open(self):
        self.conn_id = self.add_connection(self.server.connection)
        provider = BigQueryHook(gcp_conn_id=self.conn_id, use_legacy_sql=False)
        self.database = provider.project_id
        self.client = provider.get_client(project_id=self.database, location=provider.location)
        self.cleanup.callback(self.client.close)
        self.schema = self.new_schema()

    def rows(self, sql):
        config = QueryJobConfig(default_dataset=self.schema and f"{self.database}.{self.schema}")
        return [row.values() for row in self.client.query_and_wait(sql, job_config=config, retry=None, job_retry=None)]

    def _spelling(self, kind):
        if not kind.is_type(Type.DECIMAL):
            return super()._spelling(kind)
        precision, scale = [*(int(part.name) for part in kind.expressions), 0][:2] if kind.expressions else (18, 3)
        name = "NUMERIC" if scale <= 9 and precision - scale <= 29 else "BIGNUMERIC"
        return name if kind.find_ancestor(exp.Cast) else f"{name}({precision}, {scale})"

    def _type_in_cast(self, kind):
        """A cast takes no length or precision."""
        return self._render(exp.Cast(this=exp.null(), to=kind.copy())).removeprefix("CAST(NULL AS ").removesuffix(")")

    def _literal(self, value, kind):
        if value is not None and kind.is_type(Type.ARRAY):
            return (
                self._type_in_cast(kind) + f"[{', '.join(self._literal(item, kind.expressions[0]) for item in value)}]"
            )
        return super()._literal(value, kind)

    def _scalar(self, text, kind):
        return f"CAST({self._text(text)} AS {self._type_in_cast(kind)})"

    def _json(self, text, kind):
        return f"PARSE_JSON({self._text(text)})"

    def _struct(self, fields, kind):
        return f"{self._type_in_cast(kind)}({fields})"


SANDBOX = BigQuerySandbox
