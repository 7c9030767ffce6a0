"""Find what a piece of dbt's Jinja may call and read, without rendering it.

A manifest's own ``depends_on`` lists only the macros that ran while dbt parsed, and dbt 2.0 leaves it empty for macros
and hooks.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import jinja2

#: This mark stands in a template's SQL for what an expression writes there.
EXPRESSION = "\x01"
#: This mark stands for ``{{ this }}``.
THIS = "\x02"
#: This mark stands for a tag such as ``{% if %}``, at which a statement may begin or end.
TAG = "\x03"
#: This mark comes before ``EXPRESSION`` where that is a var's value.
VALUE = "\x04"

_JINJA = jinja2.Environment()
_SETTINGS = ("var", "env_var")
#: These say where a target builds, which the two sides of any audit differ in, or on which kind of warehouse.
_TARGET_PLACE = frozenset({"catalog", "database", "dataset", "dbname", "project", "schema", "type"})


class _Token(NamedTuple):
    kind: str
    text: str


@dataclass(frozen=True)
class Template:
    """A template holds the facts about one model's file, hook or macro."""

    #: These are all the names in its Jinja, and each text by which it looks something up.
    names: frozenset[str]
    #: These names may be macros, since they are none of its own variables.
    callables: frozenset[str]
    #: These are all the string literals in its Jinja.
    strings: frozenset[str]
    #: It reads these settings, which no manifest holds, such as ``var('rate')`` or ``target.name``.
    settings: frozenset[str]
    #: It looks things up in these by a name that it works out, as in ``context[name]``.
    searched: frozenset[str]
    #: Its SQL comes first, and then the texts in its Jinja, which may be SQL too.
    sql: tuple[str, ...]


@lru_cache(maxsize=20_000)
def read_template(code: str) -> Template:
    """Return the facts about Jinja code.

    What stands inside ``config(...)`` is left out: the manifest holds its outcome.
    """
    try:
        tokens = list(_outside_config(_tokens(code)))
    except jinja2.TemplateSyntaxError:
        words = frozenset(re.findall(r"\w+", code))
        return Template(
            names=words, callables=words, strings=words, settings=words & {*_SETTINGS}, searched=words, sql=(code,)
        )
    strings = sorted({token.text for token in tokens if token.kind == "string"})
    # A text that holds Jinja may be given to render().
    inner = [read_template(text) for text in strings if text != code and re.search(r"\{[{%].*[%}]\}", text, re.DOTALL)]
    uses = [(token.text, tokens[at + 1 : at + 7]) for at, token in enumerate(tokens) if token.kind == "name"]
    variables = set(_variables(tokens))
    lookups = [
        (name, key) for name, after in uses if name not in variables and (key := _lookup(name, after)) is not None
    ]
    keys = {key for _, key in lookups if key}
    names = {name for name, _ in uses} | keys
    callables = {*_callables(tokens, variables), *keys}
    settings = {setting for name, after in uses if (setting := _setting(name, after))}
    return Template(
        names=frozenset(names.union(*(each.names for each in inner))),
        callables=frozenset(callables.union(*(each.callables for each in inner))),
        strings=frozenset(strings),
        settings=frozenset(settings.union(*(each.settings for each in inner))),
        searched=frozenset({name for name, key in lookups if not key}.union(*(each.searched for each in inner))),
        sql=("".join(_sql(tokens)), *strings),
    )


def _tokens(code: str) -> list[_Token]:
    if "{" not in code:
        return [_Token("data", code)]
    return [
        _Token(kind, text[1:-1] if kind == "string" else text)
        for _, kind, text in _JINJA.lex(code)
        if not kind.startswith(("whitespace", "comment", "raw"))
    ]


def _outside_config(tokens: Sequence[_Token]) -> Iterator[_Token]:
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if depth:
            depth += {("operator", "("): 1, ("operator", ")"): -1}.get(token, 0)
            # The call's own name counted as one level.
            depth = 0 if depth == 1 else depth
        elif token == ("name", "config") and following == ("operator", "("):
            depth = 1
        else:
            yield token


def _variables(tokens: Sequence[_Token]) -> Iterator[str]:
    """Return the names that ``set``, ``for`` and a macro's parameters bind."""
    tag = None
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before.kind == "block_begin":
            tag = token.text
        elif token.kind == "block_end" or (token.text, tag) in (("=", "set"), ("in", "for")):
            tag = None
        elif token.kind == "name" and (tag in ("set", "for") or (tag == "macro" and before.text in "(,")):
            yield from [token.text] if after.text != "." else []


def _callables(tokens: Sequence[_Token], variables: Collection[str]) -> Iterator[str]:
    for at, token in enumerate(tokens[:-1]):
        if token.kind == "name" and tokens[at + 1].text != "=" and tokens[at - 1] != ("name", "macro"):
            owner = tokens[at - 2] if tokens[at - 1].text == "." else token
            if tokens[at + 1].text == "(" or owner.text not in variables:
                yield token.text


def _literal(tokens: Sequence[_Token]) -> str:
    """Return the text that these tokens begin with, if it is a whole argument; otherwise the empty text."""
    match tokens:
        case [("string", text), ("operator", "," | ")" | "]"), *_]:
            return str(text)
    return ""


def _lookup(name: str, after: Sequence[_Token]) -> str | None:
    """Return the key that is looked up in or by a name: empty if it is worked out, and None if there is no lookup."""
    match name, after:
        case "dispatch", [("operator", "("), ("name", "macro_name"), ("operator", "="), *rest]:
            return _literal(rest)
        case ("dispatch" | "attr", [("operator", "("), *rest]) | (_, [("operator", "["), *rest]):
            return _literal(rest)
        case _, [("operator", "."), ("name", "get"), ("operator", "("), *rest]:
            return _literal(rest)
        case "context", [("operator", "."), ("name", key), *_] if key not in ("items", "values"):
            return str(key)
        case "render", [("operator", "("), ("operator", ")"), *_]:
            return None
        case ("render", [("operator", "("), *_]) | ("context", _):
            return ""
    return None


def _setting(name: str, after: Sequence[_Token]) -> str | None:
    if name in _SETTINGS or name == "invocation_args_dict":
        is_call = after[:1] == [("operator", "(")]
        return f"{name}({key!r})" if is_call and (key := _literal(after[1:])) else name
    match name, after:
        case "target", [("operator", "."), ("name", key), *_] if key != "get":
            return None if key in _TARGET_PLACE else f"target.{key}"
        case "target", _ if (found := _lookup(name, after)) is not None:
            return None if found in _TARGET_PLACE else f"target.{found}".rstrip(".")
    return key if name in ("context", "builtins") and (key := _lookup(name, after) or "") in _SETTINGS else None


def _sql(tokens: Sequence[_Token]) -> Iterator[str]:
    for at, token in enumerate(tokens):
        if token.kind == "data":
            yield token.text
        elif token.kind == "block_begin":
            yield TAG
        elif token.kind == "variable_begin":
            yield _written(tokens[at + 1 : at + 8])


def _written(expression: Sequence[_Token]) -> str:
    match expression:
        case [("name", "this"), ("variable_end", _), *_]:
            return THIS
        case [("name", "var" | "env_var"), *_]:
            return VALUE + EXPRESSION
        case [("name", "ref" | "source"), _, ("string", name), ("operator", ")"), *_]:
            return str(name)
        case [("name", "ref" | "source"), _, ("string", _), _, ("string", name), ("operator", ")"), *_]:
            return str(name)
    return EXPRESSION
