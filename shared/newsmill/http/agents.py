"""The User-Agent headers to send."""

from collections.abc import Iterator
from itertools import cycle

from newsmill.errors import SettingsError
from newsmill.settings import Settings


def user_agents(settings: Settings) -> Iterator[str]:
    """An endless round of the file's lines, or of the one `user_agent`."""
    if not (path := settings.user_agents_file):
        return cycle([settings.user_agent])
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, ValueError) as error:
        raise SettingsError(f"setting user_agents_file: cannot read {path}: {error}") from None
    agents = {n: line for n, line in enumerate(lines, 1) if line and not line.startswith("#")}
    for number, agent in agents.items():
        if not (agent.isascii() and agent.isprintable()):
            raise SettingsError(f"{path}:{number}: a user agent must be printable ASCII")
    if not agents:
        raise SettingsError(f"setting user_agents_file: {path} lists no user agent")
    return cycle(agents.values())
