"""Postgres pairs, hashes and subtracts values with this SQL."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from sqlglot import exp

from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.types import ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.comparison import ComparisonSql
from airflow_dbt_audit.warehouse.dialect.values import balanced
from airflow_dbt_audit.warehouses.postgres.dialect.values import AS_DECIMAL, HAS_OWN_BOUNDS
from airflow_dbt_audit.warehouses.postgres.dialect.values_json import ESCAPED, ESCAPED_JSONB, JSON_FORM, JSONB

_NANOSECONDS = """
CASE WHEN ISFINITE({value}) THEN 1000 * (CAST(EXTRACT(MICROSECONDS FROM {value}) AS BIGINT)
  + 1000000 * CAST(EXTRACT(EPOCH FROM DATE_TRUNC('minute', {value})) AS NUMERIC)) END
"""
_ARRAY_AS_JSONB = f"""
CASE WHEN {HAS_OWN_BOUNDS} THEN JSONB_BUILD_OBJECT(ARRAY_DIMS({{array}}), {{array}}) ELSE TO_JSONB({{array}}) END
"""
#: Within each of these groups, JSON spells equal items alike and unequal ones apart.
_ALIKE_IN_JSON = (
    {Kind.INTEGER, Kind.DECIMAL},
    {Kind.TEXT, Kind.UUID, Kind.ENUM},
    *({kind} for kind in (Kind.BOOLEAN, Kind.FLOAT, Kind.BINARY, Kind.DATE, Kind.TIME, Kind.TIMESTAMP)),
    {Kind.TIMESTAMPTZ},
)
# Postgres's own hashes are several times cheaper than MD5, but some are blind to a part of the value. That of a bigint
# or a timestamp folds its two halves into one, and that of a decimal ignores the sign. A seed, though, is hashed whole.
# https://github.com/postgres/postgres/blob/REL_13_STABLE/src/backend/access/hash/hashfunc.c
_HASHES = {
    Kind.BOOLEAN: "HASHINT4EXTENDED({seed}, CAST({value} AS INT))",
    Kind.INTEGER: "HASHINT4EXTENDED({seed}, CAST({value} AS BIGINT))",
    Kind.DECIMAL: """HASHINT4EXTENDED(
      {seed} + NUMERIC_CMP({value}, 0) + CAST({value} = 'NaN' AS INT), HASH_NUMERIC_EXTENDED({value}, {seed}))""",
    Kind.FLOAT: """HASHINT4EXTENDED(
      {seed}, HASHFLOAT8EXTENDED(CASE {value} WHEN 'NaN' THEN 'NaN' ELSE {value} END, {seed}))""",
    Kind.TEXT: 'HASHTEXTEXTENDED({value} COLLATE "C", {seed})',
    Kind.UUID: "UUID_HASH_EXTENDED({value}, {seed})",
}
# A row's binary form gives each value's length, and is far cheaper than its text.
_HASH_OF_OTHERS = "HASH_ARRAY_EXTENDED(ARRAY[RECORD_SEND(ROW({values}))], 0)"
_MOST_ARGUMENTS = 99
# An index holds for a table's inheritance children only if they are its partitions.
_UNIQUE_KEYS = """
SELECT ARRAY(
  SELECT CAST(attname AS TEXT) FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = ANY(i.indkey))
FROM pg_catalog.pg_index AS i
JOIN pg_catalog.pg_class AS c ON c.oid = i.indrelid
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE n.nspname = {schema} AND c.relname = {name} AND i.indisunique AND i.indisvalid AND NOT i.indcheckxmin
  AND i.indpred IS NULL AND i.indexprs IS NULL AND (c.relkind = 'p' OR NOT c.relhassubclass)
"""


class PostgresComparisonSql(ComparisonSql):
    """Postgres compares JSON, and arrays of plain items, as `jsonb`, and hashes rows with its own functions."""

    decimal_digits = None
    decimal_type = "NUMERIC"
    unique_keys_query = _UNIQUE_KEYS
    # A select list has at most 1,664 entries, and a column takes up to four.
    batch_columns = 350
    # Before version 16, a FULL JOIN cannot run in parallel. If passing rows up seemed as cheap as `tuning` makes it,
    # the planner would give the workers only the scans, and do both joins itself.
    halves_tuning = "SET LOCAL parallel_tuple_cost = 0.05"
    sums_integers_exactly = True
    reads_by_column = False
    tuning = (
        # Compiling hundreds of small expressions takes longer than running them.
        "SET LOCAL jit = off",
        # A table that dbt has just built has no statistics, and a nested loop over it would never end.
        "SET LOCAL enable_nestloop = off",
        # The planner expects most rows to differ, and to be passed up from the parallel workers.
        "SET LOCAL parallel_tuple_cost = 0.001",
        "SELECT set_config(name, '128MB', true) FROM pg_settings WHERE name = 'work_mem' AND setting::int < 131072",
    )

    nanoseconds = _NANOSECONDS
    as_decimal = AS_DECIMAL
    json_array = "CAST(ARRAY_TO_JSON(ARRAY[{values}]) AS TEXT)"
    # The MD5 of a text is that of its bytes in the database's own encoding.
    md5 = "MD5(CONVERT_TO({value}, 'UTF8'))"
    from_hex = "CAST(CAST('x' || LPAD({value}, 16, '0') AS BIT(64)) AS BIGINT)"

    def document_type(self, a: ColumnType, b: ColumnType) -> ColumnType | None:
        if a.kind is b.kind is Kind.JSON:
            return JSONB if a == b == JSONB else ESCAPED_JSONB
        if not (a.element and b.element) or "money" in (a.element.name, b.element.name):
            return None
        return JSONB if any({a.element.kind, b.element.kind} <= alike for alike in _ALIKE_IN_JSON) else None

    def document(self, value: exp.Expr, of: ColumnType, to: ColumnType) -> exp.Expr:
        if not of.element:
            return self.fill(ESCAPED, value) if to == ESCAPED_JSONB else super().document(value, of, to)
        # JSON would keep a CHAR's padding, and write a real with fewer digits than the double that it equals.
        if of.element.kind in (Kind.TEXT, Kind.FLOAT):
            value = self.builder.cast(value, replace(of, sql=f"{self.builder.type_names[of.element.kind]}[]"))
        return self.builder.template(_ARRAY_AS_JSONB, array=value)

    def member(self, document: exp.Expr, of: ColumnType, keys: Sequence[str]) -> exp.Expr:
        document = document.copy() if of.kind is Kind.JSON else self.fill(ESCAPED, document)
        return exp.Anonymous(this="JSONB_EXTRACT_PATH", expressions=[document, *map(self.builder.literal, keys)])

    def quick_hash(self, values: Sequence[exp.Expr]) -> exp.Expr:
        # Rows can be hashed only from version 14.
        hashes = [self.fill("HASH_ARRAY_EXTENDED(ARRAY[{value}], 0)", value) for value in values]
        if len(hashes) == 1:
            return hashes[0]
        return self.builder.template("HASH_ARRAY_EXTENDED(ARRAY[{hashes}], 0)", hashes=hashes)

    def only_value(self, value: exp.Expr, of: ColumnType) -> exp.Expr:
        if of.kind is Kind.BOOLEAN:
            return self.fill("BOOL_OR({value})", value)
        if of.kind in (Kind.UUID, Kind.BINARY, Kind.JSON):
            return self.builder.cast(self.fill('MAX(CAST({value} AS TEXT) COLLATE "C")', value), of)
        return super().only_value(value, of)

    def joined(self, texts: Sequence[exp.Expr]) -> exp.Expr:
        if len(texts) > _MOST_ARGUMENTS:
            return self.joined([self.joined(some) for some in batches(texts, _MOST_ARGUMENTS)])
        # Unlike CONCAT, FORMAT does not convert each constant anew for each row.
        pattern = "".join(text.name.replace("%", "%%") if text.is_string else "%s" for text in texts)
        values = [text for text in texts if not text.is_string]
        return exp.Anonymous(this="FORMAT", expressions=[self.builder.literal(pattern), *values])

    def computed_once(self, query: exp.Expr) -> exp.Expr:
        return self.builder.template("SELECT * FROM {query} AS computed OFFSET 0", query=query)

    def row_hash(self, row: Sequence[tuple[exp.Expr, ColumnType]]) -> exp.Expr:
        template, hashes, others = self.builder.template, [], []
        # A decimal takes four seeds: for its sign, and for NaN.
        for seed, (value, of) in zip(count(4, 4), row, strict=False):
            # The cast turns a domain into the type under it, since the binary form names the type.
            plain = self.builder.cast(value, of)
            if of.kind in _HASHES:
                hashes.append(template(f"COALESCE({_HASHES[of.kind]}, 0)", value=plain, seed=seed))
            else:
                others.append(self.fill(JSON_FORM, plain) if of.kind is Kind.JSON else plain)
        hashes += [template(_HASH_OF_OTHERS, values=others)] if others else []
        # Without a last hash of them all, two rows could trade a column's values and leave the sum as it was.
        combined = balanced(hashes, lambda left, right: exp.BitwiseXor(this=left, expression=right))
        return self.fill("HASHINT4EXTENDED(0, {value})", combined)
