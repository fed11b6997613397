import asyncio

import pytest
import uvloop

from newsmill.errors import Unavailable
from newsmill.log.kafka import KafkaLog
from tests.kafka_support import own_settings


def test_a_connection_that_was_just_lost_is_an_outage_that_passes_under_uvloop(broker):
    async def ask_after_a_loss():
        log = KafkaLog(own_settings(broker))
        cluster, lost = log._cluster, asyncio.Event()
        try:
            await cluster.attempt(lambda: cluster.describe(()))
            (connection,) = cluster.connections._open.values()
            # Holds the moment at which the socket is closed and its reader has yet to notice.
            connection._reader.feed_eof = lost.set
            connection._writer.transport.abort()
            await lost.wait()
            with pytest.raises(Unavailable, match="closed"):
                await cluster.attempt(lambda: cluster.describe(()))
            return await cluster.attempt(lambda: cluster.describe(()))
        finally:
            await log.close()

    assert uvloop.run(ask_after_a_loss()) == {}
