"""A language model on loopback that counts its calls."""

import asyncio
import hashlib
import json
from collections import Counter

from aiohttp import web

from newsmill_demo import Newspaper

CONCURRENCY = 16  # calls that one enricher has under way
_THINKING = 0.1  # seconds, so that a fault meets calls in flight


def summary_of(text: str) -> str:
    """No other text has it, so a stale or misplaced summary shows."""
    return f"About {hashlib.sha256(text.encode()).hexdigest()[:16]}."


class Model:
    """It speaks chat completions. A call is paid for once it arrives, whoever hangs up."""

    def __init__(self, paper: Newspaper) -> None:
        self.calls = Counter[str]()  # by the summary asked for
        paper.route("/v1/chat/completions", self._answer)
        self.settings = {
            "llm_model": "counter",
            "llm_base_url": f"{paper.origins[0]}/v1",
            "llm_api_key": "unused",  # or the enricher would send one from the environment
            "llm_rate": 0,
            "llm_concurrency": CONCURRENCY,
        }

    async def _answer(self, request: web.Request) -> web.Response:
        fenced = (await request.json())["messages"][-1]["content"]
        summary = summary_of("\n".join(fenced.split("\n")[1:-1]))
        self.calls[summary] += 1
        await asyncio.sleep(_THINKING)
        message = {"content": json.dumps({"summary": summary, "tags": []})}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
