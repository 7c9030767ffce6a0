"""This template writes the form of DuckDB's JSON, which DuckDB itself keeps and compares as it was written."""

from airflow_dbt_audit.versions import duckdb_has_lambda_keyword, duckdb_sorts_json_keys
from airflow_dbt_audit.warehouse.dialect.canonical import JSON_PADDING, JSON_STRING


def _each(values: str, parameters: str, body: str, function: str = "LIST_TRANSFORM") -> str:
    head = f"LAMBDA {parameters}:" if duckdb_has_lambda_keyword() else f"({parameters}) ->"
    return f"{function}({values}, {head} {body})"


def _rewritten(text: str, pieces: str, parameter: str, body: str) -> str:
    """Cut a text into the matches of a pattern, and rewrite each piece."""
    rewritten = _each(f"REGEXP_EXTRACT_ALL({text}, '{pieces}')", parameter, body)
    return f"ARRAY_TO_STRING({rewritten}, '')"


def _number_in_full(number: str) -> str:
    """Write a JSON number without an exponent or idle zeros, unless that would take hundreds of zeros."""
    fraction = rf"REGEXP_EXTRACT({number}, '\.([0-9]+)', 1)"
    written = f"(REGEXP_EXTRACT({number}, '[0-9]+') || {fraction})"
    exponent = f"COALESCE(NULLIF(REGEXP_EXTRACT({number}, '[eE](.+)', 1), ''), '0')"
    digits = f"TRIM({written}, '0')"
    point = f"(LENGTH(LTRIM({written}, '0')) - LENGTH({fraction}) + TRY_CAST({exponent} AS INT))"
    return f"""
    CASE WHEN {digits} = '' THEN '0' WHEN {point} IS NULL THEN LOWER(REPLACE({number}, '+', ''))
    ELSE REGEXP_EXTRACT({number}, '^-?') || CASE
      WHEN ABS({point}) > 400 THEN {digits} || 'e' || ({point} - LENGTH({digits}))
      WHEN {point} <= 0 THEN '0.' || REPEAT('0', -{point}) || {digits}
      WHEN {point} >= LENGTH({digits}) THEN {digits} || REPEAT('0', {point} - LENGTH({digits}))
      ELSE LEFT({digits}, {point}) || '.' || SUBSTRING({digits}, {point} + 1) END END
    """


def _depth(marked: str) -> str:
    """Find how deeply objects nest. The n-th opening brace, if it is the p-th of all braces, is 2n - p deep."""
    braces = f"REGEXP_EXTRACT_ALL({marked}, '[{{}}]')"
    numbers = _each(braces, "brace, brace_number", "CASE WHEN brace = '{' THEN brace_number END")
    opening = _each(numbers, "opened", "opened IS NOT NULL", "LIST_FILTER")
    return f"COALESCE(LIST_MAX({_each(opening, 'opened, nth', '2 * nth - opened')}), 0)"


def _sorted_object(marked: str) -> str:
    """Sort an object that holds no other by its keys. Members with one key keep their order."""
    members = rf"REGEXP_EXTRACT_ALL({marked}, '\x03([^\x03}}]*)', 1)"
    keyed = f"STRUCT_PACK(k := REGEXP_EXTRACT(pair, '{JSON_STRING}'), n := pair_number, whole := RTRIM(pair, ','))"
    ordered = _each(f"LIST_SORT({_each(members, 'pair, pair_number', keyed)})", "pair", "STRUCT_EXTRACT(pair, 'whole')")
    return f"CHR(1) || COALESCE(ARRAY_TO_STRING({ordered}, ','), '') || CHR(2)"


def _with_sorted_keys(document: str) -> str:
    """Write JSON without blanks, with one way to escape a character, and with each object's keys in order."""
    if duckdb_sorts_json_keys():
        return f"JSON_NORMALIZE({document})"
    # Each round sorts the innermost objects and hides their braces, as those in strings are hidden from the start.
    # JSON has no bare control characters, so 1 and 2 can stand for hidden braces, and 3 can mark each key.
    hide = """CASE WHEN NOT STARTS_WITH(part, '"') THEN part
      ELSE CASE WHEN SUFFIX(part, ':') THEN CHR(3) ELSE '' END
        || REPLACE(REPLACE(part, '{', CHR(1)), '}', CHR(2)) END"""
    marked = _rewritten(f"JSON({document})", f'{JSON_STRING}:?|[^"]+', "part", hide)
    sort = f"CASE WHEN STARTS_WITH(part, '{{') AND SUFFIX(part, '}}') THEN {_sorted_object('part')} ELSE part END"
    one_round = _rewritten("so_far", r"\{[^{}]*\}|\{[^{]*|[^{]+", "part", sort)
    rounds = _each(f"LIST_RESIZE([marked], {_depth('marked')} + 1)", "so_far, unused", one_round, "LIST_REDUCE")
    return f"REPLACE(REPLACE(LIST_ANY_VALUE({_each(f'[{marked}]', 'marked', rounds)}), CHR(1), '{{'), CHR(2), '}}')"


# DuckDB reads a fraction or a power as a double, which may round it or spell it with an exponent. In a document that
# may have such a number, the numbers pass as strings that start with U+0000. Real strings that do so get a second one.
_MAY_BE_RESPELT = r"[0-9.]{17}|0\.0000|(^|[\[:,\s])(-?[0-9.]+[eE]|-0)|\\u0000"
_AS_STRING = rf"""
CASE WHEN REGEXP_MATCHES(token, '^-?[0-9]') THEN '"\u0000' || {_number_in_full("token")} || '"'
  WHEN STARTS_WITH(token, '"\u0000') THEN '"\u0000' || SUBSTRING(token, 2) ELSE token END
"""
_NUMBERS_AS_STRINGS = _rewritten("{value}", f'{JSON_STRING}|-?[0-9][-+.0-9eE]*|[^"0-9-]+|-', "token", _AS_STRING)
#: No JSON function changes a number of this text, which ``UNGUARDED`` turns back into the document.
GUARDED = f"""
CASE WHEN REGEXP_MATCHES({{value}}, '{_MAY_BE_RESPELT}') THEN {_NUMBERS_AS_STRINGS} ELSE CAST({{value}} AS VARCHAR) END
"""
_MARKS = r'"\\u0000([-.0-9e]+)"|(")\\u0000(\\u0000(?:[^"\\]|\\.)*")'
UNGUARDED = rf"REGEXP_REPLACE({{value}}, '{_MARKS}|{JSON_PADDING}', '\1\2\3\4\5', 'g')"
JSON_FORM = UNGUARDED.replace("{value}", _with_sorted_keys(GUARDED))
