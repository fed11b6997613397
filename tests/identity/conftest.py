import pytest

from tests.identity.publisher import Site


@pytest.fixture
def site(paper):
    return Site(paper)
