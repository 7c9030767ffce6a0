"""List the commands, each with its job and with what it takes beyond the job's arguments."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from airflow_dbt_audit import jobs
from airflow_dbt_audit.jobs import Job

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

FULL_NAMES = ("database", "schema")


@dataclass(frozen=True)
class Command:
    job: Job
    purpose: str
    #: ``--state`` names the folder of this command's ``a_manifest``.
    takes_state: bool = False
    #: One word after the command names a model, which is then both sides.
    takes_model: bool = False
    #: Every relation of this command is named with these parts, so that a target's defaults for them do not matter.
    named_parts: tuple[str, ...] = ()
    default_format: str = "text"
    #: Without a connection, the job takes the dbt project in place of a hook, and returns text in place of a result.
    connects: bool = True

    @property
    def storing_fields(self) -> dict[str, "FieldInfo"]:
        """Return the arguments that add the result to a results table. A job that reads that table has none."""
        return {} if "results_table" in self.job.fields else jobs.STORE.fields

    @property
    def has_two_sides(self) -> bool:
        return "b_hook" in self.job.model.model_fields


COMMANDS = {
    "compare": Command(
        jobs.COMPARE,
        "Compare two relations or queries, row by row and column by column. A is the old side and B the new.",
        takes_state=True,
        takes_model=True,
    ),
    "compare-schemas": Command(
        jobs.COMPARE_SCHEMAS,
        "Compare each table and view of a schema with its namesake in another, and sum up.",
        named_parts=("schema",),
    ),
    "change-audit": Command(
        jobs.CHANGE_AUDIT,
        "Compare every model that a change to a dbt project may touch with production's, and write the comment.",
        takes_state=True,
        named_parts=FULL_NAMES,
        default_format="markdown",
    ),
    "profile": Command(jobs.PROFILE, "Store the columns of tables as a schema profile, all at once or not at all."),
    "drift": Command(jobs.DETECT, "List the changes from the base schema profile to the current one, by harm."),
    "accept": Command(jobs.ACCEPT, "Make the current schema profile the base. The old base stays in the history."),
    "history": Command(jobs.HISTORY, "Read the history of the tables' schema profiles."),
    "safe-select": Command(
        jobs.SAFE_SELECT, "Write a select list in which each column that has gone from a table is a typed default."
    ),
    "usage": Command(jobs.USAGE, "Tell from the query log which models and columns people have read lately."),
    "snapshot-log": Command(
        jobs.SNAPSHOT_LOG,
        "Store how often each statement ran since the last snapshot of Postgres's pg_stat_statements.",
    ),
    "overview": Command(jobs.OVERVIEW, "Sum up a results table: what needs you, what is new and what did not run."),
    "init": Command(jobs.INIT, "Set a dbt project up, and print a patch that protects its models.", connects=False),
    "doctor": Command(jobs.DOCTOR, "Report versions, missing grants and a self-test. It reads no table's rows."),
}
