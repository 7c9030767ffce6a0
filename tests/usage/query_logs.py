"""Made-up query logs, and a short way to check usage against them."""

from datetime import UTC, datetime, timedelta

from airflow_dbt_audit.usage import check_usage

AS_OF = datetime(2026, 6, 30, 12, tzinfo=UTC)
DBT = '/* {"app": "dbt", "dbt_version": "1.11.0", "node_id": "model.shop.orders"} */'
ORDERS = "id int, amt int, note text"
LOG_COLUMNS = {
    "query_text": "text",
    "start_time": "timestamptz",
    "query_id": "text",
    "user_name": "text",
    "query_tag": "text",
    "database_name": "text",
    "schema_name": "text",
    "succeeded": "boolean",
}


def ago(days=0, **more):
    return AS_OF - timedelta(days=days, **more)


def query(text, days=1, **fields):
    """One row of a log. In the text, {s} stands for the sandbox's schema."""
    return {"query_text": text, "start_time": None if days is None else ago(days), "user_name": "ana", **fields}


def built(*tables, days=90):
    """dbt's builds of the tables."""
    return [query(f"{DBT} create table {{s}}.{name} as select 1 as id", days, user_name="dbt") for name in tables]


def daily(first=51, last=1):
    """A statement of dbt's on each day, which leaves no hole in a log."""
    return [query(f"{DBT} select 1", days, user_name="dbt") for days in range(last, first + 1)]


#: Rows that make a log cover a window of up to 50 days, and read nothing.
BOUNDS = [query("select 1", 100), *daily(), query("select 1", 0)]


def fill(warehouse, text):
    return text and text.replace("{s}", warehouse.schema).replace("{d}", warehouse.database)


def create_log(warehouse, rows, name="query_log"):
    """A log table with every optional column."""
    values = [
        [
            fill(warehouse, row.get(column)) if kind == "text" else row.get(column)
            for column, kind in LOG_COLUMNS.items()
        ]
        for row in rows
    ]
    return warehouse.create_table(name, ", ".join(map(" ".join, LOG_COLUMNS.items())), values)


def create_models(warehouse, *names, columns=ORDERS):
    return [warehouse.create_table(name, columns) for name in names]


def check(warehouse, **arguments):
    return check_usage(warehouse.hook, **{"num_units": 30, "time_unit": "day", "as_of": AS_OF, **arguments})


def by_name(result):
    """The models of a result's dictionary by their bare names, each with its columns by name, all in lower case."""
    return {
        model["name"].lower(): {**model, "columns": {each["column_name"].lower(): each for each in model["columns"]}}
        for model in result.to_dict()["models"]
    }


def pick(items, *keys):
    """`{name: value}` or `{name: (values)}` of models or columns."""
    return {name: tuple(item[key] for key in keys) if keys[1:] else item[keys[0]] for name, item in items.items()}
