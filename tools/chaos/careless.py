"""The command with its commit order broken on purpose, to show that the checker notices."""

import asyncio
from collections.abc import Sequence
from functools import partial

from newsmill.runtime.runner import Runner
from newsmill.runtime.triage import Outcome
from newsmill_cli.main import main

_GAP = 0.5  # seconds; so wide that a busy stage is nearly always in it


async def commit_first(self: Runner, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        self._offsets.finish(outcome.record)
    self._room.set()
    if offsets := self._offsets.committable():
        await self._vitals.patiently(partial(self._claim.commit, offsets))
        self._offsets.committed(offsets)
    await asyncio.sleep(_GAP)
    messages = [message for outcome in outcomes for message in outcome.messages]
    await self._vitals.patiently(partial(self._mill.log.append, messages))
    self._vitals.outcomes.update(outcome.kind for outcome in outcomes)


if __name__ == "__main__":
    Runner._checkpoint = commit_first
    main()
