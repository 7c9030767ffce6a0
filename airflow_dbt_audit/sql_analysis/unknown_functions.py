"""A function that we do not know may read a table whose name it is given in a string."""

import re
from collections.abc import Iterator
from functools import cache

import sqlglot
from sqlglot import exp

from airflow_dbt_audit.sql_analysis.known_tables import KnownTables

STRINGS = (exp.Literal, exp.RawString, exp.Heredoc, exp.ByteString)
#: These are the warehouses' own functions that take strings, read no table's rows, and that sqlglot may not know.
_HARMLESS = re.compile(
    r"""(?:plain_)?(?:date_?(?:trunc|part|diff|bin|sub|add)|time_bucket)|age|timezone|make_(?:interval|timestamptz)
    |(?:try_)?(?:to_(?:char|date|time|number|decimal|numeric|varchar|variant|jsonb?|timestamp\w*)|strptime|parse_json)
    |jsonb?_(?:build_(?:object|array)|extract\w*|object\w*|array\w*|path_\w+|set|insert|exists|contains|value|query\w*)
    |get|get_(?:path|ignore_case)|object_(?:construct\w*|insert|delete|pick)|struct_(?:pack|extract|insert)
    |(?:array|list)_(?:append|prepend|remove|replace|positions?|contains|has|has_any|has_all|value|aggregate|to_string)
    |regexp_\w+|string_to_(?:array|table)|strtok\w*|btrim|strpos|instr|prefix|suffix|printf|format|quote_\w+
    |(?:plain|phrase|websearch_)?to_ts(?:query|vector)|(?:word_)?similarity|equal_null|hash|hashtext\w*|digest
    |convert_(?:to|from)|map_(?:extract|contains)|element_at|row|i?like_escape|ts_(?:rank\w*|headline)|setweight
    |read_(?:csv|json|ndjson|parquet)\w*|parquet_\w+|glob|getvariable|current_setting|set_config|(?:next|curr|set)val
    |pg_\w+|pragma_\w+|has_\w+_privilege|to_reg\w+|(?:obj|col)_description|get_ddl|system\$clustering_\w+""",
    re.VERBOSE,
)
#: A string within one of these is compared or is a key, and so does not reach the function around it.
_CONSUMERS = (exp.Predicate, exp.Query, exp.Lambda, exp.JSONExtract, exp.JSONExtractScalar)
#: A bracket after one of these starts no call.
_KEYWORDS = "select from where on and or not in any all as when then else values filter over options"
_CALL_WITH_STRING = re.compile(r"""(?<![\w$])([\w$]++)["`]?\((?=(?:[^()']++|\([^()']*+\)|\(){0,100}+'')""")


def strings_handed_to(call: exp.Anonymous) -> Iterator[str]:
    """Yield the strings that go into the arguments, unless the function is known to read no table."""
    if _HARMLESS.fullmatch(call.name.lower()):
        return
    for argument in call.expressions:
        # A table function may take a named argument as name = 'value'.
        is_named = isinstance(argument, exp.EQ) and isinstance(call.parent, exp.Table)
        for node in (argument.expression if is_named else argument).walk(prune=lambda n: isinstance(n, _CONSUMERS)):
            if isinstance(node, STRINGS) and not node.is_number:
                yield node.name


def hands_over_string(code: str, dialect: str) -> bool:
    """Tell the same of a statement that cannot be parsed, whose strings have been emptied."""
    names = set(_CALL_WITH_STRING.findall(code.lower())) - _known_words(dialect)
    return not all(map(_HARMLESS.fullmatch, names))


def may_name_table(string: str, known: KnownTables) -> bool:
    """Test a string quickly. What passes without its quotes and escapes also passes with them."""
    return "\\" in string or "*" in string or bool(known.words.mentioned_in(string))


@cache
def _known_words(dialect: str) -> frozenset[str]:
    parser = sqlglot.Dialect.get_or_raise(dialect).parser_class
    return frozenset(map(str.lower, (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS, *_KEYWORDS.split())))
