"""The log that carries every event."""

from newsmill.log.base import Batch, Claim, Log, Member, Message, Offsets, Partition, Record

__all__ = ["Batch", "Claim", "Log", "Member", "Message", "Offsets", "Partition", "Record"]
