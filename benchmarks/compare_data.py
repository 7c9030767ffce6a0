"""The compare benchmark's two tables, in SQL that gives the same rows on Postgres and DuckDB."""

from dataclasses import dataclass
from itertools import cycle, islice

# {n} is a number that differs by row and column. Adding 1 to it changes each of these values.
_VALUES = (
    "CAST({n} % 100000 AS INTEGER)",
    "MD5(CAST({n} AS TEXT))",
    "CAST(({n} % 10000000) * 0.01 AS DECIMAL(12, 2))",
    "TIMESTAMP '2020-01-01' + ({n} % 150000000) * INTERVAL '1 second'",
    "CAST({n} % 1000000 AS DOUBLE PRECISION) / 8",
    "'status_' || CAST({n} % 12 AS TEXT)",
    "CAST(DATE '2020-01-01' + CAST({n} % 2000 AS INTEGER) AS {day})",
    "{n} % 2 = 0",
    "CAST({n} AS BIGINT)",
    "CASE WHEN {n} % 5 > 0 THEN 'note ' || CAST({n} % 50000 AS TEXT) END",
)


@dataclass(frozen=True)
class Shape:
    """Tables ``a`` and ``b`` with the key ``id``. Each changed row differs in one column."""

    rows: int
    columns: int = 20
    changed_every: int = 100
    #: One key in this many is only in A, and as many are only in B.
    unmatched_every: int = 1000
    #: What holds the days. reladiff refuses to compare a Postgres DATE with a DuckDB one.
    day_type: str = "DATE"

    @property
    def names(self) -> list[str]:
        """The columns besides the key."""
        return [f"c{number}" for number in range(1, self.columns)]

    @property
    def counts(self) -> dict[str, int]:
        """The right answer."""
        unmatched = self.rows // self.unmatched_every
        changed = range(self.changed_every, self.rows + 1, self.changed_every)
        modified = sum(key % self.unmatched_every != 1 for key in changed)
        return {"modified": modified, "added": unmatched, "removed": unmatched}

    def create(self, side: str) -> list[str]:
        """The statements that make one of the tables."""
        last, kept, changed = self.rows, "TRUE", "0"
        if side == "b":
            last += self.rows // self.unmatched_every
            kept = f"id % {self.unmatched_every} <> 1 OR id > {self.rows}"
            changed = (
                f"CASE WHEN id % {self.changed_every} = 0 THEN 1 + id * 7919 % 1009 % {len(self.names)} ELSE 0 END"
            )
        values = [
            value.format(n=f"(id * {7919 + 30 * number} + CAST(changed = {number} AS INTEGER))", day=self.day_type)
            + f" AS c{number}"
            for number, value in enumerate(islice(cycle(_VALUES), len(self.names)), 1)
        ]
        keys = f"SELECT id, {changed} AS changed FROM GENERATE_SERIES(CAST(1 AS BIGINT), {last}) AS keys (id)"
        # OFFSET keeps Postgres from working out "changed" once for every column.
        return [
            f"DROP TABLE IF EXISTS {side}",
            f"CREATE TABLE {side} AS SELECT id, {', '.join(values)} FROM ({keys} WHERE {kept} OFFSET 0) AS keys",
        ]
