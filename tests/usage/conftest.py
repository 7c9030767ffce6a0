import pytest

from tests.support.bigquery_views import VIEWS

ROUTINES = """
    routine_catalog STRING, routine_schema STRING, routine_name STRING, routine_type STRING, routine_body STRING,
    routine_definition STRING
"""


@pytest.fixture(autouse=True)
def _zetasql_knows_routines(monkeypatch):
    monkeypatch.setitem(VIEWS, "ROUTINES", ROUTINES)
