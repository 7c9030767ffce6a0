"""Make up a warehouse for the example dbt project, on DuckDB or Postgres."""

from pathlib import Path

from airflow_dbt_audit.warehouse.client import Warehouse


def fill(hook: Warehouse) -> None:
    """Create the source tables and the sample query log."""
    for script in ("sources.sql", "sample_log.sql"):
        hook.execute(Path(__file__).with_name(script).read_text())


def lose_region(hook: Warehouse) -> None:
    """Drop a source column, as an upstream team does without telling anybody."""
    hook.execute("CREATE TABLE audit.lost AS SELECT id, region FROM raw.accounts")
    hook.execute("ALTER TABLE raw.accounts DROP COLUMN region CASCADE")


def restore_region(hook: Warehouse) -> None:
    """Undo :func:`lose_region`."""
    hook.execute("ALTER TABLE raw.accounts ADD COLUMN region text")
    hook.execute("UPDATE raw.accounts SET region = lost.region FROM audit.lost WHERE lost.id = accounts.id")
    hook.execute("DROP TABLE audit.lost")


def scale_yen(hook: Warehouse) -> None:
    """Let a loader take yen for a currency with cents."""
    hook.execute("UPDATE raw.orders SET amount = amount * 100 WHERE currency = 'JPY'")


def pass_a_day(hook: Warehouse) -> None:
    """Date the stored results a day back, since the demo's nights are only seconds apart."""
    hook.execute("UPDATE audit.results SET checked_at = checked_at - INTERVAL '1 day'")
