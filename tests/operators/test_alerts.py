"""Drift is announced once, through real notifiers, and no alert is lost."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
from airflow.providers.smtp.notifications.smtp import SmtpNotifier

from airflow_dbt_audit.drift import accept_profile
from airflow_dbt_audit.operators import SchemaDriftCheckOperator
from tests.operators.conftest import Inbox
from tests.support import free_port

STATUS = "{{ audit.status }}"


@pytest.fixture
def mail_server(box):
    """The id of a connection to a mail server on loopback, and the mails that it got."""
    mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    server.start()
    fields = {"conn_type": "smtp", "host": "127.0.0.1", "port": server.port}
    yield box.add_connection(fields, disable_tls=True, disable_ssl=True), mails
    server.stop()


@pytest.fixture
def slack_server(box):
    """The id of a connection to a webhook on loopback, and the texts that it got."""
    texts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/services/hook"
        yield box.add_connection({"conn_type": "slackwebhook", "password": url}), texts
        server.shutdown()


def test_one_message_for_each_turn_of_events(dag, box, source, run_dag):
    inbox = Inbox(STATUS)
    SchemaDriftCheckOperator(task_id="check", notifiers=[inbox])
    nights = [
        ("id int, region text, extra int", []),
        ("id int", ["new"]),
        ("id int", []),
        ("id date", ["changed"]),
        ("id int, region text", ["recovered"]),
        ("id int, region text", []),
        ("id int", ["new"]),
    ]
    for columns, expected in nights:
        inbox.messages.clear()
        source(columns)
        assert run_dag(dag).state == "success"
        assert inbox.messages == expected, columns
    accept_profile(box.hook, profile_table="audit.profiles")
    run_dag(dag)
    assert inbox.messages == ["new", "recovered"]


def test_a_reminder_repeats_unchanged_drift(dag, source, run_dag):
    inbox = Inbox(STATUS)
    SchemaDriftCheckOperator(task_id="check", notifiers=[inbox], remind_after=0.001)
    source("id int")
    run_dag(dag)
    run_dag(dag)
    assert inbox.messages == ["new", "reminder"]


def test_a_failed_delivery_is_sent_on_the_next_try_and_spares_the_other_notifiers(dag, source, run_dag):
    flaky, sound = Inbox(STATUS, failures=3), Inbox(STATUS)
    SchemaDriftCheckOperator(task_id="check", notifiers=[flaky, sound])
    source("id int")
    assert run_dag(dag).state == "failed"
    assert (flaky.messages, sound.messages[0]) == ([], "new")
    assert run_dag(dag).tries == {"check": 2}
    run_dag(dag)
    assert flaky.messages == ["new"]


def test_tasks_silence_each_other_only_under_one_alert_key(dag, source, run_dag):
    inbox = Inbox("{{ ti.task_id }}")
    SchemaDriftCheckOperator(task_id="own", notifiers=[inbox])
    SchemaDriftCheckOperator.partial(task_id="mapped", notifiers=[inbox]).expand(tables=["account", "acc*"])
    first = SchemaDriftCheckOperator(task_id="first", notifiers=[inbox], alert_key="on call")
    first >> SchemaDriftCheckOperator(task_id="second", notifiers=[inbox], alert_key="on call")
    source("id int")
    run_dag(dag)
    assert sorted(inbox.messages) == ["first", "mapped", "mapped", "own"]


def test_mail_and_slack_get_the_alert_with_names_as_text(dag, source, run_dag, mail_server, slack_server):
    (smtp, mails), (slack, texts) = mail_server, slack_server
    addresses = {"to": "team@example.com", "from_email": "airflow@example.com"}
    notifiers = [
        SmtpNotifier(
            smtp_conn_id=smtp, subject="{{ audit.headline }}", html_content="{{ audit.summary_html }}", **addresses
        ),
        SlackWebhookNotifier(slack_webhook_conn_id=slack, text="{{ audit.summary_slack }}"),
    ]
    SchemaDriftCheckOperator(task_id="check", notifiers=notifiers)
    source('id int, "<!channel> {{ 6 * 7 }}" date')
    run_dag(dag)
    source("id int, region text")
    run_dag(dag)
    assert len(mails) == len(texts) == 2
    assert "main.account (1 breaking" in mails[0]["Subject"]
    assert "recovered" in mails[1]["Subject"]
    assert "recovered" in texts[1]
    for message in (mails[0].get_body().get_content(), texts[0]):
        assert "&lt;!channel&gt; {{ 6 * 7 }}" in message
        assert "<!channel>" not in message
