"""The web application: pages and the API over one desk."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from newsmill_console import pages
from newsmill_console.desk import Desk


def make_app(desk: Desk) -> FastAPI:
    app = FastAPI(title="newsmill", docs_url=None, redoc_url=None)
    app.state.desk = desk
    app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")), "static")
    return app
