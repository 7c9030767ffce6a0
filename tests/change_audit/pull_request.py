"""One pull request with many changes, which real dbt builds with --defer after production's data has moved on."""

import inspect
from types import SimpleNamespace

import duckdb

from tests.support.dbt_runs import run_dbt
from tests.support.manifests import PROJECT_FILE, cached_folder, write_project

SETUP = """
create schema raw;
create table raw.payments as select i::int as id, (i * 10)::int as amount, if(i % 3 = 0, 'JPY', 'USD') as currency,
    'paid' as status from range(1, 31) t(i);
create table raw.orders as select i::int as id, i % 3 as customer, date '2026-01-01' + i::int as day
    from range(20) t(i);
create table raw.visits as select * from (values (1, 5, 'a'), (1, 5, 'b')) t(id, minute, page);
"""
LATER = """
insert into raw.orders values (20, 1, date '2026-01-21'), (21, 2, date '2026-01-22');
create or replace table raw.visits as select * from raw.visits order by page desc;
"""
KEY = "{{ config(unique_key='id') }}"
PAYMENTS = "{{ ref('stg_payments') }}"
EPHEMERAL = "{{ config(materialized='ephemeral') }}"

#: In each model, `<old|new>` is what the pull request changes.
MODELS = {
    "stg_payments": f"{KEY} select id, amount< |* if(currency = 'JPY', 100, 1)> as amount, currency, status "
    "from raw.payments",
    "passes_on": f"{KEY} with p as (select * from {PAYMENTS}) select * from p",
    "totals": f"{KEY} select currency as id, sum(amount) as total, count(*) as n from {PAYMENTS} group by 1",
    "filtered": f"{KEY} select id, status from {PAYMENTS} where amount between 0 and 1000",
    "joined": f"{KEY} select p.id, r.id as twin from {PAYMENTS} p left join raw.payments r on r.amount = p.amount",
    "grouped": f"{KEY} select min(id) as id, count(*) as n from {PAYMENTS} group by amount // 200",
    "keyless": f"select amount, status from {PAYMENTS}",
    "reads_keyless": f"{KEY} select status as id, max(amount) as most from {{{{ ref('keyless') }}}} group by 1",
    "int_doubled": f"{EPHEMERAL} select id, amount * 2 as doubled, status from {PAYMENTS}",
    "through_ephemeral": f"{KEY} select id, doubled, status from {{{{ ref('int_doubled') }}}}",
    "commented": f"{KEY} SELECT< |/* in cents */> id, amount <|, 1 as fresh> from {PAYMENTS}",
    "incremental": f"{{{{ config(materialized='incremental', unique_key='id') }}}} select id, amount from {PAYMENTS}\n"
    "{% if is_incremental() %} where id not in (select id from {{ this }}) {% endif %}",
    "other_columns": f"{KEY} select id, status from {PAYMENTS}",
    "own": f"{KEY} select id, <status|upper(status)> as status from {PAYMENTS}",
    "both": f"{KEY} select id, amount, <status|upper(status)> as status from {PAYMENTS}",
    "same_column": f"{KEY} with p as (select id, amount< |+ 1> as x from {PAYMENTS}) select id, x as amount from p",
    "own_filter": f"{KEY} select id, amount from {PAYMENTS} < |where id != 1>",
    "keyless_own": f"select amount, <status|upper(status)> as status from {PAYMENTS}",
    "reads_own": f"{KEY} select id, amount, status from {{{{ ref('both') }}}}",
    "random": f"{KEY} select id, amount, random() as luck from {PAYMENTS}",
    "keyless_random": f"select amount, random() as luck from {PAYMENTS}",
    "hooked": f"{{{{ config(post_hook='update {{{{ this }}}} set copy = amount') }}}} {KEY} "
    f"select id, amount, 0 as copy from {PAYMENTS}",
    "with_new_orders": f"{KEY} select id, amount, (select count(*) from raw.orders) as orders from {PAYMENTS}",
    "orders": f"{KEY} < |-- One row for each order.>\nselect * from raw.orders",
    "customers": f"{KEY} select customer as id, count(*) as orders from {{{{ ref('orders') }}}} group by 1",
    "ranked": f"{KEY} < |{{# The first page. #}}> select id, page from raw.visits "
    "qualify row_number() over (partition by id order by minute) = 1",
    "int_fees": f"{EPHEMERAL} select id, amount + <1|2> as fee, status from raw.payments",
    "fees": f"{KEY} with f as (select * from {{{{ ref('int_fees') }}}}) select id, fee as charged, status from f",
    "narrowed": f"{KEY} select id, amount <, status| > from raw.payments",
    "reads_narrowed": f"{KEY} select * from {{{{ ref('narrowed') }}}}",
    "declared": f"{KEY} select id, amount + <0|5> as amount, <1|2> as loaded, 'SECRET<|S>' as email from raw.payments",
    "reads_declared": f"{KEY} select id, amount from {{{{ ref('declared') }}}}",
    "switched_off": "select <1|2> as id",
    "int_steady": f"{EPHEMERAL} select {{{{ var('steady') }}}} as v",
    "steady_var": "-- Nothing changes.\nwith s as (select * from {{ ref('int_steady') }}) "
    "select v + {{ steady() }} as v from s",
    "moved_var": "select {{ var('moved') }} as v",
}
PROPERTIES = """
version: 2
models:
  - name: declared
    config: {meta: {audit: {compare: {exclude_columns: [loaded]}<|, expect: {columns: [amount, email]}>}}}
    columns: [{name: email, meta: {audit: {mask: <true|false>}}}]
  - {name: switched_off, config: {meta: {audit: {enabled: false}}}}
"""


def files(version):
    def chosen(text):
        parts = text.replace(">", "<").split("<")
        return "".join(part.split("|")[version] if at % 2 else part for at, part in enumerate(parts))

    written = {
        "dbt_project.yml": PROJECT_FILE + "vars: {steady: 1, moved: <1|2>}\nmodels: {+materialized: table}",
        "macros/steady.sql": "{% macro steady() %}{{ return(var('steady')) }}{% endmacro %}",
        "models/properties.yml": PROPERTIES,
        **{f"models/{name}.sql": sql for name, sql in MODELS.items()},
    }
    return {path: chosen(text) for path, text in written.items()}


def _build(folder):
    database = folder / "warehouse.duckdb"
    target = SimpleNamespace(name="duckdb", connection={"host": str(database)})
    with duckdb.connect(database) as connection:
        connection.execute(SETUP)
    project = write_project(folder, files(0))
    run_dbt(project, target, "run", "--target-path", "prod", schema="prod")
    # Production's incremental model has been added to since.
    run_dbt(project, target, "compile", "--target-path", "prod", schema="prod")
    with duckdb.connect(database) as connection:
        connection.execute(LATER)
    slim = ("--select", "state:modified+", "--defer", "--state", "prod", "--target", "test")
    run_dbt(write_project(folder, files(1)), target, "build", *slim, schema="ci")
    # The folder is moved, so its profile may not hold this path.
    profiles = folder / "profiles.yml"
    profiles.write_text(profiles.read_text().replace(str(database), database.name))


def build_pull_request(folder):
    """Leave the project, with production's artifacts in prod/, the change's in target/, and warehouse.duckdb."""
    return cached_folder(
        folder, [files(0), files(1), SETUP, LATER, inspect.getsource(_build), duckdb.__version__], _build
    )
