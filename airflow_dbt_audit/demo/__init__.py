"""``airflow-dbt-audit demo`` runs the example's nightly DAG under real Airflow and dbt, in a scratch folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from importlib.metadata import distributions
from pathlib import Path

from airflow_dbt_audit.errors import AuditError

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the examples inside the package; in a checkout they lie beside it.
_EXAMPLES = (_PACKAGE / "example_dags", _PACKAGE.parent / "example_dags")
_LOG_LINES_SHOWN = 40
# dbt-core 1.12 has a dependency that downloads from GitHub while it builds, which fails behind a mirror.
_DBT = ("dbt-core<1.12", "dbt-duckdb")


def run_demo(reports: Path) -> None:
    """Print an account of three nights, and write their reports into a folder."""
    reports = reports.expanduser().resolve()
    reports.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="dbt-audit-demo-") as folder:
        home = Path(folder)
        copy_examples(home / "dags", "deploy.py", "nightly.py")
        environment = _environment(home) | {"PATH": os.pathsep.join([str(_dbt_folder(home)), *os.get_exec_path()])}
        log = home / "airflow.log"
        # The demo needs a process of its own, because Airflow reads its settings once, when it is first imported.
        with log.open("w") as errors:
            command = [sys.executable, "-m", f"{__name__}.nights", str(reports)]
            finished = subprocess.run(command, env=environment, cwd=home / "dags", stderr=errors, check=False)
        if finished.returncode:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:])
            raise AuditError(f"The demo broke off. Airflow's log ends:\n{tail}")


def _dbt_folder(home: Path) -> Path:
    """Return the folder of a dbt that knows DuckDB: the one beside Airflow, or else a new one for the demo."""
    if any(distributions(name="dbt-duckdb")):
        return Path(sys.executable).parent
    print("Installing dbt into a virtual environment of its own, which takes a minute ...", flush=True)
    venv.create(home / "dbt", with_pip=True)
    programs = home / "dbt" / "bin"
    if subprocess.run([programs / "pip", "install", "-qq", *_DBT], check=False).returncode:
        raise AuditError("pip could not install dbt for the demo. Its message is above.")
    return programs


def copy_examples(folder: Path, *dag_files: str) -> None:
    """Copy example DAGs and their dbt project, which writes into its own folder, to a new folder."""
    examples = next(path for path in _EXAMPLES if path.is_dir())
    shutil.copytree(examples / "shop", folder / "shop", ignore=shutil.ignore_patterns("target", "dbt_packages", "logs"))
    for name in (*dag_files, "shop_project.py", ".airflowignore"):
        shutil.copy(examples / name, folder)


def _environment(home: Path) -> dict[str, str]:
    """Return the user's environment without their own Airflow and dbt settings."""
    neutral = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW_", "DBT_"))}
    return neutral | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "0",
        "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "duckdb", "host": str(home / "shop.duckdb")}),
        "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
        "DBT_VERSION_CHECK": "false",
    }
