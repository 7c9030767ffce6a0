"""Ask BigQuery's API about datasets and tables. Unlike INFORMATION_SCHEMA, it is free."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from google.api_core.exceptions import NotFound
from google.cloud.bigquery import DatasetReference, SchemaField

from airflow_dbt_audit.warehouse.dialect.catalog import CatalogRow
from airflow_dbt_audit.warehouses.bigquery.dialect.catalog import KINDS
from airflow_dbt_audit.warehouses.bigquery.dialect.types import TYPES


class Datasets(NamedTuple):
    """These are a project's datasets."""

    #: Each one's region is in lower case, where the list tells.
    regions: dict[str, str | None]
    #: These regions did not answer, so their datasets are not listed.
    unreachable: list[str]


def list_datasets(client: Any, project: str, timeout: float) -> Datasets:
    """Read every page of https://docs.cloud.google.com/bigquery/docs/reference/rest/v2/datasets/list."""
    found = Datasets({}, [])
    for page in client.list_datasets(project, timeout=timeout).pages:
        # The client has no property for either field.
        found.unreachable.extend(page.raw_page.get("unreachable", ()))
        found.regions.update((each.dataset_id, each._properties.get("location", "").lower() or None) for each in page)
    return found


def table_rows(
    client: Any, project: str, dataset: str, names: Sequence[str] | None, timeout: float
) -> list[CatalogRow]:
    """Read a dataset's columns, with a request for each table. What was dropped meanwhile is left out."""
    wanted = None if names is None else {name.lower() for name in names}
    rows: list[CatalogRow] = []
    with suppress(NotFound):
        for listed in client.list_tables(DatasetReference(project, dataset), timeout=timeout):
            if wanted is None or listed.table_id.lower() in wanted:
                with suppress(NotFound):
                    rows += _rows(client.get_table(listed.reference, timeout=timeout))
    return rows


def _rows(table: Any) -> Iterator[CatalogRow]:
    kind = KINDS.get((table.table_type or "").replace("_", " "), "table")
    for field in table.schema:
        nullable, collation = field.mode == "NULLABLE", field.to_api_repr().get("collation")
        yield CatalogRow(table.dataset_id, table.table_id, kind, field.name, spelling(field), nullable, True, collation)


def spelling(field: SchemaField) -> str:
    """Spell a field's type in SQL."""
    if field.field_type in ("RECORD", "STRUCT"):
        members = (f"`{member.name}` {spelling(member)}" for member in field.fields)
        single = f"STRUCT<{', '.join(members)}>"
    elif field.range_element_type:
        single = f"RANGE<{field.range_element_type.element_type}>"
    else:
        sizes = [str(size) for size in (field.max_length, field.precision, field.scale) if size is not None]
        single = TYPES(field.field_type).name.upper() + (f"({', '.join(sizes)})" if sizes else "")
    return f"ARRAY<{single}>" if field.mode == "REPEATED" else single
