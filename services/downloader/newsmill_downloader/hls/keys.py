"""AES-128, the encryption whose keys a playlist gives to everyone."""

import asyncio
import base64
from collections import defaultdict

from newsmill.errors import Permanent
from newsmill_downloader.body import Chunks, peek
from newsmill_downloader.hls.source import Source
from newsmill_downloader.sniff import mime_of

_KEY_BYTES = 16


class Keys:
    """Each key is requested once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._keys: dict[str, bytes] = {}
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def get(self, url: str) -> bytes:
        async with self._turns[url]:
            if url not in self._keys:
                key = _inline(url) if url.startswith("data:") else await self._fetch(url)
                if len(key) != _KEY_BYTES:
                    raise Permanent("bad_key", f"the key is {mime_of(key)}, not {_KEY_BYTES} bytes")
                self._keys[url] = key
            return self._keys[url]

    async def _fetch(self, url: str) -> bytes:
        async with self._source.get(url) as answer:
            head, _ = await peek(answer.body)
            return head


async def decrypt(body: Chunks, key: bytes, iv: bytes) -> Chunks:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.padding import PKCS7

    decryptor = Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor()
    unpadder = PKCS7(8 * _KEY_BYTES).unpadder()
    async for chunk in body:
        yield unpadder.update(decryptor.update(chunk))
    try:
        last = unpadder.update(decryptor.finalize()) + unpadder.finalize()
    except ValueError:
        raise wrong_key() from None
    yield last


def wrong_key() -> Permanent:
    return Permanent("bad_key", "the content does not decrypt with its key")


def _inline(url: str) -> bytes:
    try:
        return base64.b64decode(url.partition(";base64,")[2])
    except ValueError:
        raise Permanent("bad_key", "the key in the playlist is not valid base64") from None
