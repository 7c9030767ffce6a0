"""How many planted causes the explanations find, how many they make up, and how much time they add."""

import statistics
from functools import partial, reduce

from airflow_dbt_audit.compare import compare
from benchmarks.compare_data import Shape
from benchmarks.support import print_table, timed, warehouse
from tests.compare.explain.planted import Score, Trial

_POSTGRES_SETTINGS = {"shared_buffers": "1GB", "work_mem": "256MB", "max_wal_size": "8GB", "autovacuum": "off"}
#: Each of these makes B from A with another value of c3. The first B is that of the comparison's own benchmark.
_CASES = {
    "1% of the rows, over 19 columns": None,
    "a factor in 8% of the rows": "CASE WHEN c6 = 'status_3' THEN c3 * 100 ELSE c3 END",
    "a rounding in all rows": "ROUND(c3)",
}


def causes(quick: bool) -> None:
    """Planted causes among noise, and noise alone, in tables of up to 20,000 rows on DuckDB."""
    count = 4 if quick else 100
    trials = {
        "causes and noise": [Trial(seed) for seed in range(1_000, 1_000 + count)],
        "noise, and at most missing rows": [Trial(seed, causes=0) for seed in range(2_000, 2_000 + count // 2)],
    }
    with warehouse("duckdb") as box:
        scores = {name: reduce(Score.add, (trial.run(box) for trial in each)) for name, each in trials.items()}
    print_table(
        "Causes found, with the right pattern, figure and segment",
        ["B has", "comparisons", "planted", "found", "% found", "false"],
        [
            [name, len(trials[name]), each.planted, each.found, 100 * each.found / (each.planted or 1), len(each.false)]
            for name, each in scores.items()
        ],
    )
    for score in scores.values():
        print(*(f"Missed, {each}" for each in score.missed), *(f"False, {each}" for each in score.false), sep="\n")


def cost(name: str, quick: bool) -> None:
    """The comparison with and without explanations, in turns."""
    shape, rows = Shape(rows=20_000 if quick else 1_000_000), []
    with warehouse(name, **(_POSTGRES_SETTINGS if name == "postgres" else {})) as box:
        box.run(*shape.create("a"), *shape.create("b"))
        run = partial(compare, box.hook, a_relation=box.relation("a"), b_relation=box.relation("b"), primary_key="id")
        for case, changed in _CASES.items():
            if changed:
                values = [f"CAST({changed} AS DECIMAL(12, 2)) AS c3" if each == "c3" else each for each in shape.names]
                box.run("DROP TABLE b", f"CREATE TABLE b AS SELECT id, {', '.join(values)} FROM a")
            box.run(*(f"{'VACUUM ' * (name == 'postgres')}ANALYZE {side}" for side in "ab"))
            turns = [[timed(partial(run, explain=explain)) for explain in (False, True)] for _ in range(3)]
            plain, explained = (statistics.median(each.seconds for each in side) for side in zip(*turns, strict=True))
            first = turns[0][1].value.explanations[0]
            rows.append([case, plain, explained, (explained - plain) / plain, first.text])
    header = ["B differs by", "comparison, s", "with explanations, s", "added, times the comparison", "first sentence"]
    print_table(f"Explaining on {box.hook.dialect.title}, {shape.rows:,} rows by {shape.columns}", header, rows)


SECTIONS = {"causes": causes, "postgres": partial(cost, "postgres"), "duckdb": partial(cost, "duckdb")}


def run(quick: bool) -> None:
    for section in SECTIONS.values():
        section(quick)
