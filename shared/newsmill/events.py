"""The events on each topic. They change only by addition, so that old ones always read."""

from abc import abstractmethod
from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, AwareDatetime, Field, JsonValue

from newsmill import topics
from newsmill.articles import Article, Extracted, Model
from newsmill.clock import assume_utc, micros, now
from newsmill.urls import normalise_url

Status = Literal["pending", "queued", "persisted", "done", "normalized", "skipped", "failed"]
Priority = Literal["live", "bulk"]
Ending = Literal["complete", "cut", "refused"]
Tokens = Annotated[int, Field(ge=0, lt=2**31)]


class Event(Model):
    TOPIC: ClassVar[str]

    schema_version: int = 1

    @property
    def topic(self) -> str:
        return self.TOPIC

    @property
    @abstractmethod
    def key(self) -> str: ...


class Version(Model):
    """Which of two results for an article is newer. Retries leave it alone."""

    fetched_at: AwareDatetime
    replay: int = Field(default=0, description="Stamp of the replay that parsed the page, or 0.")
    # Not part of the order: such a replay also reads older parses, which must stay older.
    rerun: int = Field(default=0, description="Stamp of the replay of a later stage, or 0.")

    @property
    def order(self) -> tuple[int, int]:
        return micros(self.fetched_at), self.replay


class UrlEvent(Event):
    """One URL on its way through the stages."""

    def received(self, written_at: datetime, replay: int) -> Self:
        """This event as its stage should see it, given how its record arrived."""
        return self

    @abstractmethod
    def state(self, status: Status, stage: str, **details: object) -> "UrlState":
        """The URL's new status, as `stage` reports it on handling this event."""


class Teaser(Model):
    """What a feed or a sitemap says of an article. It fills what the page itself lacks."""

    title: str | None = None
    publish_date: AwareDatetime | None = None
    thumbnail: str | None = None


class Payload(Model):
    """How much the parser found in a page."""

    status: Literal["ok", "weak", "too_thin"]
    text_chars: int
    links: int = Field(description="On the whole page.")
    images: int
    videos: int
    misses: list[str] = Field(default=[], description="Fields that the profile did not find.")


class Capture(Model):
    """What tells whether a page has changed since it was fetched."""

    # Copied from the URL's last state, and back into the next if the page is unchanged.
    OUTCOME: ClassVar = ("article_id", "without_media", "payload")

    url: str = Field(description="The address reached after redirects.")
    fingerprint: str = Field(description="Of the unpacked body.")
    etag: str | None = None
    last_modified: str | None = None
    article_id: UUID | None = Field(default=None, description="Set once the page is stored.")
    without_media: bool = Field(default=False, description="It was stored with media off.")
    payload: Payload | None = None


class Job(UrlEvent):
    """A page to fetch. `url` alone is enough."""

    TOPIC = topics.JOBS

    url: str
    sitemap_url: str | None = None
    lastmod: Annotated[datetime, AfterValidator(assume_utc)] | None = None
    priority: Priority = "live"
    source: str | None = None
    site: str | None = Field(default=None, description="A profile to use whatever the host.")
    requested_at: AwareDatetime | None = Field(
        default=None, description="Tells this request for the URL from earlier ones."
    )
    teaser: Teaser | None = None
    notes: str | None = Field(default=None, description="From its row in a list.")
    media: bool = Field(default=True, description="False if its source wants no files.")
    dry_run: bool = Field(default=False, description="It passes the stages, and is not stored.")
    capture: Capture | None = Field(
        default=None, description="On `jobs`, of the stored page; later, of the fetched one."
    )

    @property
    def key(self) -> str:
        return self.url

    @property
    def wants_files(self) -> bool:
        return self.media and not self.dry_run

    def received(self, written_at: datetime, replay: int) -> Self:
        # Any client may write a job, so its URL may not be normalised yet.
        url, requested_at = normalise_url(self.url), self.requested_at or written_at
        return self.model_copy(update={"url": url, "requested_at": requested_at})

    def state(self, status: Status, stage: str, **details: object) -> "UrlState":
        return UrlState.model_validate({"job": self, "status": status, "stage": stage, **details})


class PageEvent(UrlEvent):
    """What became of one fetch of a page. Its key stays the URL that was requested."""

    job: Job
    version: Version
    payload: Payload | None = Field(default=None, description="From the parser on.")

    @property
    def key(self) -> str:
        return self.job.url

    def received(self, written_at: datetime, replay: int) -> Self:
        if not replay:
            return self
        version = self.version.model_copy(update={"rerun": replay})
        return self.model_copy(update={"version": version})

    def state(self, status: Status, stage: str, **details: object) -> "UrlState":
        details = {"version": self.version, "payload": self.payload} | details
        return self.job.state(status, stage, **details)


class Fetched(PageEvent):
    """A page as it was served."""

    TOPIC = topics.FETCHED

    final_url: str = Field(description="The address reached after redirects.")
    status_code: int
    headers: dict[str, str]
    body: bytes = Field(repr=False)
    packing: str = Field(
        description="How `body` is compressed: as served, or gzip if it was served plain."
    )

    def received(self, written_at: datetime, replay: int) -> Self:
        if not replay:
            return self
        version = Version(fetched_at=self.version.fetched_at, replay=replay)
        return self.model_copy(update={"version": version})


class Parsed(PageEvent):
    """The article found in a page."""

    TOPIC = topics.PARSED

    final_url: str
    status_code: int
    article: Extracted


class Resolved(Parsed):
    """An article that is ready to be stored."""

    TOPIC = topics.RESOLVED


class Persisted(PageEvent):
    """The article as the database holds it, which may be newer than `version`."""

    TOPIC = topics.PERSISTED

    article: Article


class StoredFile(Model):
    source_url: str
    path: str
    sha256: str
    bytes: int


class AssetsDone(PageEvent):
    """All the files that an article has in storage."""

    TOPIC = topics.ASSETS_DONE

    article_id: UUID
    files: list[StoredFile] | None = Field(default=None, description="Null if none was looked for.")
    files_stamp: int = Field(default=0, description="Rises with each change to these files.")


class Enriched(PageEvent):
    """What a language model made of an article."""

    TOPIC = topics.ENRICHED

    article_id: UUID
    model: str
    text_hash: str = Field(description="Of the text that the model was given.")
    stamp: int = Field(description="Of two results for one text, the greater holds.")
    summary: str
    tags: list[str]
    record: dict[str, JsonValue] | None = Field(default=None, description="By the source's schema.")


class Call(Event):
    """One answer of a language model, as it was given and paid for."""

    TOPIC = topics.CALLS

    url: str
    task: str
    model: str
    prompt_hash: str = Field(description="Of the instructions and the schema.")
    fingerprint: str = Field(description="Of those, the model and the text.")
    input_tokens: Tokens
    output_tokens: Tokens
    answer: str
    ending: Ending
    at: AwareDatetime = Field(default_factory=now)

    @property
    def key(self) -> str:
        return self.url


class ArticleChanged(Article, Event):
    """The whole article after a change."""

    TOPIC = topics.ARTICLES

    @property
    def key(self) -> str:
        return str(self.id)


class Tombstone(Event):
    """An id that no longer names an article. Its record has no value."""

    TOPIC = topics.ARTICLES

    id: UUID

    @property
    def key(self) -> str:
        return str(self.id)


class UrlState(Event):
    """Where a URL stands."""

    TOPIC = topics.URL_STATE

    job: Job
    status: Status
    stage: str = Field(description="Who reports it.")
    version: Version | None = None
    article_id: UUID | None = None
    without_media: bool = Field(default=False, description="It was done with media off.")
    payload: Payload | None = None
    error_type: str | None = None
    reason: str | None = Field(default=None, description="Why it was skipped, or failed.")
    at: AwareDatetime = Field(default_factory=now)

    @property
    def key(self) -> str:
        return self.job.url

    @property
    def order(self) -> tuple[int, int, int, int]:
        """Of two states of a URL the greater holds, whichever was written last."""
        fetched, replay = self.version.order if self.version else (0, 0)
        return micros(self.job.requested_at), fetched, replay, _PROGRESS.get(self.status, 2)


_PROGRESS = {"pending": 0, "queued": 1, "done": 3}


class Origin(Model):
    """The record that failed, and where it was read."""

    topic: str = Field(description="The stage's input topic, also if it was read from a retry.")
    read_from: str = Field(description="`<topic>:<partition>:<offset>`.")
    key: bytes | None = None
    value: bytes | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={})


class DeadLetter(Event):
    """A record that a stage gave up on. A tombstone under the same key closes it."""

    url: str | None = Field(description="Null if the record could not be read.")
    stage: str
    error_type: str
    message: str
    attempts: int
    timestamp: AwareDatetime = Field(default_factory=now)
    site: str | None = Field(default=None, description="The profile that the job asked for.")
    sitemap_url: str | None = None
    requested_at: AwareDatetime | None = Field(default=None, description="Of the job.")
    origin: Origin

    @property
    def topic(self) -> str:
        return topics.dlq_topic(self.stage)

    @property
    def key(self) -> str:
        return self.url or self.origin.read_from


def job_of(event: UrlEvent) -> Job:
    if isinstance(event, PageEvent):
        return event.job
    assert isinstance(event, Job)
    return event


STAGE_EVENTS: dict[str, type[UrlEvent]] = {
    kind.TOPIC: kind for kind in (Job, Fetched, Parsed, Resolved, Persisted, AssetsDone, Enriched)
}
