"""The token: sent as a Bearer header, or traded for a cookie."""

import hmac
import re
import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import SecretStr

from newsmill_console.plain import login_form

COOKIE = "newsmill_console"
COOKIE_SECONDS = 14 * 86_400

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Lock:
    def __init__(self, token: SecretStr) -> None:
        self._token = token.get_secret_value().encode()

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(given.encode("latin-1"), self._token)
        cookie = request.cookies.get(COOKIE, "")
        expiry = cookie.partition(".")[0]
        genuine = hmac.compare_digest(cookie.encode(), self._cookie(expiry).encode())
        return genuine and int(expiry) > time.time()

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)

        @router.get("/login")
        async def form(next: str = "/") -> Response:
            return login_form(next)

        @router.post("/login")
        async def log_in(
            request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
        ) -> Response:
            if not hmac.compare_digest(token.encode(errors="replace"), self._token):
                return login_form(next, failed=True)
            response = RedirectResponse(next if _OWN_PATH.fullmatch(next) else "/", 303)
            response.set_cookie(
                COOKIE,
                self._cookie(str(int(time.time()) + COOKIE_SECONDS)),
                max_age=COOKIE_SECONDS,
                httponly=True,
                samesite="lax",
                secure=request.headers.get("origin", "").startswith("https:"),
            )
            return response

        return router

    def _cookie(self, expiry: str) -> str:
        """It does not hold the token, and a new token ends it."""
        return f"{expiry}.{hmac.new(self._token, expiry.encode(), 'sha256').hexdigest()}"
