import pytest

from tests.support.sandboxes import sandbox_class


@pytest.fixture(scope="module")
def warehouse(request, server_of):
    """One sandbox for a whole module, since its tests only read what is slow to set up."""
    sandbox = sandbox_class(request.param)(server_of(request.param))
    with sandbox.cleanup:
        sandbox.open()
        yield sandbox
