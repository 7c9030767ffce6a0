"""The fixtures that every area shares; CONTRIBUTING.md describes them."""

import gc
from contextlib import ExitStack

import pytest

from tests.support.account import Account
from tests.support.environment import isolate
from tests.support.sandboxes import WAREHOUSES, sandbox_class

isolate()
# With Airflow and every client imported, each pass of the collector walks over a million objects.
gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption("--warehouses", default=",".join(WAREHOUSES), help="leave out tests that need any other one")
    parser.addoption("--account", metavar="CONN_ID", help="run the shared behaviour suite on this real connection")


@pytest.hookimpl(tryfirst=True)  # Before pytest-socket reads its option.
def pytest_configure(config):
    config.account = None
    if conn_id := config.getoption("account"):
        config.account = Account(conn_id)
        config.option.warehouses = config.account.warehouse
        config.option.allow_hosts = None


def pytest_generate_tests(metafunc):
    if "warehouse" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("warehouses")
        metafunc.parametrize("warehouse", marker.args if marker else WAREHOUSES, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"run_dag", "dbt"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def is_wanted(item):
    """Whether the test fits --warehouses and --account."""
    needed = {name for name in WAREHOUSES if f"{name}_warehouse" in item.fixturenames}
    if item.config.account and (needed or not is_shared_behaviour(item)):
        return False
    if "warehouse" in item.fixturenames:
        needed.add(item.callspec.params["warehouse"])
    return needed <= set(item.config.getoption("warehouses").split(","))


def is_shared_behaviour(item):
    """A test for one warehouse may rely on its emulator, or change more than its own schemas."""
    special = item.get_closest_marker("warehouses") or item.get_closest_marker("slow")
    return "warehouse" in item.fixturenames and not special


@pytest.fixture(scope="session")
def server_of(pytestconfig):
    """Starts a warehouse's emulator when it is first asked for."""
    account = pytestconfig.account
    running = {account.warehouse: account} if account else {}

    def server(name):
        if name not in running:
            running[name] = stack.enter_context(sandbox_class(name).serve())
        return running[name]

    with ExitStack() as stack:
        yield server


@pytest.fixture
def open_sandbox(server_of):
    """Opens a sandbox in the named warehouse, and removes it after the test."""

    def open_one(name):
        sandbox = sandbox_class(name)(server_of(name))
        stack.push(sandbox.cleanup)
        sandbox.open()
        sandbox.record_statements()
        return sandbox

    with ExitStack() as stack:
        yield open_one


@pytest.fixture
def warehouse(request, open_sandbox):
    """A sandbox in each warehouse in turn."""
    return open_sandbox(request.param)


@pytest.fixture
def duckdb_warehouse(open_sandbox):
    return open_sandbox("duckdb")


@pytest.fixture
def postgres_warehouse(open_sandbox):
    return open_sandbox("postgres")


@pytest.fixture
def snowflake_warehouse(open_sandbox):
    return open_sandbox("snowflake")


@pytest.fixture
def bigquery_warehouse(open_sandbox):
    return open_sandbox("bigquery")


@pytest.fixture(scope="session")
def run_dag():
    """`run_dag(dag)` runs a DAG under real Airflow, and gives a `Run`."""
    from tests.support import airflow_runs

    airflow_runs.install_database()
    return airflow_runs.run_dag


@pytest.fixture(scope="session")
def dbt():
    """`dbt(project, sandbox, "build")` runs real dbt."""
    from tests.support.dbt_runs import run_dbt

    return run_dbt
