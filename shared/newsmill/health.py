"""The `site.health` topic: how each site has done lately, as the monitor sees it."""

from typing import Literal

from pydantic import AwareDatetime, Field

from newsmill import topics
from newsmill.articles import Model
from newsmill.clock import now
from newsmill.facts import Fact


class Alert(Model):
    cause: Literal["redesign", "blocking", "gone quiet"]
    message: str = Field(description="What was seen, against what is usual.")
    since: AwareDatetime


class SiteHealth(Fact):
    """A site's figures over the last window."""

    TOPIC = topics.SITE_HEALTH

    site: str
    window_seconds: float
    pages: int = Field(description="URLs that reached an end.")
    articles_per_minute: float
    failures: int
    blocks: int
    thin: int
    misses: int
    mean_text_chars: float | None
    last_article_at: AwareDatetime | None
    alert: Alert | None = None
    at: AwareDatetime = Field(default_factory=now)

    @property
    def key(self) -> str:
        return f"site/{self.site}"


HEALTH_FACTS: dict[str, type[Fact]] = {"site": SiteHealth}
