"""Date-sharded tables: ``events_20260101``, ``events_20260102`` and so on are the one table ``events_*``.

https://docs.cloud.google.com/bigquery/docs/querying-wildcard-tables
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from airflow_dbt_audit.core.tables import Relation, Table

DATE_DIGITS = 8

_SHARD = re.compile(r"(.*\D)(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])", re.ASCII | re.DOTALL)


def sharded_name(relation: Relation) -> Relation | None:
    """Return the sharded table that a table of this name would be part of."""
    shard = _SHARD.fullmatch(relation.name)
    return relation._replace(name=f"{shard[1]}*") if shard else None


def is_shard_of(relation: Relation, sharded: Relation) -> bool:
    """Tell whether a name belongs to ``events_*``, or to a part of it such as ``events_2026*``."""
    whole = sharded_name(relation)
    if whole is None or whole[:2] != sharded[:2] or not sharded.name.endswith("*"):
        return False
    return relation.name.startswith(sharded.name[:-1]) and len(whole.name) <= len(sharded.name)


def sharded_tables(tables: Iterable[Table], names: Collection[str] = ()) -> dict[Relation, Table]:
    """Return each sharded table, with the columns of its newest shard.

    :param names: names such as ``events_2026*``, which also stand for one table each.
    """
    shards: dict[Relation, list[Table]] = defaultdict(list)
    starred = [name for name in names if name.endswith("*")]
    for table in sorted(tables, key=lambda table: table.relation):
        # A wildcard query cannot read views or external tables.
        if table.kind == "table" and (whole := sharded_name(table.relation)):
            for sharded in {whole, *(whole._replace(name=name) for name in starred)}:
                if is_shard_of(table.relation, sharded):
                    shards[sharded].append(table)
    return {
        relation: replace(own[-1], relation=relation, shards=tuple(shard.relation.name for shard in own))
        for relation, own in shards.items()
    }
