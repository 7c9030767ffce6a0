"""The columns of BigQuery's INFORMATION_SCHEMA views, as Google documents them (the ones that we could need)."""

TABLE = "table_catalog STRING, table_schema STRING, table_name STRING"
TABLE_REFERENCE = "STRUCT<project_id STRING, dataset_id STRING, table_id STRING>"
JOBS = f"""
    creation_time TIMESTAMP, project_id STRING, project_number INT64, user_email STRING, job_id STRING,
    job_type STRING, statement_type STRING, priority STRING, start_time TIMESTAMP, end_time TIMESTAMP, query STRING,
    state STRING, reservation_id STRING, total_bytes_processed INT64, total_bytes_billed INT64, total_slot_ms INT64,
    error_result STRUCT<reason STRING, location STRING, debug_info STRING, message STRING>, cache_hit BOOL,
    destination_table {TABLE_REFERENCE}, referenced_tables ARRAY<{TABLE_REFERENCE}>,
    labels ARRAY<STRUCT<key STRING, value STRING>>, parent_job_id STRING, transaction_id STRING,
    session_info STRUCT<session_id STRING>
"""
VIEWS = {
    "SCHEMATA": """
        catalog_name STRING, schema_name STRING, schema_owner STRING, creation_time TIMESTAMP,
        last_modified_time TIMESTAMP, location STRING, ddl STRING, default_collation_name STRING
    """,
    "TABLES": f"""
        {TABLE}, table_type STRING, is_insertable_into STRING, is_typed STRING, creation_time TIMESTAMP,
        base_table_catalog STRING, base_table_schema STRING, base_table_name STRING, ddl STRING,
        default_collation_name STRING
    """,
    "COLUMNS": f"""
        {TABLE}, column_name STRING, ordinal_position INT64, is_nullable STRING, data_type STRING, is_generated STRING,
        generation_expression STRING, is_stored STRING, is_hidden STRING, is_updatable STRING, is_system_defined STRING,
        is_partitioning_column STRING, clustering_ordinal_position INT64, collation_name STRING, column_default STRING,
        rounding_mode STRING
    """,
    "KEY_COLUMN_USAGE": """
        constraint_catalog STRING, constraint_schema STRING, constraint_name STRING, table_catalog STRING,
        table_schema STRING, table_name STRING, column_name STRING, ordinal_position INT64,
        position_in_unique_constraint INT64""",
    "COLUMN_FIELD_PATHS": f"""
        {TABLE}, column_name STRING, field_path STRING, data_type STRING, description STRING, collation_name STRING,
        rounding_mode STRING
    """,
    "VIEWS": f"{TABLE}, view_definition STRING, check_option STRING, use_standard_sql STRING",
    "ROUTINES": """
        routine_catalog STRING, routine_schema STRING, routine_name STRING, routine_type STRING, routine_body STRING,
        routine_definition STRING
    """,
    "TABLE_OPTIONS": f"{TABLE}, option_name STRING, option_type STRING, option_value STRING",
    "TABLE_STORAGE": f"""
        project_id STRING, project_number INT64, {TABLE}, creation_time TIMESTAMP, total_rows INT64,
        total_partitions INT64, total_logical_bytes INT64, storage_last_modified_time TIMESTAMP, deleted BOOL,
        table_type STRING
    """,
    "PARTITIONS": f"""
        {TABLE}, partition_id STRING, total_rows INT64, total_logical_bytes INT64, total_billable_bytes INT64,
        last_modified_time TIMESTAMP, storage_tier STRING
    """,
    "JOBS": JOBS,
    "JOBS_BY_PROJECT": JOBS,
    "JOBS_BY_USER": JOBS,
}
