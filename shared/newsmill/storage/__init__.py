"""File storage: pictures, video, and events too large for the log."""

from newsmill.storage.base import Storage

__all__ = ["Storage"]
