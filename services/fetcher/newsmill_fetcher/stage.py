"""The fetcher: a job in, the page as it was served out."""

from collections.abc import Sequence

from newsmill.clock import now
from newsmill.errors import Permanent, Transient
from newsmill.events import Event, Fetched, Job, Version
from newsmill.http import Client
from newsmill.mill import Mill
from newsmill.packing import PLAIN, pack
from newsmill.runtime.stage import Stage
from newsmill_fetcher.html_only import check_content, check_label
from newsmill_fetcher.soft_404 import sent_home

_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
_NOT_KEPT = ("set-cookie", "set-cookie2")  # a session is a secret, and the log is for ever


class Fetcher(Stage[Job]):
    name = "fetcher"

    def __init__(self, mill: Mill) -> None:
        self._settings = settings = mill.settings
        self._client = Client(settings, rate=settings.host_rate, silence=settings.request_timeout)
        # All that the jobloader may release, so that jobs which wait for their host's turn keep
        # no others out. The client bounds the requests.
        self.concurrency = max(4 * settings.release_window, 2 * settings.max_workers)

    async def close(self) -> None:
        await self._client.close()

    async def handle(self, job: Job) -> Sequence[Event]:
        async with self._client.get(job.url, _HEADERS, self._settings.page_deadline) as reply:
            if sent_home(job.url, reply.url):
                raise Permanent("gone", f"the page redirects to the home page, {reply.url}")
            label = reply.headers.get("content-type", "")
            check_label(label)
            body, opening = await reply.as_served(self._settings.max_page_bytes)
        if not opening:
            raise Transient("empty", f"{reply.url} answered {reply.status} with an empty body")
        check_content(label, opening)
        plain = reply.packing == PLAIN
        fetched = Fetched(
            job=job,
            version=Version(fetched_at=now()),
            final_url=reply.url,
            status_code=reply.status,
            headers={name: value for name, value in reply.headers.items() if name not in _NOT_KEPT},
            body=pack(body) if plain else body,
            packing="gzip" if plain else reply.packing,
        )
        # The state tells the jobloader that this host has room for another job.
        return [job.state("queued", self.name), fetched]
