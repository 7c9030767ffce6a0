"""What Snowflake does with values and fakesnow does not. Pages are under https://docs.snowflake.com/en/sql-reference/."""

import re
from unittest import mock

from fakesnow import rowtype
from fakesnow.cursor import FakeSnowflakeCursor
from sqlglot import exp

from tests.support.snowflake_functions import call_taught_function, create_functions

Type = exp.DataType.Type
IS_VECTOR = r"REGEXP_FULL_MATCH(TYPEOF(x), '\w+\[\d+\]')"
MACROS = {
    # data-types-vector and data-types-structured; https://github.com/snowflakedb/snowflake-jdbc/issues/1109
    "as_text": f"""
        CASE WHEN {IS_VECTOR} OR TYPEOF(x) LIKE 'MAP(%' THEN ERROR('invalid type for parameter TO_VARCHAR')
        WHEN TYPEOF(x) = 'DOUBLE' THEN PRINTF('%.10g', TRY_CAST(CAST(x AS VARCHAR) AS DOUBLE))
        ELSE CAST(x AS VARCHAR) END""",
    "not_a_vector": f"CASE WHEN {IS_VECTOR} THEN ERROR('invalid type for parameter TO_VARIANT') ELSE x END",
    # functions/try_parse_json: like PARSE_JSON, it keeps no blanks.
    "parsed": "CASE WHEN JSON_VALID(x) THEN JSON(x) END",
    # functions/count
    "counted": "CASE WHEN TYPEOF(x) = 'JSON' AND CAST(x AS VARCHAR) = 'null' THEN NULL ELSE x END",
    # parameters: a session's input format decides how text is read. None of the tests' formats is ISO 8601.
    "not_text": "CASE WHEN TYPEOF(x) = 'VARCHAR' AND x IS NOT NULL THEN ERROR('Time is not recognized') ELSE x END",
    # functions/to_json writes a double with 16 digits. Here, a double is a fraction with 17.
    "cut_doubles": r"""
        CASE WHEN REGEXP_MATCHES(x, '[0-9.]{18}') THEN ARRAY_TO_STRING([
          CASE WHEN REGEXP_FULL_MATCH(token, '-?(0\.0*[1-9][0-9]{16}|[1-9]\.[0-9]{16})')
            THEN PRINTF('%.15e', CAST(token AS DOUBLE)) ELSE token END
          FOR token IN REGEXP_EXTRACT_ALL(x, '"(?:[^"\\]|\\.)*"|[-+.0-9eE]+|[^"]')], '') ELSE CAST(x AS VARCHAR) END""",
}
TIMES = {Type.DATE, Type.TIME, Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.TIMESTAMPTZ, Type.TIMESTAMPLTZ}
# A format as sqlglot reads it, with the text that it takes and that text's type.
TIME_FORMATS = {
    "%Y-%m-%d": (r"\d{4}-\d\d-\d\d", "DATE"),
    "%H:%M:%S.%f": (r"\d\d:\d\d:\d\d\.\d+", "TIME"),
    "%Y-%m-%d %H:%M:%S.%f": (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+", "TIMESTAMP"),
    "%Y-%m-%d %H:%M:%S.%f%:z": (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+[-+]\d\d:\d\d", "TIMESTAMPTZ"),
}
# sqlglot leaves some calls unparsed, and has a code of its own for FF.
ELEMENTS = {
    "YYYY-MM-DD": "%Y-%m-%d",
    "HH24:MI:SS.FF": "%H:%M:%S.%f",
    "%f_nine": "%f",
    "TZH:TZM": "%:z",
}


class _ResultTypes(dict):
    """The connector's name for each of DuckDB's types."""

    def get(self, spelling):
        if spelling.startswith("MAP("):
            return "map"
        return "vector" if re.fullmatch(r"\w+\[\d+\]", spelling) else super().get(spelling)


def teach_values(engine, patches):
    """Have every statement follow these rules until the patches are closed."""
    for name, body in MACROS.items():
        engine.execute(f"CREATE MACRO memory.main.{name}(x) AS {body}")
    for pattern, kind in TIME_FORMATS.values():
        checked = f"CASE WHEN NOT REGEXP_FULL_MATCH(x, '{pattern}') THEN ERROR('Time is not in its format') ELSE x END"
        engine.execute(f"CREATE MACRO memory.main.read_{kind}(x) AS CAST({checked} AS {kind})")
    create_functions(engine)
    transform = FakeSnowflakeCursor._transform

    def taught(cursor, statement, parameters):
        has_formats = any(name.upper().endswith("_INPUT_FORMAT") for name in getattr(cursor._conn, "parameters", ()))
        for node in reversed(list(statement.find_all(exp.Func))):
            if not call_taught_function(node):
                _before_translation(node, has_formats)
        statement = transform(cursor, statement, parameters)
        for cast in [cast for cast in statement.find_all(exp.Cast) if cast.meta.get("as_text")]:
            _wrap(cast, "as_text")
        return statement

    patches.enter_context(mock.patch.object(FakeSnowflakeCursor, "_transform", taught))
    patches.enter_context(mock.patch.object(rowtype, "duckdb_to_sf_type", _ResultTypes(rowtype.duckdb_to_sf_type)))


def _before_translation(node, has_formats):
    if isinstance(node, exp.Cast):
        _cast(node, has_formats)
    elif isinstance(node, exp.Count) and isinstance(node.this, exp.Column) and not node.this.is_star:
        _wrap(node, "counted")
    elif isinstance(node, exp.Trim) and node.text("position") == "TRAILING" and node.expression:
        # fakesnow would forget which characters to trim.
        node.replace(exp.Anonymous(this="RTRIM", expressions=[node.this, node.expression]))
    elif isinstance(node, exp.ParseJSON) and node.args.get("safe"):
        node.replace(_macro("parsed", node.this))
    elif isinstance(node, exp.JSONFormat) and isinstance(node.this, exp.Cast):
        node.replace(_macro("cut_doubles", node.copy()))
    elif isinstance(node, exp.ToChar) and (digits := _digits_after_the_point(node.text("format"))):
        node.replace(exp.Anonymous(this="PRINTF", expressions=[exp.Literal.string(f"%.{digits}E"), node.this]))
    elif not isinstance(node, exp.ToChar | exp.TimeToStr) and (read := _time_format(node)):
        node.replace(_macro(f"read_{TIME_FORMATS[read[1]][1]}", read[0]))


def _cast(cast, has_formats):
    if cast.to.this in TIMES and has_formats:
        _wrap(cast, "not_text")
    elif cast.to.is_type(Type.VARCHAR, Type.TEXT) and not isinstance(cast.this, exp.Literal | exp.Null):
        # fakesnow has rules of its own for some of these casts, and must see them first.
        cast.meta["as_text"] = True
    elif cast.to.is_type(Type.VARIANT) and isinstance(cast.this, exp.Column):
        _wrap(cast, "not_a_vector")
    elif cast.to.is_type(Type.VECTOR):
        item, length = cast.to.expressions
        cast.set("to", exp.DataType(this=Type.USERDEFINED, kind=f"{item.sql()}[{length.sql()}]"))


def _digits_after_the_point(number_format):
    """sql-format-models: only the formats with an exponent are known here."""
    fixed = re.fullmatch(r"FM0\.(0+)EEEE", number_format)
    return len(fixed[1]) if fixed else 16 if number_format == "TME" else None


def _time_format(call):
    """The text and the format of a call that reads a time."""
    is_unparsed = isinstance(call, exp.Anonymous) and call.name.upper().startswith("TO_TIME")
    text, given = (*call.expressions, None)[:2] if is_unparsed else (call.this, call.args.get("format"))
    if not isinstance(given, exp.Literal):
        return None
    known = given.name
    for element, code in ELEMENTS.items():
        known = known.replace(element, code)
    return (text, known) if known in TIME_FORMATS else None


def _macro(name, argument):
    return exp.Anonymous(this=f"memory.main.{name}", expressions=[argument])


def _wrap(node, name):
    node.set("this", _macro(name, node.this))
