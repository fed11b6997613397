import pytest

from newsmill.log.embedded import EmbeddedLog
from tests.shared.log.model import ModelLog


@pytest.fixture(params=["embedded", "model"])
async def log(request, tmp_path):
    """An empty log of each kind. One on a shared broker gives each test a prefix of its own."""
    log = EmbeddedLog(tmp_path / "log.db") if request.param == "embedded" else ModelLog()
    yield log
    await log.close()
