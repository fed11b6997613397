"""Standard output: results, as JSON or as tables."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click
from pydantic_core import to_json

from newsmill.errors import UsageError
from newsmill_cli.logs import printable

if TYPE_CHECKING:
    from rich.table import Table

_UNLIMITED = 10_000  # columns, so that a pipe gets each row on one line

output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Default: standard output.",
)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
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


def print_json(value: object, indent: int | None = None) -> None:
    sys.stdout.buffer.write(to_json(value, indent=indent) + b"\n")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED, highlight=False)
    with console.capture() as capture:
        console.print(table(columns, rows))
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    """Numbers stand to the right. Text is never read as markup."""
    from rich.table import Table
    from rich.text import Text

    listed, made = list(rows), Table(box=None, pad_edge=False, header_style="bold")
    for place, name in enumerate(columns):
        numeric = any(isinstance(row[place], int | float) for row in listed)
        made.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in listed:
        made.add_row(*(Text(_cell(value)) for value in row))
    return made


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}"
    return "" if value is None else printable(str(value))
