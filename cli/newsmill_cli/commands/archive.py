"""`export`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from newsmill.errors import UsageError
from newsmill.settings import Settings
from newsmill_cli.options import Moment, command


@command("db_url")
@click.option("--format", type=click.Choice(["jsonl"]), default="jsonl", expose_value=False)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Default: standard output.",
)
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
        with _opened(output) as file:
            async for article in selected(mill, **selection):
                file.write(json_line(article))
        await warn_if_empty(mill)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """A file appears under its name only when it is complete."""
    if path == Path("-"):
        yield sys.stdout.buffer
        return
    special = path.exists() and not path.is_file()  # a device or a pipe must not be replaced
    target = path if special else path.resolve()
    draft = target if special else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
        if not special:
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not special and draft.exists():
            draft.unlink()
