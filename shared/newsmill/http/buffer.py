"""A whole body, gathered so that one which never ends or only drips holds little memory."""

import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from newsmill.errors import Unavailable

_IN_MEMORY = 2**19  # bytes; a longer body is kept in a temporary file


class Buffer:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY, prefix="newsmill-")  # noqa: SIM115
        self._size = 0
        self._close = weakref.finalize(self, _discard, self._file)

    @property
    def on_disk(self) -> bool:
        return self._size > _IN_MEMORY

    async def fill(self, chunks: AsyncIterator[bytes]) -> None:
        try:
            async for chunk in chunks:
                with _disk_errors():
                    self._size += self._file.write(chunk)
        except BaseException:
            self._close()  # now, since the error's traceback may keep this buffer for long
            raise

    def read(self) -> bytes:
        with _disk_errors():
            self._file.seek(0)
            return self._file.read()


async def gathered(chunks: AsyncIterator[bytes]) -> bytes:
    buffer = Buffer()
    await buffer.fill(chunks)
    return buffer.read()


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing repeats the write that failed
        file.close()


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot use a temporary file: {error}") from error
