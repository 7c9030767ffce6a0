"""These templates write the form of Postgres's JSON, also of `json` and `text` values that `jsonb` would refuse."""

from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.canonical import JSON_PADDING

JSONB = ColumnType(Kind.JSON, "jsonb", "JSONB")
ESCAPED_JSONB = ColumnType(Kind.JSON, "escaped jsonb", "JSONB")

# jsonb takes neither U+0000 nor half of a surrogate pair. Each becomes U+0001 and its four digits, and so does U+0001
# itself, so that no two documents become one. An escaped backslash is first respelt, lest it seem to start an escape.
# https://postgresql.org/docs/12/datatype-json.html
_REFUSED = r"\\u(000[01]|d[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f]..)"
_TEXT = "CAST({value} AS TEXT)"
#: This gives JSON of any type as an ``ESCAPED_JSONB``.
ESCAPED = rf"""
CASE WHEN STRPOS({_TEXT}, '\u') = 0 THEN CAST({{value}} AS JSONB)
  ELSE CAST(REGEXP_REPLACE(REPLACE({_TEXT}, '\\', '\u005c'), '{_REFUSED}', '\\u0001\1', 'gi') AS JSONB) END
"""
_UNPADDED = rf"REGEXP_REPLACE(CAST({{value}} AS TEXT), '{JSON_PADDING}', '\1\2', 'g')"
_UNESCAPED = rf"REGEXP_REPLACE({_UNPADDED}, '(\\\\)|(\\u)0001', '\1\2', 'g')"
JSON_FORM = _UNPADDED.replace("{value}", "TO_JSONB({value})")
# Nothing tells the types of an unnamed row's fields. Where JSON would hide a JSON null or bounds, its own text follows.
_RECORD = rf"{JSON_FORM} || CASE WHEN {_TEXT} ~ 'null|\]=' THEN ' ' || {_TEXT} ELSE '' END"
FORMS_BY_NAME = {"json": _UNESCAPED.replace("{value}", ESCAPED), ESCAPED_JSONB.name: _UNESCAPED, "record": _RECORD}

# Before version 16, Postgres cannot try a cast. So strings become 1 and other scalars 2, and then arrays and objects
# become 2 from the inside out. Valid JSON leaves one of the two. The exponent is one that `numeric` holds.
_STRING = r'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_SCALAR = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?0*[0-9]{1,4})?|true|false|null"
_VALUE = r"[\x01\x02]"
_CONTAINER = rf"\[(?:{_VALUE}(?:,{_VALUE})*)?\]|\{{(?:\x01:{_VALUE}(?:,\x01:{_VALUE})*)?\}}"
_IS_VALID = rf"""
STRPOS({{value}}, CHR(1)) = 0 AND STRPOS({{value}}, CHR(2)) = 0 AND EXISTS (
  WITH RECURSIVE reduced (outline) AS (
    SELECT REGEXP_REPLACE(REGEXP_REPLACE(REGEXP_REPLACE({{value}}, '{_STRING}', CHR(1), 'g'), '{_SCALAR}', CHR(2), 'g'),
      '[ \t\n\r]+', '', 'g')
    UNION SELECT REGEXP_REPLACE(outline, '{_CONTAINER}', CHR(2), 'g') FROM reduced)
  SELECT 1 FROM reduced WHERE outline IN (CHR(1), CHR(2)))
"""
# The subquery keeps the planner from casting a constant before it is known to be valid.
JSON_IN_TEXT = f"""
(SELECT CASE WHEN {_IS_VALID} THEN {FORMS_BY_NAME["json"]} END FROM UNNEST(ARRAY[{{text}}]) AS held (held_text))
""".replace("{value}", "held_text").replace("{text}", "{value}")
