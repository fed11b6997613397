import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.identity.publisher import Site


@pytest.fixture
def site(paper):
    return Site(paper)
