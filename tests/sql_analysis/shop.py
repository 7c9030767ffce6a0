"""A few known tables, and a short notation for what a query reads of them."""

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis import KnownTable, Resolver
from airflow_dbt_audit.warehouses.bigquery.dialect import BigQueryDialect
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect
from airflow_dbt_audit.warehouses.postgres.dialect import PostgresDialect
from airflow_dbt_audit.warehouses.snowflake.dialect import SnowflakeDialect

DIALECTS = {each.name: each() for each in (PostgresDialect, DuckDBDialect, SnowflakeDialect, BigQueryDialect)}
TABLES = {"orders": "id amt note", "users": "id email"}


class Shop:
    """Tables in db.mart. `tables` maps further names to their columns, or to a view's columns and definition."""

    def __init__(self, dialect, tables=None):
        self.fold = DIALECTS[dialect].names.fold
        known = [self._known(name, shape) for name, shape in (TABLES | (tables or {})).items()]
        self.resolver = Resolver(DIALECTS[dialect], known)

    def relation(self, name):
        parts = self.fold(name).split(".")
        return Relation(*[self.fold("db"), self.fold("mart")][: 3 - len(parts)], *parts)

    def _known(self, name, shape):
        columns, definition = (shape, None) if isinstance(shape, str) else shape
        return KnownTable(self.relation(name), self.fold(columns).split(), definition)

    def resolve(self, sql, schemas=("mart",), database="db"):
        namespace = Namespace(database and self.fold(database), tuple(map(self.fold, schemas)))
        return self.resolver.resolve(sql, namespace)

    def told(self, sql, **options):
        """Such as `orders(amt* id note?)`: `*` marks a star read and `?` a possible one.

        Before a table, `~` is a read through a view, `>` one by another statement than SELECT, `?` a possible one
        (whose columns are not listed), and `+` a build.
        """
        reads = self.resolve(sql, **options)
        marks = ((reads.named, ""), (reads.star, "*"), (reads.maybe_columns, "?"))
        words = []
        for tables, mark in ((reads.direct, ""), (reads.indirect, "~")):
            for table in tables:
                columns = {column for found, _ in marks for owner, column in found if owner == table}
                listed = (c + "".join(sign for found, sign in marks if (table, c) in found) for c in sorted(columns))
                words.append(f"{mark}{_label(table)}({' '.join(listed)})")
        for tables, mark in ((reads.other, ">"), (reads.maybe_tables, "?"), (reads.builds, "+")):
            words += [mark + _label(table) for table in tables]
        return " ".join(sorted(map(str.lower, words), key=lambda word: (word.lstrip("~>?+"), word)))


def _label(relation):
    return ".".join(relation).lower().removeprefix("db.").removeprefix("mart.")
