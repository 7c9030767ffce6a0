"""Each fault strikes each job before its first statement, then before its second, and so on to the end."""

from contextlib import contextmanager
from itertools import count
from unittest import mock

import pytest

from airflow_dbt_audit.errors import AccessDeniedError, AuditError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks import get_audit_hook
from tests.faults.scenes import SCENES, checking_usage, comparing, detecting
from tests.faults.server import OUR_SESSIONS, contents, wait_for_no_sessions

ROLE = "nightly"


def errors_at_each_statement(postgres, hook, scene, strike, mend=lambda: None):
    """Gives the errors. Each run must give the right answer, or fail and have stored nothing that it did not commit."""
    errors, before, restore = [], contents(postgres), backed_up(postgres)
    for place in count():
        with striking(hook, place, strike) as sent:
            try:
                assert scene.run(hook) == scene.expected
                may_have_written = True
            except AuditError as error:
                if len(sent) <= place:
                    raise
                errors.append(error)
                may_have_written = any(" COMMIT\n" in sql for sql in sent[:place])
        if len(sent) <= place:
            break
        wait_for_no_sessions(postgres)
        mend()
        if (after := contents(postgres)) != before:
            assert may_have_written
            assert after.keys() == before.keys()
            postgres.run(restore)
    return errors


def backed_up(postgres):
    """Copy the tables aside, and give the statement that brings their rows back."""
    spare, tables = postgres.new_schema(), contents(postgres)
    postgres.run(";".join(f"CREATE TABLE {spare}.{table} AS TABLE {table}" for table in tables))
    return ";".join(f"DELETE FROM {table}; INSERT INTO {table} TABLE {spare}.{table}" for table in tables)


@contextmanager
def striking(hook, place, strike):
    """Gives the statements that were sent. A query in a transaction of its own counts as one."""
    send, fetch, sent, alone = hook._send, hook.fetch, [], []

    def reach(sql):
        sent.append(sql)
        if len(sent) == place + 1:
            strike()

    def struck_fetch(sql):
        if hook.in_transaction:
            return fetch(sql)
        alone.append(sql)
        try:
            return fetch(sql)
        finally:
            alone.clear()

    def struck_send(sql):
        if not alone or alone[0] in sql:
            reach(sql)
        return send(sql)

    with mock.patch.object(hook, "_send", struck_send), mock.patch.object(hook, "fetch", struck_fetch):
        yield sent


@pytest.mark.parametrize("set_up", SCENES)
def test_a_lost_connection_may_be_retried(postgres, set_up):
    def cut_off():
        postgres.run(f"SELECT pg_terminate_backend(pid) {OUR_SESSIONS}")
        wait_for_no_sessions(postgres)

    errors = errors_at_each_statement(postgres, postgres.hook, set_up(postgres), cut_off)
    assert {type(error) for error in errors} == {ConnectionLostError}


@pytest.mark.parametrize("set_up", SCENES)
def test_a_killed_task_says_so(postgres, set_up):
    errors = errors_at_each_statement(postgres, postgres.hook, set_up(postgres), postgres.hook.cancel)
    assert {(type(error), "cancelled" in str(error)) for error in errors} == {(WarehouseError, True)}


@pytest.mark.parametrize("set_up", SCENES)
def test_a_revoked_grant_names_the_table(postgres, set_up):
    scene, hook = set_up(postgres), get_audit_hook(postgres.connect_as(ROLE))
    grant = f"GRANT ALL ON ALL TABLES IN SCHEMA {postgres.schema} TO {ROLE}"
    postgres.run(grant, f"GRANT USAGE ON SCHEMA {postgres.schema} TO {ROLE}", f"GRANT pg_read_all_stats TO {ROLE}")
    revoke = f"REVOKE ALL ON {scene.needs} FROM {ROLE}"
    errors = errors_at_each_statement(postgres, hook, scene, lambda: postgres.run(revoke), lambda: postgres.run(grant))
    assert {(type(error), scene.needs in str(error)) for error in errors} == {(AccessDeniedError, True)}


# The other jobs only write their tables, and would create a dropped one anew.
@pytest.mark.parametrize("set_up", [comparing, detecting, checking_usage])
def test_a_dropped_table_is_named(postgres, set_up):
    scene = set_up(postgres)
    table, spare = scene.needs, postgres.relation("spare", postgres.new_schema())
    postgres.run(f"CREATE TABLE {spare} AS TABLE {table}")
    # A job that is reading the table keeps it from being dropped.
    drop = f"DO 'BEGIN LOCK {table} NOWAIT; DROP TABLE {table}; EXCEPTION WHEN lock_not_available THEN END'"
    restore = f"CREATE TABLE IF NOT EXISTS {table} AS TABLE {spare}"
    errors = errors_at_each_statement(
        postgres, postgres.hook, scene, lambda: postgres.run(drop), lambda: postgres.run(restore)
    )
    assert errors
    assert all(table in str(error) for error in errors)


@pytest.mark.parametrize("set_up", [comparing, checking_usage])
def test_a_table_that_dbt_rebuilds_meanwhile_is_never_read_as_empty(postgres, set_up):
    scene = set_up(postgres)
    swap = f"""
        DO 'BEGIN LOCK {scene.needs} NOWAIT;
          CREATE TABLE fresh AS TABLE {scene.needs}; DROP TABLE {scene.needs};
          ALTER TABLE fresh RENAME TO {scene.needs};
        EXCEPTION WHEN lock_not_available THEN END'
    """
    errors = errors_at_each_statement(postgres, postgres.hook, scene, lambda: postgres.run(swap))
    assert all(isinstance(error, ConnectionLostError) for error in errors)
