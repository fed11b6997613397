"""The name of a source that was given none."""

import hashlib
import re
from functools import lru_cache

from newsmill.masking import mask

_LONGEST = 100


@lru_cache(maxsize=4096)
def name_for_url(url: str) -> str:
    """Where a part of the URL is hidden, a checksum tells it from another that looks the same."""
    if (shown := mask(url)) == url:
        return name_for(url)
    # Slow to compute and short, so that it is a poor way to guess a key.
    checksum = hashlib.scrypt(url.encode(), salt=b"newsmill", n=1024, r=8, p=1, dklen=4).hex()
    return f"{name_for(shown)[: _LONGEST - len(checksum) - 1]}-{checksum}"


def name_for(text: str) -> str:
    words = re.sub(r"[^\w.]+", "-", re.sub(r"^https?://(www\.)?", "", text))
    return words.strip("-.")[:_LONGEST] or "source"
