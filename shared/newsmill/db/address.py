"""A PostgreSQL URL as people write it, turned into one that asyncpg reads."""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlencode

from newsmill.errors import SettingsError

SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)

_HOST = r"(?:[\w.%-]*|\[[\w:.%]+\])(?::\d{1,5})?"
# An `@` after the host is most likely the end of a password, whose start would pass for the host.
_REST = re.compile(
    rf"(?:(?P<login>[^/?#]*)@)?(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<name>[^/?#@]*))?(?:\?(?P<query>[^#@]*))?"
)
# Options of other clients, which asyncpg would send to the server as settings.
_IGNORED = ("connect_timeout", "keepalives", "tcp_user_timeout", "gssencmode")


class Address(NamedTuple):
    dsn: str
    label: str  # fit to be shown

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = _REST.fullmatch(SCHEME.sub("", url.strip(), count=1))
        if not parts:
            raise SettingsError(
                "setting db_url (or DATABASE_URL): expected"
                " postgresql://user:password@host:port/database;"
                " write / ? # and @ in a password as %2F %3F %23 and %40"
            )
        login, hosts, name, query = (part or "" for part in parts.groups())
        options = {key: value for key, value in parse_qsl(query) if not key.startswith(_IGNORED)}
        if ssl := options.pop("ssl", None):
            options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(ssl, ssl))
        login = login and login.replace("@", "%40") + "@"
        server = unquote(hosts) or options.get("host", "the default host")
        label = f"database {unquote(name)} on {server}" if name else f"the database on {server}"
        return cls(f"postgresql://{login}{hosts}/{name}?{urlencode(options)}", label)
