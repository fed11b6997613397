"""Finding articles, and reading one."""

from fastapi import APIRouter, Request, Response

from newsmill_console.pages.forms import Form
from newsmill_console.pages.rendering import desk_of, page

router = APIRouter()


@router.get("/articles")
async def articles(request: Request, cursor: str | None = None) -> Response:
    form, found = Form("search", request.query_params), None
    with form.attempt():
        found = await desk_of(request).articles(
            form.get("q"),
            site=form.get("site") or None,
            source=form.get("source") or None,
            language=form.get("language") or None,
            status=form.get("status") or None,
            cursor=cursor,
        )
    filters = form.filled("q", "site", "source", "language", "status")
    return page(request, "articles.html", form, found=found, filters=filters, cursor=cursor)


@router.get("/articles/{id}")
async def article(request: Request, id: str) -> Response:
    desk = desk_of(request)
    found = await desk.article(id)
    return page(request, "article.html", article=found, trail=await desk.trail(found.url))
