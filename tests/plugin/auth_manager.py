"""Airflow's simple auth manager knows only roles. This one adds the per-DAG rights that other managers have."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    """`outsider` may read everything but the XComs of the DAG `audited`."""

    def is_authorized_dag(self, *, user, access_entity=None, details=None, **rest):
        if (user.username, access_entity, details and details.id) == ("outsider", DagAccessEntity.XCOM, "audited"):
            return False
        return super().is_authorized_dag(user=user, access_entity=access_entity, details=details, **rest)
