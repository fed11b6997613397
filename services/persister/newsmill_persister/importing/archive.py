"""What can be imported."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from newsmill.errors import InputError, UsageError
from newsmill.settings import Settings
from newsmill.storage import root_of
from newsmill_persister.importing.target import Target

Copier = Callable[[Target], Awaitable[None]]


class Archive(ABC):
    @abstractmethod
    def check_apart(self, settings: Settings) -> None:
        """Raise `UsageError` if writing to this installation would change the archive."""

    @abstractmethod
    def opened(self, settings: Settings, scratch: Path) -> AbstractAsyncContextManager[Copier]:
        """Hold one consistent view of the archive, or raise `UsageError` with the cause."""


def check_storage(storage: Path | None) -> None:
    if storage and not storage.is_dir():
        raise InputError(f"--from-storage: {storage} is not a folder")


def refuse_writes_in(folder: Path, settings: Settings, advice: str) -> None:
    root = str(root_of(settings))
    db_url = settings.db_url.get_secret_value() if settings.db_url else ""
    written = {
        "data_dir": str(settings.data_dir),
        "storage_root": root,
        "db_url": db_url.removeprefix("sqlite:///"),
    }
    for name, path in written.items():
        local = path and "://" not in path
        if local and Path(path).expanduser().resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"{folder} is the source, and holds the target's {name}; {advice}")
