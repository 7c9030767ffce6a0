"""Write the dbt macros that hold a dialect's names and types, so that the macros and Python cannot disagree.

``python -m airflow_dbt_audit.dbt.dialect_macros my_plugin.dialect:MyDialect`` prints them for one or more dialects.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pkgutil import resolve_name

from airflow_dbt_audit.core.names import NameRules
from airflow_dbt_audit.core.types import CATEGORY_KINDS, Kind
from airflow_dbt_audit.warehouse.dialect.base import Dialect

_MACRO = "{%% macro %s__audit_%s() %%}\n  {{ return(%s) }}\n{%% endmacro %%}\n"


def dialect_macros(dialects: Iterable[Dialect]) -> str:
    """Return a file of macros. dbt's adapter must have the name that the dialect has."""
    macros = ["{# This file was written by python -m airflow_dbt_audit.dbt.dialect_macros. Do not edit it. #}\n"]
    for dialect in dialects:
        macros.append(_MACRO % (dialect.name, "names", _names(dialect.names)))
        macros.append(_MACRO % (dialect.name, "types", _types(dialect)))
    return "\n".join(macros)


def _names(rules: NameRules) -> str:
    flags = ("quote", "tables_case_sensitive", "quotes_hold_paths", "may_fold_quoted", "has_shards")
    fold = {"AA": "upper", "aa": "lower"}.get(rules.fold("Aa"), "")
    cut_at = rules.max_bytes if rules.cuts_names else 0
    return json.dumps({name: getattr(rules, name) for name in flags} | {"fold": fold, "cut_at": cut_at})


def _types(dialect: Dialect) -> str:
    """Each known entry has a kind, the limits of a number (its bits, or its digits and scale) and the names."""
    names = defaultdict(list)
    for name, known in dialect.parse_type.by_name.items():
        limits = (known.precision, known.scale) if known.kind is Kind.DECIMAL else (known.bits,)
        if known.kind is not Kind.OTHER:
            names[known.kind if known.signed else "unsigned", limits if limits[0] else ()].append(name)
    widest = {category: dialect.type_names[kind] for category, kind in CATEGORY_KINDS.items()}
    entries = "".join(f"      {json.dumps([*key, spellings])},\n" for key, spellings in names.items())
    return f'{{"widest": {json.dumps(widest)}, "known": [\n{entries}  ]}}'


if __name__ == "__main__":
    print(dialect_macros(resolve_name(name)() for name in sys.argv[1:]), end="")
