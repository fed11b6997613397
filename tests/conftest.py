import os
from contextlib import AsyncExitStack

import hypothesis
import pytest

from newsmill.mill import open_mill
from newsmill.settings import Settings
from newsmill_demo import Newspaper

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith("NEWSMILL_") or name == "DATABASE_URL":
            monkeypatch.delenv(name)


@pytest.fixture
async def make_mill(tmp_path):
    """`await make_mill(**settings)`. The mills of one test share a data folder, like processes."""
    defaults = {
        "data_dir": tmp_path / "data",
        "allow_private": True,
        "host_rate": 0,
        "media_rate": 0,
        "retry_backoff": 0.05,
    }
    async with AsyncExitStack() as mills:

        async def make(**settings):
            return await mills.enter_async_context(open_mill(Settings(**defaults | settings)))

        yield make


@pytest.fixture
async def mill(make_mill):
    return await make_mill()


@pytest.fixture
def paper():
    with Newspaper() as paper:
        yield paper
