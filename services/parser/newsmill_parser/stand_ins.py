"""Pages that are served in place of an article: consent walls, script shells and soft 404s."""

import re

from newsmill.articles import Extracted

_LONGEST_NOTICE = 1200  # characters
_LONGEST_WALL = 4000


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_MISSING = _any(
    r"\b(?:page|article|story|content|file)\b[^.]{0,50}?"
    r"(?:(?:not|n['’]t|cannot)(?: be)? found|(?:not|n['’]t) exist|no longer (?:available|exists))",
    r"(?:n['’]t|not|unable to) (?:seem to )?find (?:the|that|this) (?:page|article|story)",
    r"không tìm thấy (?:trang|bài viết|nội dung|đường dẫn)(?! [^\W\d]+ [^\W\d]+ [^\W\d]+ [^\W\d])",
    r"(?:trang|bài viết|nội dung|đường dẫn)[^.]{0,40} không (?:còn )?tồn tại",
    r"seite (?:wurde |konnte )?(?:leider )?nicht gefunden",
    r"page (?:est )?(?:introuvable|non trouvée)|page[^.]{0,40} n['’]existe (?:pas|plus)",
    r"p[aá]gina (?:no encontrada|não encontrada|non trovata|niet gevonden)",
    r"страница не найдена|ページが見つかりません|页面不存在|找不到页面",
)
_ERROR_TITLE = re.compile(
    r"\W*(?:(?:oops|sorry|http|error|erreur|errore?|fehler|lỗi|40[34]|410|not found|gone)\W*)+",
    re.IGNORECASE,
)
_NEEDS_SCRIPTS = _any(
    r"(?:enable|turn on|activate|requires?|bật|activer|habilit\w+) (?:js|javascript)\b",
    r"javascript (?:is )?(?:required|disabled|not enabled|must be enabled|aktivieren)",
    r"checking your browser|verify(?:ing)? (?:that )?you(?: are|['’]re) (?:a )?human",
    r"^just a moment\W*$|are you a robot",
)
# The site speaks of its own cookies. A story about cookies speaks of someone else's.
_OUR_COOKIES = _any(
    r"\b(?:we|our|this (?:web)?site|chúng tôi|wir|unsere\w*|nous|nos|nosotros|nuestr[oa]s"
    r"|(?:utiliz+|us)[ai]+mos?|wij)\b[^.!?]{0,120}\bcookie"
)
_CHOICE = _any(
    r"accept|agree|consent|reject|your (?:privacy )?(?:choices|settings)|preferences|partners",
    r"đồng ý|chấp nhận|zustimm|einwillig|akzeptier|consentement|acept|accett|aceit|akkoord",
)


def stand_in(article: Extracted) -> str | None:
    """What the page is instead of an article, if it can be told."""
    title, text = article.title, article.content
    if _ERROR_TITLE.fullmatch(title[:100]):
        return "a page that says it was not found"
    # A story on any of these subjects has a date or a by-line.
    if article.publish_date or article.authors:
        return None
    notice = f"{title}.\n{text}" if len(text) <= _LONGEST_NOTICE else title
    if _MISSING.search(notice[: _LONGEST_NOTICE // 3]):
        return "a page that says it was not found"
    if _NEEDS_SCRIPTS.search(title) or _NEEDS_SCRIPTS.search(notice[: _LONGEST_NOTICE // 3]):
        return "a shell that needs a browser"
    if len(text) <= _LONGEST_WALL and _OUR_COOKIES.search(text[:600]) and _CHOICE.search(text):
        return "a consent wall"
    return None
