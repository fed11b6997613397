"""The two ways in which the paper hides its HLS stream: behind a manifest, and behind a player."""

from importlib.resources import files
from pathlib import Path

from aiohttp import web

from newsmill_demo import hls
from newsmill_demo.stories import ORIGINAL_STORIES, story_behind

# A folder with the paper's site profile, which knows of the manifests.
SITES = Path(str(files(__package__) / "sites"))

PAGE = "/video/sunrise-from-the-footbridge.html"
ADVERT = "/partners/noodles/spot.m3u8"

_STREAMED = 3  # the story whose clip, in each edition, is also a stream

_VAST = """<VAST version="4.0"><Ad><InLine><Creatives><Creative><Linear><MediaFiles>
<MediaFile type="application/x-mpegURL"><![CDATA[{}]]></MediaFile>
</MediaFiles></Linear></Creative></Creatives></InLine></Ad></VAST>"""

# It plays nothing, but asks for what a real player would, in the same order.
_PLAYER = """
const text = (address) => fetch(address).then((answer) => answer.text());
for (const video of document.querySelectorAll("video[data-src]")) {
  video.addEventListener("click", async () => {
    const offer = new DOMParser().parseFromString(await text("/partners/offer.xml"), "text/xml");
    await text(offer.querySelector("MediaFile").textContent).catch(() => {});
    const { path } = JSON.parse(await text("/player/ticket"));
    const master = new URL(path, location);
    const variant = (await text(master)).split("\\n").find((line) => line.endsWith(".m3u8"));
    await text(new URL(variant, master));
  });
}
"""


def answer(path: str, origin: str) -> web.Response | None:
    if path.endswith(".mp4.json") and (story := story_behind(path.removesuffix(".json"))):
        if story.number % ORIGINAL_STORIES == _STREAMED:
            return web.json_response({"hls": f"{origin}{hls.MASTER}?v={story.number}", "mhls": ""})
    elif path == "/player/player.js":
        return web.Response(text=_PLAYER, content_type="text/javascript")
    elif path == "/player/ticket":
        return web.json_response({"path": f"{hls.MASTER}?ticket=footbridge"})
    elif path == "/partners/offer.xml":
        return web.Response(text=_VAST.format(origin + ADVERT), content_type="text/xml")
    elif path == ADVERT:
        return hls.answer(f"{hls.FOLDER}low.m3u8")
    return None
