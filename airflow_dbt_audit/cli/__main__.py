"""``python -m airflow_dbt_audit.cli``."""

import sys

from airflow_dbt_audit.cli import main

sys.exit(main())
