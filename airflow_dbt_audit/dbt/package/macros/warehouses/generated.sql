{# This file was written by python -m airflow_dbt_audit.dbt.dialect_macros. Do not edit it. #}

{% macro bigquery__audit_names() %}
  {{ return({"quote": "`", "tables_case_sensitive": true, "quotes_hold_paths": true, "may_fold_quoted": false, "has_shards": true, "fold": "", "cut_at": 0}) }}
{% endmacro %}

{% macro bigquery__audit_types() %}
  {{ return({"widest": {"varchar": "STRING", "numeric": "BIGNUMERIC", "date": "DATE", "boolean": "BOOL"}, "known": [
      ["boolean", [], ["bool", "boolean"]],
      ["integer", [64], ["int64", "int", "integer", "smallint", "bigint", "tinyint", "byteint"]],
      ["decimal", [38, 9], ["numeric", "decimal"]],
      ["decimal", [76, 38], ["bignumeric", "bigdecimal"]],
      ["float", [64], ["float64", "float"]],
      ["text", [], ["string"]],
      ["binary", [], ["bytes"]],
      ["date", [], ["date"]],
      ["time", [], ["time"]],
      ["timestamp", [], ["datetime"]],
      ["timestamptz", [], ["timestamp"]],
      ["interval", [], ["interval"]],
      ["json", [], ["json"]],
      ["geography", [], ["geography"]],
  ]}) }}
{% endmacro %}

{% macro duckdb__audit_names() %}
  {{ return({"quote": "\"", "tables_case_sensitive": false, "quotes_hold_paths": false, "may_fold_quoted": false, "has_shards": false, "fold": "", "cut_at": 0}) }}
{% endmacro %}

{% macro duckdb__audit_types() %}
  {{ return({"widest": {"varchar": "VARCHAR", "numeric": "DECIMAL(38, 9)", "date": "DATE", "boolean": "BOOLEAN"}, "known": [
      ["boolean", [], ["boolean", "bool", "logical"]],
      ["integer", [8], ["tinyint", "int1"]],
      ["integer", [16], ["smallint", "int2", "int16", "short"]],
      ["integer", [32], ["integer", "int", "int4", "int32", "signed"]],
      ["integer", [64], ["bigint", "int8", "int64", "long"]],
      ["integer", [128], ["hugeint", "int128"]],
      ["unsigned", [8], ["utinyint", "uint8"]],
      ["unsigned", [16], ["usmallint", "uint16"]],
      ["unsigned", [32], ["uinteger", "uint32"]],
      ["unsigned", [64], ["ubigint", "uint64"]],
      ["unsigned", [128], ["uhugeint", "uint128"]],
      ["integer", [], ["bignum", "varint"]],
      ["decimal", [18, 3], ["decimal", "numeric"]],
      ["float", [32], ["float", "float4", "real"]],
      ["float", [64], ["double", "float8", "double precision"]],
      ["text", [], ["varchar", "text", "string", "char", "bpchar", "character", "character varying"]],
      ["binary", [], ["blob", "bytea", "binary", "varbinary"]],
      ["date", [], ["date"]],
      ["time", [], ["time", "time_ns", "time without time zone"]],
      ["timestamp", [], ["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "datetime", "timestamp_us", "timestamp without time zone"]],
      ["timestamptz", [], ["timestamptz", "timestamptz_ns", "timestamp with time zone"]],
      ["interval", [], ["interval"]],
      ["uuid", [], ["uuid"]],
      ["json", [], ["json"]],
      ["enum", [], ["enum"]],
      ["geography", [], ["geometry"]],
  ]}) }}
{% endmacro %}

{% macro postgres__audit_names() %}
  {{ return({"quote": "\"", "tables_case_sensitive": true, "quotes_hold_paths": false, "may_fold_quoted": false, "has_shards": false, "fold": "lower", "cut_at": 63}) }}
{% endmacro %}

{% macro postgres__audit_types() %}
  {{ return({"widest": {"varchar": "TEXT", "numeric": "NUMERIC", "date": "DATE", "boolean": "BOOLEAN"}, "known": [
      ["boolean", [], ["boolean", "bool"]],
      ["integer", [16], ["smallint", "int2", "smallserial"]],
      ["integer", [32], ["integer", "int", "int4", "serial"]],
      ["integer", [64], ["bigint", "int8", "bigserial"]],
      ["decimal", [], ["numeric", "decimal", "money"]],
      ["float", [32], ["real", "float4"]],
      ["float", [64], ["double precision", "float", "float8"]],
      ["text", [], ["text", "varchar", "character varying", "character", "char", "bpchar", "name", "citext"]],
      ["binary", [], ["bytea"]],
      ["date", [], ["date"]],
      ["time", [], ["time", "time without time zone"]],
      ["timestamp", [], ["timestamp", "timestamp without time zone"]],
      ["timestamptz", [], ["timestamptz", "timestamp with time zone"]],
      ["interval", [], ["interval", "interval second", "interval day to second", "interval hour to second", "interval minute to second", "interval minute", "interval day to minute", "interval hour to minute", "interval hour", "interval day to hour", "interval day", "interval month", "interval year to month", "interval year"]],
      ["uuid", [], ["uuid"]],
      ["json", [], ["json", "jsonb"]],
      ["geography", [], ["geography", "geometry"]],
  ]}) }}
{% endmacro %}

{% macro snowflake__audit_names() %}
  {{ return({"quote": "\"", "tables_case_sensitive": true, "quotes_hold_paths": false, "may_fold_quoted": true, "has_shards": false, "fold": "upper", "cut_at": 0}) }}
{% endmacro %}

{% macro snowflake__audit_types() %}
  {{ return({"widest": {"varchar": "VARCHAR", "numeric": "NUMBER(38, 9)", "date": "DATE", "boolean": "BOOLEAN"}, "known": [
      ["boolean", [], ["boolean"]],
      ["decimal", [38, 0], ["number", "fixed", "decimal", "dec", "numeric", "int", "integer", "bigint", "smallint", "tinyint", "byteint"]],
      ["float", [64], ["float", "float4", "float8", "double", "double precision", "real"]],
      ["text", [], ["varchar", "text", "string", "char", "character", "char varying", "nchar", "nvarchar", "nvarchar2"]],
      ["binary", [], ["binary", "varbinary"]],
      ["date", [], ["date"]],
      ["time", [], ["time"]],
      ["timestamp", [], ["timestamp_ntz", "timestamp", "datetime", "timestampntz", "timestamp without time zone"]],
      ["timestamptz", [], ["timestamp_ltz", "timestampltz", "timestamp with local time zone", "timestamp_tz", "timestamptz", "timestamp with time zone"]],
      ["uuid", [], ["uuid"]],
      ["json", [], ["variant", "object", "array"]],
      ["geography", [], ["geography", "geometry"]],
  ]}) }}
{% endmacro %}
