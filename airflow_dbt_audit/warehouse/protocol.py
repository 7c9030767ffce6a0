"""This module goes as soon as its importers name ``warehouse.client``."""

from airflow_dbt_audit.warehouse.client import Row, ScratchWarehouse, Warehouse

__all__ = ["Row", "ScratchWarehouse", "Warehouse"]
