"""Many sites answer for a deleted article with a redirect to their home page."""

import re
from urllib.parse import parse_qsl, urlsplit

from newsmill.errors import Permanent

_HOME = re.compile(
    r"(?P<edition>/[a-z]{2}(?:-[a-z]{2})?)?/(?:(?:index|default|home|trang-chu)(?:\.\w{3,5}|/)?)?",
    re.IGNORECASE,
)
# These say how a reader came to the home page. Any other may name an article, as `/?p=77` does.
_REMARK = re.compile(
    r"ref|referr?er|from|source|src|lang|redirect\w*|err(?:or)?|404|not_?found|aspxerrorpath",
    re.IGNORECASE,
)


def check_redirect(requested: str, final: str) -> None:
    if sent_home(requested, final):
        raise Permanent("gone", f"the page redirects to the home page, {final}")


def sent_home(requested: str, final: str) -> bool:
    """Whether a link to something deeper ended at a home page."""
    return final != requested and _is_home(final, requested) and not _is_home(requested, requested)


def _is_home(url: str, requested: str) -> bool:
    parts = urlsplit(url)
    home = _HOME.fullmatch(parts.path)
    if not home:
        return False
    # Two letters are an edition, as in /en/, only if the link that we asked for lies under them.
    if home["edition"] and not urlsplit(requested).path.startswith(home["edition"] + "/"):
        return False
    names = (name for name, _ in parse_qsl(parts.query, keep_blank_values=True))
    return all(_REMARK.fullmatch(name) for name in names)
