"""The one way out to the web: paced, guarded, bounded, and failing in our own error family."""

from newsmill.http.client import Client
from newsmill.http.reply import Reply

__all__ = ["Client", "Reply"]
