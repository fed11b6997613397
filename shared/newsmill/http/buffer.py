"""A whole body, gathered so that one which never ends or only drips holds little memory."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile

from newsmill.errors import Unavailable

IN_MEMORY = 2**19  # bytes; a longer body waits in a temporary file until it is whole


async def gathered(chunks: AsyncIterator[bytes]) -> bytes:
    file = SpooledTemporaryFile(IN_MEMORY, prefix="newsmill-")  # noqa: SIM115
    try:
        async for chunk in chunks:
            with _disk_errors():
                file.write(chunk)
        with _disk_errors():
            file.seek(0)
            return file.read()
    finally:
        with suppress(OSError):  # on a full disk, closing repeats the write that failed
            file.close()


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot use a temporary file: {error}") from error
