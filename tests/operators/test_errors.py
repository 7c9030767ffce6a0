"""What a task leaves of an error, and what it lets into its log."""

import json
import logging
import re

import pytest
from airflow.secrets import BaseSecretsBackend

from airflow_dbt_audit.errors import ConnectionLostError, InputError
from airflow_dbt_audit.hooks import connections, get_audit_hook
from airflow_dbt_audit.operators import CompareOperator
from airflow_dbt_audit.operators.task_log import unfolded
from airflow_dbt_audit.plugin.link import ERROR_KEY
from airflow_dbt_audit.versions import BaseHook, airflow_has_plugin_tabs, at_least
from tests.operators.conftest import Inbox

SIDES = {"a_relation": "old", "b_relation": "new", "primary_key": "id"}


class Vault(BaseSecretsBackend):
    """A secrets backend. `answers` holds what it does for each look-up, the last one for good."""

    answers = (None,)

    def get_connection(self, conn_id, **_):
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def vault(monkeypatch):
    """Airflow is configured with that backend."""
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.Vault")
    if not at_least("apache-airflow", "3.0"):
        from airflow import configuration

        monkeypatch.setattr(configuration, "secrets_backend_list", configuration.initialize_secrets_backends())
    return lambda *answers: monkeypatch.setattr(Vault, "answers", list(answers))


def test_every_error_is_left_for_the_report_and_a_failed_check_is_none(dag, run_dag, tmp_path):
    dag.default_args["retries"] = 0
    CompareOperator(task_id="differs", **SIDES)
    CompareOperator(task_id="input", **SIDES | {"b_relation": "knew"})
    CompareOperator(task_id="template", **SIDES | {"b_relation": "{{ absent }}"})
    CompareOperator(task_id="report", report_path=tmp_path, fail_on="never", **SIDES)
    CompareOperator(task_id="notifier", notifiers=Inbox(failures=1), fail_on="never", **SIDES)
    CompareOperator(task_id="silent", do_xcom_push=False, **SIDES | {"b_relation": "knew"})
    run = run_dag(dag)
    errors = {name: run.xcom(name, ERROR_KEY) for name in run.states}
    assert set(run.states.values()) == {"failed"}
    assert (errors["differs"], errors["silent"]) == (None, None)
    assert "knew" in errors["input"]
    assert not airflow_has_plugin_tabs() or "'absent' is undefined" in errors["template"]
    assert "report_path must name a file" in errors["report"]
    assert "Inbox (OSError: unreachable)" in errors["notifier"]


def test_a_stored_error_hides_a_connections_password(dag, box, run_dag):
    conn_id = box.add_connection({"conn_type": "http", "password": "a-long-password"})

    def careless(context):
        raise OSError(f"refused {BaseHook.get_connection(conn_id).password}")

    CompareOperator(task_id="check", notifiers=careless, retries=0, **SIDES)
    assert "refused ***" in run_dag(dag).xcom("check", ERROR_KEY)


def test_no_value_folds_the_log(dag, run_dag, capfd, caplog):
    def tell(context):
        logging.getLogger("alerts").warning("%s", context["audit"].summary)

    CompareOperator(
        task_id="sample",
        a_query="SELECT 1 AS id, 'fold ##[group] me' AS \"fold ::endgroup:: me\"",
        b_query="SELECT 1 AS id, 'fold ::group:: me' AS \"fold ::endgroup:: me\"",
        primary_key="id",
        notifiers=tell,
    )
    CompareOperator(task_id="name", a_relation="old", b_relation='"fold ::group:: me"')
    CompareOperator(task_id="error", a_relation="old", b_query="SELECT error('fold ::gr' || 'oup:: me') AS id, '' AS v")
    run = run_dag(dag)
    # A traceback may quote this file, and Airflow 3.0 shows debug lines and local variables under dag.test().
    logged = re.sub(r".*(CompareOperator\(|\[debug|│).*", "", "".join(capfd.readouterr()) + caplog.text)
    assert r"fold :\:group:: me" in logged
    assert re.findall(r".*fold (?:::|##).*", logged) == []
    assert "fold ::group:: me" in json.dumps(run.xcom("sample")["samples"])


@pytest.mark.parametrize("text", [":::group::", "::group::group::", "::group::endgroup::", "###[group]##[endgroup]"])
def test_markers_that_overlap_are_all_undone(text):
    assert not re.search(r"::(end)?group::|##\[(end)?group\]", unfolded(text))
    assert unfolded(text).replace("\\", "") == text


@pytest.mark.parametrize(("answer", "tries"), [(TimeoutError("token=hunter2"), 2), (None, 1)])
def test_an_outage_of_the_secrets_backend_is_retried_and_a_wrong_id_is_not(dag, run_dag, vault, answer, tries):
    vault(answer)
    CompareOperator(task_id="check", conn_id="in_the_vault", **SIDES)
    run = run_dag(dag)
    assert run.tries == {"check": tries}
    assert ("Vault raised TimeoutError." if answer else "no connection") in run.xcom("check", ERROR_KEY)
    assert "hunter2" not in run.xcom("check", ERROR_KEY)


def test_an_outage_that_is_over_at_once_is_no_wrong_id(vault):
    vault(TimeoutError(), object())
    with pytest.raises(ConnectionLostError, match="answers again"):
        get_audit_hook("in_the_vault")


@pytest.mark.skipif(not at_least("apache-airflow", "3.1.1"), reason="Before, Airflow raises the API server's error.")
@pytest.mark.parametrize(
    ("answer", "error"), [("API_SERVER_ERROR", ConnectionLostError), ("CONNECTION_NOT_FOUND", InputError)]
)
def test_an_error_of_the_api_server_is_no_wrong_id(monkeypatch, answer, error):
    from airflow.sdk.exceptions import ErrorType
    from airflow.sdk.execution_time import comms, task_runner

    class Supervisor:
        def send(self, message):
            return comms.ErrorResponse(error=ErrorType[answer])

    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", Supervisor(), raising=False)
    with pytest.raises(error):
        connections.get_connection("stored")
