"""File storage: pictures, video, and events too large for the log."""

from newsmill.storage.base import Digest, Storage, disk_errors

__all__ = ["Digest", "Storage", "disk_errors"]
