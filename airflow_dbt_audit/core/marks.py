"""Mark our statements, so that they can be told from users' in a query log."""

#: This is the query tag, job label value or application name of every statement that we send.
TAG = "airflow-dbt-audit"
COMMENT = f'/* {{"app": "{TAG}"}} */'


def marked(sql: str) -> str:
    """Add our comment at both ends: Snowflake drops a leading one, and a log that cuts text drops a trailing one."""
    return f"{COMMENT} {sql}\n{COMMENT}"
