"""Let ``python -m airflow_dbt_audit.cli`` run the command."""

import sys

from airflow_dbt_audit.cli import main

sys.exit(main())
