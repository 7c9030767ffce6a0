# mypy: warn-unused-ignores
"""mypy checks this DAG file with the source; nothing runs it. A wrong type that it accepts is an unused ignore."""

from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, ObjectStoragePath, literal, task

from airflow_dbt_audit import operators
from airflow_dbt_audit.sensors import SchemaDriftSensor


@task
def names() -> list[str]:
    return ["id"]


def right(dag: DAG) -> None:
    first = operators.CompareOperator(
        task_id="values",
        conn_id="warehouse",
        a_relation="old",
        b_query=literal("select '{{' as id"),
        primary_key=["id"],
        tolerance={"price": 0.01, "rate": {"relative": 0.1}},
        manifest=Path("manifest.json"),
        report_path=ObjectStoragePath("s3://bucket/report.html"),
        notifiers=[print],
        retries=2,
    )
    operators.CompareOperator(
        task_id="templates",
        conn_id="{{ params.conn }}",
        primary_key=names(),
        mask_columns=[names(), "email"],
        sample_limit="{{ params.limit }}",
        emojis=dag.param("emojis", False),
        where=lambda context, jinja_env: "id > 0",
    )
    SchemaDriftSensor(task_id="t", conn_id="c", profile_table="p", usage=first.output, remind_after=timedelta(7))
    operators.ChangeAuditTaskGroup(a_manifest=names(), b_manifest=Path("b.json"), run_results=["a", "b"], pool="p")


def wrong() -> None:
    operators.CompareOperator(task_id="t", conn_id=1)  # type: ignore[arg-type]
    operators.CompareOperator(task_id="t", conn_id="c", primary_key=1)  # type: ignore[arg-type]
    operators.CompareOperator(task_id="t", conn_id="c", sample_limit=2.5)  # type: ignore[arg-type]
    operators.CompareOperator(task_id="t", conn_id="c", tolerance=0.01)  # type: ignore[arg-type]
    operators.CompareOperator(task_id="t", conn_id="c", notifiers="#alerts")  # type: ignore[arg-type]
    operators.SchemaProfileOperator(task_id="t", conn_id="c", profile_table=["p"])  # type: ignore[arg-type]
    operators.SchemaDriftCheckOperator(task_id="t", conn_id="c", profile_table="p", fail_on=True)  # type: ignore[arg-type]
    operators.AcceptSchemaOperator(task_id="t", conn_id="c", profile_table="p", renames=["a"])  # type: ignore[arg-type]
    operators.SafeSelectOperator(task_id="t", conn_id="c", profile_table="p", table_name="t", used_columns=None)  # type: ignore[arg-type]
    operators.ModelUsageOperator(task_id="t", conn_id="c", num_units=timedelta(30), time_unit="day")  # type: ignore[arg-type]
    operators.ColumnUsageOperator(task_id="t", conn_id="c", num_units=3, time_unit="day", columns=["id"])  # type: ignore[arg-type]
    operators.QueryLogSnapshotOperator(task_id="t", conn_id="c", log_table=None)  # type: ignore[arg-type]
    SchemaDriftSensor(task_id="t", conn_id="c", profile_table="p", live=[True])  # type: ignore[arg-type]
    operators.ChangeAuditTaskGroup(a_manifest="a.json", b_manifest=2)  # type: ignore[arg-type]
