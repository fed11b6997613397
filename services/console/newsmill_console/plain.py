"""Answers that need nothing to be up: refusals and the login form."""

from html import escape

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · newsmill</title>
<link rel="stylesheet" href="/static/console.css">
<link rel="icon" href="/static/icon.svg">
<body class="plain"><main class="{kind}"><h1>{title}</h1>{body}</main></body>
</html>
"""
_LOGIN = """<form method="post" action="/login">
<label for="token">Token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<input name="next" type="hidden" value="{next}">
<button>Log in</button>
</form>"""


def wants_page(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    return "text/html" in accepted and not request.url.path.startswith("/api/")


def refusal(request: Request, status: int, reason: str) -> Response:
    reason = reason.encode(errors="replace").decode()  # it may quote the request
    if not wants_page(request):
        return JSONResponse({"detail": reason}, status)
    title = {404: "Not found", 503: "A part of newsmill is down"}.get(status, "Refused")
    body = f'<p role="alert">{escape(reason)}</p><p><a href="/">Back to the overview</a></p>'
    return HTMLResponse(_PAGE.format(title=title, kind="refusal", body=body), status)


def login_form(next: str, *, failed: bool = False) -> Response:
    body = '<p role="alert">That is not the token.</p>' * failed + _LOGIN.format(next=escape(next))
    return HTMLResponse(
        _PAGE.format(title="Log in", kind="login", body=body), 401 if failed else 200
    )
