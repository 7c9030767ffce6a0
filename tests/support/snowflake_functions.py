"""Functions that fakesnow lacks. Their pages are under https://docs.snowflake.com/en/sql-reference/functions/."""

import re

from sqlglot import exp

_TEXT = "CAST(x AS VARCHAR)"
_MACROS = {
    "IS_OBJECT": ("x", "JSON_TYPE(x) = 'OBJECT'"),
    "AS_OBJECT": ("x", "CASE WHEN JSON_TYPE(x) = 'OBJECT' THEN x END"),
    "GET_EXTRACT": (
        "x, k",
        "CASE WHEN JSON_TYPE(x) = 'OBJECT' THEN JSON_EXTRACT(x, '/' || REPLACE(REPLACE(k, '~', '~0'), '/', '~1')) END",
    ),
    "OBJECT_DELETE": ("x, k", "CASE WHEN x IS NOT NULL THEN JSON_MERGE_PATCH(x, JSON_OBJECT(k, NULL)) END"),
    "OBJECT_INSERT": (
        "x, k, v",
        f"""CASE WHEN v IS NULL THEN x
          ELSE JSON(LEFT({_TEXT}, -1) || IF({_TEXT} = '{{}}', '', ',') || TO_JSON(k) || ':' || v || '}}') END""",
    ),
    "FROM_HEX_DIGITS": ("x", "CAST('0x' || x AS BIGINT)"),
}


def create_functions(engine):
    for name, (parameters, body) in _MACROS.items():
        engine.execute(f"CREATE MACRO memory.main.taught_{name}({parameters}) AS {body}")


def call_taught_function(node):
    """Replace a call of one of these functions with its macro, and tell whether it was one."""
    name = node.name.upper() if isinstance(node, exp.Anonymous) else node.sql_name()
    arguments = list(node.iter_expressions())
    if isinstance(node, exp.ToNumber) and re.fullmatch("X+", node.text("format")):
        name, arguments = "FROM_HEX_DIGITS", [node.this]
    if name in _MACROS:
        node.replace(exp.Anonymous(this=f"memory.main.taught_{name}", expressions=arguments))
    return name in _MACROS
