import pytest


@pytest.fixture
def postgres(postgres_warehouse):
    return postgres_warehouse
