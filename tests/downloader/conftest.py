from contextlib import AsyncExitStack

import pytest

from newsmill_downloader.stage import Downloader


@pytest.fixture
async def start():
    """`await start(mill)` gives a downloader that is ready for events."""
    async with AsyncExitStack() as stages:

        async def start(mill):
            stage = Downloader(mill)
            stages.push_async_callback(stage.close)
            await stage.start()
            return stage

        yield start


@pytest.fixture
async def downloader(start, mill):
    return await start(mill)
