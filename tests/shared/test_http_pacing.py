import asyncio
import itertools
import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsmill.http.pacing import Pacer
from tests.support import until


class Crowd:
    """Requests that keep their slots until they are told to finish."""

    def __init__(self, slots, rate=0):
        self.pacer = Pacer(slots, rate)
        self.tasks, self.started, self.holding = [], [], Counter()
        self.finish = asyncio.Event()

    async def add(self, host, count=1):
        self.tasks += [asyncio.create_task(self._request(host)) for _ in range(count)]
        await settle()

    async def _request(self, host):
        async with self.pacer.turn(host):
            self.started.append((host, time.monotonic()))
            self.holding[host] += 1
            try:
                await self.finish.wait()
            finally:
                self.holding[host] -= 1

    async def drain(self):
        self.finish.set()
        await asyncio.wait(self.tasks)


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def test_each_stalled_host_leaves_room_for_the_next():
    crowd = Crowd(slots=16)
    for host in "abcde":
        await crowd.add(host, 20)
    assert crowd.holding == {"a": 8, "b": 4, "c": 2, "d": 1, "e": 1}
    await crowd.drain()
    assert len(crowd.started) == 100


async def test_hosts_take_slots_in_rotation():
    crowd = Crowd(slots=1)
    await crowd.add("a", 10)
    await crowd.add("b", 2)
    await crowd.drain()
    assert "".join(host for host, _ in crowd.started).startswith("aabab")


async def test_waiting_for_a_turn_holds_no_slot():
    crowd = Crowd(slots=1, rate=0.001)
    crowd.finish.set()
    await crowd.add("paced", 5)
    await crowd.add("other")
    assert [host for host, _ in crowd.started] == ["paced", "other"]
    for task in crowd.tasks:
        task.cancel()


async def test_requests_held_up_by_full_slots_do_not_start_in_a_burst():
    crowd = Crowd(slots=1, rate=20)
    await crowd.add("stalled")
    await crowd.add("paced", 4)
    await asyncio.sleep(0.25)  # long enough for all four to be due
    await crowd.drain()
    starts = [moment for host, moment in crowd.started if host == "paced"]
    assert min(b - a for a, b in itertools.pairwise(starts)) > 0.04


async def test_an_idle_host_is_remembered_until_it_is_due_and_then_forgotten():
    crowd = Crowd(slots=4, rate=10)
    for _ in range(2):
        await crowd.add("a")
        await crowd.drain()
    (_, first), (_, second) = crowd.started
    assert second - first > 0.09
    await until(lambda: not crowd.pacer._hosts)


@pytest.mark.parametrize("slots", [1, 2, 4])
@given(steps=st.lists(st.sampled_from("abc") | st.lists(st.integers(0, 20), max_size=4)))
def test_cancelling_at_any_point_loses_no_slot(slots, steps):
    async def play():
        crowd = Crowd(slots)
        await crowd.add("a")
        for step in steps:
            if isinstance(step, str):
                await crowd.add(step, 2)
            else:
                for index in step:
                    crowd.tasks[index % len(crowd.tasks)].cancel()
            assert crowd.holding.total() <= slots
        await crowd.drain()
        assert all(task.cancelled() or not task.exception() for task in crowd.tasks)
        crowd.finish.clear()
        for host in "abcde":
            await crowd.add(host, slots)
        assert crowd.holding.total() == slots
        await crowd.drain()

    asyncio.run(asyncio.wait_for(play(), 30))
