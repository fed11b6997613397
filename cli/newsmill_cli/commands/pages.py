"""`parse`."""

from typing import BinaryIO

import click

from newsmill.errors import InputError
from newsmill.settings import Settings
from newsmill_cli.options import command
from newsmill_cli.output import print_json


@command("site", "sites_dir")
@click.argument("file", type=click.File("rb"))
@click.option("--url", required=True, help="The address that the page was saved from.")
@click.option("--json", "compact", is_flag=True, help="Print the JSON on one line.")
async def parse(settings: Settings, file: BinaryIO, url: str, compact: bool) -> None:
    """Print the article in a saved page, which may be gzipped. Makes no request."""
    from newsmill.packing import unpack
    from newsmill.profiles import Profiles
    from newsmill.urls import normalise_url
    from newsmill_parser.extraction import extract_page

    url, limit = normalise_url(url), settings.max_page_bytes
    profile = Profiles.load(settings.sites_dir).for_url(url, settings.site)
    html = file.read(limit + 1)
    if len(html) > limit:
        raise InputError(f"{file.name} is larger than max_page_bytes ({limit:,})")
    if html.startswith(b"\x1f\x8b"):
        html = unpack(html, "gzip", limit)
    print_json(extract_page(html, url, profile=profile), indent=None if compact else 2)
