"""Is it working, what is stuck, and what happened to this URL?"""

from fastapi import APIRouter, Request, Response

from newsmill_console.pages.forms import Form
from newsmill_console.pages.rendering import desk_of, page

router = APIRouter()


@router.get("/")
async def overview(request: Request) -> Response:
    return page(request, "overview.html", now=await desk_of(request).overview())


@router.get("/trace")
async def trace(request: Request) -> Response:
    form, trail = Form("trace", request.query_params), None
    if url := form.get("url"):
        with form.attempt():
            trail = await desk_of(request).trail(url)
    return page(request, "trace.html", form, trail=trail, traced=url)
