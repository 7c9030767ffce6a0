"""Seeded tables in DuckDB's SQL, with causes and noise planted in B, and a judge of the explanations."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.compare import compare

# {r} is a random number that is the row's own, and another in each column.
COLUMNS = {
    "currency": "['USD', 'USD', 'EUR', 'EUR', 'GBP', 'JPY', 'CHF'][1 + {r} % 7]",
    "channel": "['web', 'app', 'shop'][1 + {r} % 3]",
    "coupon": "CASE WHEN {r} % 4 > 0 THEN 'c' || {r} % 97 END",
    "ordered_on": "DATE '2023-01-01' + CAST({r} % 730 AS INT)",
    "weight": "1 + {r} % 5000",
    "amount": "CAST((100 + {r} % 900000) * 0.01 AS DECIMAL(14, 2))",
    "quantity": "1 + {r} % 400",
    "score": "(1 + {r} % 9999991) / 977",
    "seen_at": "TIMESTAMP '2023-01-01' + TO_SECONDS({r} % 63000000)",
    "name": "'Name ' || MD5(CAST({r} AS TEXT))",
    "city": "'City ' || {r} % 50000",
    "state": "['new', 'paid', 'sent', 'lost'][1 + {r} % 4]",
    "is_gift": "{r} % 2 = 0",
    "note": "CASE WHEN {r} % 2 = 0 THEN 'note ' || {r} % 1000 END",
    "payload": "JSON_OBJECT('id', {r} % 1000, 'meta', JSON_OBJECT('v', 1))",
}
#: Each is a condition with its columns. One without columns is nothing that a segment could say.
SEGMENTS = [
    ("currency = 'JPY'", {"currency"}),
    ("currency IN ('GBP', 'CHF')", {"currency"}),
    ("coupon IS NULL", {"coupon"}),
    ("ordered_on >= DATE '2024-08-17'", {"ordered_on"}),
    ("ordered_on BETWEEN DATE '2023-03-01' AND DATE '2023-11-30'", {"ordered_on"}),
    ("weight < 1234", {"weight"}),
    ("currency = 'EUR' AND channel = 'app'", {"currency", "channel"}),
    ("channel = 'web' AND weight > 2500", {"channel", "weight"}),
    ("{r} % 5 = 0", set()),
    ("TRUE", set()),
]


class Cause(NamedTuple):
    column: str
    sql: str
    pattern: str
    value: object = None


CAUSES = [
    Cause("amount", "amount * 100", "factor", 100),
    Cause("amount", "ROUND(amount * 1.19, 2)", "factor", 1.19),
    Cause("amount", "-amount", "factor", -1),
    Cause("amount", "amount + 4.99", "offset", 4.99),
    Cause("amount", "ROUND(amount)", "rounded", 0),
    Cause("amount", "TRUNC(amount * 10) / 10", "truncated", 1),
    Cause("quantity", "quantity - 1", "offset", -1),
    Cause("quantity", "NULL", "became_null"),
    Cause("score", "score / 60", "factor", 1 / 60),
    Cause("score", "score + 0.25", "offset", 0.25),
    Cause("score", "ROUND(score, 3)", "rounded", 3),
    Cause("seen_at", "seen_at + INTERVAL 9 HOUR", "time_shift", 32400),
    Cause("seen_at", "TIMEZONE('America/New_York', TIMEZONE('UTC', seen_at))", "time_shift", "America/New_York"),
    Cause("seen_at", "TIMEZONE('UTC', TIMEZONE('Europe/Paris', seen_at))", "time_shift", "Europe/Paris"),
    Cause("seen_at", "DATE_TRUNC('hour', seen_at)", "truncated", "hour"),
    Cause("seen_at", "DATE_TRUNC('month', seen_at)", "truncated", "month"),
    Cause("name", "UPPER(name)", "case"),
    Cause("name", "name || ' '", "whitespace"),
    Cause("name", "LEFT(name, 20)", "truncated", 20),
    Cause("name", "city", "swapped", "city"),
    Cause(
        "state",
        "CASE state WHEN 'new' THEN 'open' WHEN 'paid' THEN 'due' WHEN 'sent' THEN 'new' ELSE 'x' END",
        "mapping",
    ),
    Cause("note", "COALESCE(note, 'none')", "was_null", "none"),
    Cause("payload", 'JSON_MERGE_PATCH(payload, \'{{"meta": {{"v": 2}}}}\')', "json_paths"),
]
#: These are random changes. Those with few outcomes tempt the most.
NOISE = {
    "amount": [
        "amount + (1 + {r} % 5000) * 0.01",
        "amount * (0.5 + {r} % 1000 / 999)",
        "amount + ({r} % 9 - 4) * 0.01",
    ],
    "quantity": ["1 + {r} % 400", "quantity + 1 + {r} % 5", "quantity + {r} % 2 * 2 - 1", "quantity * (2 + {r} % 8)"],
    "score": ["score + {r} % 100000 / 7919", "score * (1 + ({r} % 9 - 4) * 2e-16)"],
    "seen_at": ["seen_at + TO_SECONDS(1 + {r} % 90000)", "seen_at + TO_HOURS({r} % 13 - 6)"],
    "name": ["MD5(CAST({r} AS TEXT))", "LEFT(name, 5 + {r} % 30)"],
    "state": ["['new', 'paid', 'sent', 'lost'][1 + {r} % 4]"],
    "is_gift": ["NOT is_gift"],
}


@dataclass
class Score:
    planted: int = 0
    found: int = 0
    missed: tuple = ()
    false: tuple = ()

    def add(self, other):
        return Score(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class Trial:
    """One pair of tables. B has up to three causes, noise in up to three columns, and may lack rows."""

    def __init__(self, seed, causes=None):
        self.seed, self._random = seed, random.Random(seed)
        draw = self._random
        self.rows = draw.choice([600, 3_000, 20_000])
        chosen = {
            cause.column: cause for cause in draw.sample(CAUSES, draw.randint(1, 3) if causes is None else causes)
        }
        self.causes = {column: (cause, *self._segment(SEGMENTS)) for column, cause in chosen.items()}
        noisy = {*draw.sample(sorted(NOISE), draw.randint(1, 3)), *(each for each in chosen if draw.random() < 0.4)}
        self.noise = {
            column: (self._fill(draw.choice(NOISE[column])), self._fill(f"{{r}} % {draw.choice([30, 200])} = 0"))
            for column in sorted(noisy & NOISE.keys())
        }
        self.removed = draw.choice([None, self._fill("{r} % 40 = 0"), f"id > {self.rows * 0.97}"])

    def _fill(self, sql):
        return sql.format(r=f"CAST(MD5_NUMBER_LOWER(id || '-{self._random.getrandbits(32)}') >> 4 AS BIGINT)")

    def _segment(self, choices):
        condition, columns = self._random.choice(choices)
        return self._fill(condition), columns

    def run(self, warehouse):
        """Make the tables, compare them, and judge what is said."""
        values = ", ".join(f"{self._fill(sql)} AS {name}" for name, sql in COLUMNS.items())
        changed = ", ".join(map(self._in_b, COLUMNS))
        warehouse.run(
            f"CREATE OR REPLACE TABLE a AS SELECT id, {values} FROM RANGE(1, {self.rows + 1}) AS ids (id)",
            "CREATE OR REPLACE TABLE b AS SELECT * FROM a LIMIT 0",
            f"INSERT INTO b SELECT id, {changed} FROM a WHERE NOT ({self.removed or 'FALSE'})",
        )
        names = {"a_relation": warehouse.relation("a"), "b_relation": warehouse.relation("b")}
        self.result = compare(warehouse.hook, **names, primary_key="id")
        return self._judge()

    def _in_b(self, column):
        cause, condition, _ = self.causes.get(column, (None, "FALSE", None))
        noise, is_noisy = self.noise.get(column, (column, "FALSE"))
        caused = cause.sql.format() if cause else column
        is_caused = f"{condition} AND NOT ({is_noisy} AND id % 2 = 0)"
        return f"CASE WHEN {is_caused} THEN {caused} WHEN {is_noisy} THEN {noise} ELSE {column} END"

    def _judge(self):
        """A cause is found if its pattern, figure and segment are all right. Whatever was not planted is false."""
        wanted = {(column, cause.pattern): (cause, columns) for column, (cause, _, columns) in self.causes.items()}
        if self.removed and self.removed.startswith("id"):
            wanted[None, None] = (Cause(None, self.removed, None), {"id"})
        found, false = set(), []
        for each in self.result.explanations:
            cause, columns = wanted.get((each.column_name, each.pattern), (None, set()))
            # A pattern that needs a NULL or a fraction may rightly say so.
            named = set(each.segment.columns) - {each.column_name} if each.segment else set()
            is_right = cause and cause.value in (None, each.value)
            if is_right and named == columns:
                found.add((each.column_name, each.pattern))
            elif not (is_right or each.pattern in (None, "unexplained")) or named - columns:
                false.append(f"seed {self.seed}: {each.text}")
        missed = [
            f"seed {self.seed}: {cause.sql} by {columns}"
            for key, (cause, columns) in wanted.items()
            if key not in found
        ]
        return Score(len(wanted), len(found), tuple(missed), tuple(false))
