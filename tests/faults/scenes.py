"""One run of each job on its second night, when its own tables already hold rows, for faults to strike."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.drift import accept_profile, detect_drift, take_profile
from airflow_dbt_audit.usage import check_usage, snapshot_query_log


class Scene(NamedTuple):
    #: Runs the job on a hook, and gives the gist of its answer.
    run: Callable
    expected: object
    #: A table whose rows the job needs.
    needs: str


def comparing(postgres):
    postgres.create_table("a", "id int, n int", [(1, 1), (2, 2), (3, 3)])
    postgres.create_table("b", "id int, n int", [(1, 1), (2, 2), (3, 0)])

    def run(hook):
        rows = compare(hook, a_relation="a", b_relation="b", primary_key="id", details_table="details").to_dict()[
            "rows"
        ]
        return rows["identical"], rows["modified"], rows["removed"]

    run(postgres.hook)
    postgres.run("UPDATE b SET n = 0 WHERE id = 2")
    return Scene(run, (1, 2, 0), "b")


def drifted(postgres):
    postgres.create_table("a", "id int, n int")
    postgres.create_table("b", "id int")
    take_profile(postgres.hook, profile_table="profiles", tables=["a", "b"])
    postgres.run("ALTER TABLE a DROP n", "ALTER TABLE b ADD x int, ADD y int")


def profiling(postgres):
    drifted(postgres)

    def run(hook):
        result = take_profile(hook, profile_table="profiles", tables=["a", "b"])
        return result.column_count, result.new_tables, result.missing_tables

    return Scene(run, (4, (), ()), "profiles__history")


def detecting(postgres):
    profiling(postgres).run(postgres.hook)
    return Scene(lambda hook: len(detect_drift(hook, profile_table="profiles").changes), 3, "profiles")


def accepting(postgres):
    detecting(postgres)
    return Scene(lambda hook: accept_profile(hook, profile_table="profiles").change_count, 3, "profiles")


def checking_usage(postgres):
    now, model = datetime.now(UTC), postgres.create_table("a", "id int")
    log = [(f"SELECT id FROM {model}", now - timedelta(days=days)) for days in (0, 9)]
    postgres.create_table("log", "query_text text, start_time timestamptz", log)

    def run(hook):
        [checked] = check_usage(hook, models=["a"], num_units=7, time_unit="day", log_table="log").models
        return checked.verdict, checked.user_queries

    return Scene(run, ("used", 1), "log")


def snapshotting_the_log(postgres):
    snapshot_query_log(postgres.hook, log_table="log")
    return Scene(lambda hook: snapshot_query_log(hook, log_table="log").previous_at is not None, True, "log")


SCENES = [comparing, profiling, detecting, accepting, checking_usage, snapshotting_the_log]
