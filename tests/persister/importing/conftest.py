import pytest


@pytest.fixture
def database():
    """Once is enough: the move to a cluster covers the other database."""
    return "sqlite"
