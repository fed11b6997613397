"""The topics, and which stage reads which."""

from typing import NamedTuple

JOBS = "jobs"
FETCHED = "fetched"
PARSED = "parsed"
RESOLVED = "resolved"
CHECKED = "checked"
PERSISTED = "persisted"
ASSETS_DONE = "assets.done"
ENRICHED = "enriched"
CALLS = "enricher.calls"
ARTICLES = "articles"
URL_STATE = "url.state"
SOURCES = "sources"
SITE_HEALTH = "site.health"
CONTROL = "control"

JOBLOADER = "jobloader"
ENRICHER = "enricher"
IMPORT = "import"  # who reports an outcome that another system reached
ERASE = "erase"

# The stages that run on the runtime, in the order of the flow. The jobloader feeds them.
INPUTS = {
    "fetcher": (JOBS,),
    "parser": (FETCHED,),
    "resolver": (PARSED,),
    "persister": (RESOLVED, ASSETS_DONE, ENRICHED, CHECKED),
    "downloader": (PERSISTED,),
    ENRICHER: (PERSISTED,),
}
STAGES = (JOBLOADER, *INPUTS)
SERVICES = (*STAGES, "monitor", "console")  # the last two only watch
CORE = tuple(stage for stage in STAGES if stage != ENRICHER)  # which every URL passes

# The longest wait that each retry topic holds. The names are fixed, so that a change of
# `retry_backoff` strands no record.
_RETRY_TIERS = {"2s": 2, "30s": 30, "10m": 600}
MAX_RETRY_DELAY = max(_RETRY_TIERS.values())
_URGENT_DELAY = 10  # seconds


class Topic(NamedTuple):
    name: str
    compacted: bool = False
    single_partition: bool = False


def retry_topics(stage: str) -> list[str]:
    return [f"{stage}.retry.{tier}" for tier in _RETRY_TIERS]


def read_by(stage: str) -> list[str]:
    return [*INPUTS[stage], *retry_topics(stage)]


def retry_topic(stage: str, delay: float, *, urgent: bool = False) -> str:
    """An `urgent` retry that is due soon goes with the quickest, so no backlog stands before it."""
    if urgent and delay <= _URGENT_DELAY:
        delay = 0
    tier = next(tier for tier, longest in _RETRY_TIERS.items() if delay <= longest)
    return f"{stage}.retry.{tier}"


def dlq_topic(stage: str) -> str:
    return f"{stage}.dlq"


def all_topics() -> list[Topic]:
    return [
        Topic(CONTROL, compacted=True, single_partition=True),
        Topic(SOURCES, compacted=True, single_partition=True),
        Topic(SITE_HEALTH, compacted=True, single_partition=True),
        Topic(URL_STATE, compacted=True),
        Topic(ARTICLES, compacted=True),
        Topic(CALLS),
        *map(Topic, dict.fromkeys(name for inputs in INPUTS.values() for name in inputs)),
        *(Topic(name) for stage in INPUTS for name in retry_topics(stage)),
        *(Topic(dlq_topic(stage), compacted=True) for stage in STAGES),
    ]
