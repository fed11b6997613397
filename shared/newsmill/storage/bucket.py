"""The way to a bucket: its address, the `AWS_` variables, and what its errors mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from newsmill.errors import SettingsError, Unavailable

SILENCE_SECONDS = 15.0

_ROOT = re.compile(r"s3://(?P<bucket>[\w.-]+)(?P<prefix>(/[^/\x00-\x1f]+)*)/?")
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_ENDPOINT = re.compile(r"https?://(?P<host>([\w.-]+|\[[\w:.]+\])(:\d{1,5})?)(/[\w./-]*)?", re.ASCII)
# Given none of these, obstore would ask a cloud's metadata address of its own accord.
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_METADATA_ENDPOINT",),
)
# Only these are taken from an error's text, in which a server may repeat a key or a token.
_CAUSES = (
    r"<Code>(\w+)</Code>",
    r"status code: (\d{3}[\w ]*)",
    r"(?i)(connection refused|connection reset|dns error|timed ?out|certificate)",
)


class Bucket:
    def __init__(self, root: str) -> None:
        parts = _ROOT.fullmatch(root)
        if not parts or not {".", ".."}.isdisjoint(root.split("/")):
            raise SettingsError("setting storage_root: expected s3://bucket/prefix")
        if not any(all(map(os.environ.get, names)) for names in _CREDENTIALS):
            raise SettingsError(
                "setting storage_root: S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,"
                " or the variables of a role"
            )
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        server = _ENDPOINT.fullmatch(endpoint)
        if endpoint and not server:
            raise SettingsError("AWS_ENDPOINT_URL: expected http://host:port or https://host")
        self._label = f"{root} on {server['host']}" if server else root
        try:
            self.store = S3Store(
                parts["bucket"],
                prefix=parts["prefix"].lstrip("/") or None,
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "read_timeout": timedelta(seconds=SILENCE_SECONDS),
                    "timeout": timedelta(hours=1),  # it includes the whole body
                },
                # Only for a hiccup. The runtime waits out an outage, and says so.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=2)},
            )
        except (BaseError, ValueError):
            raise SettingsError("setting storage_root: an AWS_ variable has a bad value") from None

    @contextmanager
    def errors(self, *, absent_ok: bool = False) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            text = str(error)
            if absent_ok and isinstance(error, FileNotFoundError) and "NoSuchBucket" not in text:
                return
            causes = (found[1] for pattern in _CAUSES if (found := re.search(pattern, text)))
            raise self.outage(next(causes, "the request failed")) from None

    def outage(self, cause: str) -> Unavailable:
        return Unavailable(f"cannot use file storage {self._label}: {cause}")
