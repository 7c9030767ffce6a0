import pytest

from tests.drift.nights import Nights


@pytest.fixture
def nights(warehouse):
    return Nights(warehouse)
