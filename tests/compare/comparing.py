"""Short ways to make two tables and to read a comparison's result."""

from airflow_dbt_audit.compare import compare

FLAGS = ("perfect_match", "null_in_a", "null_in_b", "missing_from_a", "missing_from_b", "conflicting_values")
#: For behaviour in which no warehouse's SQL plays a part.
ENGINES = ("duckdb", "postgres")


class Tables:
    """Tables `a` and `b`, keyed by `id` unless a call says otherwise."""

    def __init__(self, warehouse, columns, a_rows, b_rows, b_columns=None):
        self.warehouse = warehouse
        self.a = warehouse.create_table("a", columns, a_rows)
        self.b = warehouse.create_table("b", b_columns or columns, b_rows)

    def result(self, **arguments):
        return compare(
            self.warehouse.hook, **{"a_relation": self.a, "b_relation": self.b, "primary_key": "id"} | arguments
        )

    def compare(self, **arguments):
        return self.result(**arguments).to_dict()


def statuses(result):
    """The statuses that occur."""
    return {status: count for status, count in result["rows"].items() if count}


def columns(result):
    """Each column's result by its name in lower case."""
    return {column["column_name"].lower(): column for column in result["columns"]}


def conflicts(result):
    return {name: column["conflicting_values"] for name, column in columns(result).items() if column["has_difference"]}


def lowered(named):
    """Snowflake stores names in upper case."""
    return {name.lower(): value for name, value in named.items()}


def keys(result, status):
    """The sampled keys of a status; a key of several parts as a tuple."""
    parts = [tuple(sample["key"].values()) for sample in result["samples"][status]]
    return [key[0] if len(key) == 1 else key for key in parts]


def changes(result):
    """`{key: {column: (a, b)}}` for the modified samples."""
    found = (lowered(sample["changes"]) for sample in result["samples"]["modified"])
    cells = [{name: (change["a"], change["b"]) for name, change in changed.items()} for changed in found]
    return dict(zip(keys(result, "modified"), cells, strict=True))
