"""What runs beside the core stages in a full campaign, and the evidence of it."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tools.chaos import consoles
from tools.chaos.evidence import Row, read_topic
from tools.chaos.extra_checks import WINDOW, Extras, followed, site_counts
from tools.chaos.faults import Fault
from tools.chaos.model import CONCURRENCY, Model
from tools.chaos.workload import Workload
from tools.fleet import Fleet

logger = logging.getLogger(__name__)

_PATIENCE = 150  # seconds: the monitor's watchdog, its new start, and a report


def prepare(folder: Path, work: Workload, model: Model) -> dict[str, object]:
    """Write a profile without rules for each site, and give the settings of a full campaign."""
    (sites := folder / "sites").mkdir()
    for site in set(work.sites.values()):
        (sites / f"{site}.toml").write_text(f'version = 1\nhosts = ["{site}.invalid"]\n')
    return {**model.settings, "sites_dir": sites, "raw_html_cache": True, "monitor_window": WINDOW}


def calls_cut_off(plan: Sequence[Sequence[Fault]]) -> int:
    """An enricher that leaves or joins in order must finish its calls, so it explains none."""
    blows = [fault[:2] for faults in plan for fault in faults]
    return CONCURRENCY * (blows.count(("enricher", "kill")) + blows.count(("enricher", "freeze")))


async def gather_extras(
    fleet: Fleet, cluster: Mapping[str, Any], work: Workload, calls: Counter[str], cut_off: int
) -> Extras:
    """From a fleet that still runs. The monitor and the follower get time to catch up."""
    began, plain = time.monotonic(), fleet.folder / "exported.jsonl"
    await fleet.command("export", "--output", str(plain))
    found = Extras(calls, cut_off, [], {}, [], _lines(plain))
    read = partial(read_topic, cluster["broker"], cluster["topic_prefix"])
    states = await read("url.state")
    while True:
        found.health = await read("site.health")
        found.followed = _lines(fleet.followed)
        behind = any(site_counts(work, states, found)) or any(followed(found))
        if not behind or time.monotonic() > began + _PATIENCE:
            break
        await asyncio.sleep(2)
    logger.info("waited %.0f s for the monitor and the follower", time.monotonic() - began)
    found.consoles = {each.name: await consoles.view(each) for each in fleet.of("console")}
    return found


def _lines(path: Path) -> list[Row]:
    """Without a last line that is still being written."""
    return [_parsed(line) for line in path.read_bytes().split(b"\n")[:-1]]


def _parsed(line: bytes) -> Row:
    try:
        return json.loads(line)
    except ValueError:
        return {"torn": line.decode(errors="replace")}
