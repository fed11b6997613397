"""The HTML pages."""

from fastapi import APIRouter

from newsmill_console.pages import articles, overview, repairs, sources
from newsmill_console.pages.rendering import problem

__all__ = ["problem", "router"]

router = APIRouter()
for _part in (overview, sources, articles, repairs):
    router.include_router(_part.router)
