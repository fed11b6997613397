"""Saying no: as a page to a browser, and as JSON to a program."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from newsmill_console.pages import problem


def wants_page(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    return "text/html" in accepted and not request.url.path.startswith("/api/")


def refusal(request: Request, status: int, reason: str) -> Response:
    if wants_page(request):
        return problem(request, status, reason)
    return JSONResponse({"detail": reason.encode(errors="replace").decode()}, status)
