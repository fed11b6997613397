"""`export`."""

from pathlib import Path
from typing import Any

import click

from newsmill.settings import Settings
from newsmill_cli.options import Moment, command
from newsmill_cli.output import opened, output_option


@command("db_url")
@click.option("--format", type=click.Choice(["jsonl"]), default="jsonl", expose_value=False)
@output_option
@click.option("--site", metavar="SITE", help="Only this profile's name or host.")
@click.option("--source", metavar="NAME", help="Only this source.")
@click.option("--since", type=Moment(), help="Only articles published at or after this time.")
@click.option("--changed-since", type=Moment(), help="Only articles changed at or after this time.")
async def export(settings: Settings, output: Path, **selection: Any) -> None:
    """Write the stored articles out, one JSON object on each line."""
    from newsmill.mill import open_mill
    from newsmill.ops.export import json_line, selected, warn_if_empty

    async with open_mill(settings) as mill:
        await mill.db.ready()
        with opened(output) as file:
            async for article in selected(mill, **selection):
                file.write(json_line(article))
        await warn_if_empty(mill)
