"""Settings. Each is a flag, a `NEWSMILL_` variable and a `newsmill.toml` key, strongest first."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from newsmill.errors import SettingsError

SETTINGS_FILE = Path("newsmill.toml")

Folder = Annotated[Path, AfterValidator(Path.expanduser)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NEWSMILL_",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )

    data_dir: Folder = Path("newsmill-data")
    """Folder for the embedded log, the embedded database and indexes."""
    storage_root: str | None = None
    """Where files go. Default: `<data_dir>/storage`."""
    db_url: SecretStr | None = None
    """Database address; else `DATABASE_URL`. Default: `<data_dir>/articles.db`."""
    max_event_bytes: Annotated[int, Field(ge=1024)] = 900_000
    """A larger event goes to file storage, and the log holds a reference."""

    site: str | None = None
    """Use this site profile whatever the host."""
    sites_dir: Folder | None = None
    """A folder of your own site profiles."""
    resume: bool = True
    """Leave out URLs that are under way or finished."""
    media: bool = True
    """Download pictures and video."""
    allow_private: bool = False
    """Allow requests to private, loopback and link-local addresses."""

    max_workers: Count = 64
    """Requests at once, for each stage."""
    host_rate: Rate = 2
    """Pages a second from one host; 0 is no limit."""
    media_rate: Rate = 10
    """Files a second from one host; 0 is no limit."""
    request_timeout: Seconds = 5
    """Seconds of silence after which a page is given up."""
    page_deadline: Seconds = 30
    """Seconds that a page may take in all."""
    asset_timeout: Seconds = 30
    """Seconds of silence after which a file is given up."""
    max_attempts: Count = 4
    """Attempts before a transient failure becomes a dead letter."""
    retry_backoff: Rate = 2
    """Seconds before the first retry; doubles each time."""
    max_page_bytes: Count = 16 * 2**20
    """Largest page, after decompression."""
    max_asset_bytes: Count = 2 * 2**30
    """Largest picture or video."""
    user_agent: Annotated[str, Field(pattern=r"^[ -~]+$")] = (
        "Mozilla/5.0 (compatible; newsmill/0.1)"
    )
    """The User-Agent header."""

    release_window: Count = 1024
    """URLs of one priority that may wait in `jobs`, shared among their hosts."""
    bulk_lead: Annotated[int, Field(ge=0)] = 2000
    """Bulk URLs are held back while this many fetched pages are not yet stored; 0 is no limit."""
    parser_processes: Count | None = None
    """Processes that parse pages. Default: one for each core."""
    parse_timeout: Seconds = 20
    """Seconds of CPU that parsing may take before the page becomes a dead letter."""
    stop_grace: Rate = 5
    """Seconds that work in hand gets to finish when a stage stops."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        weakest = _read_file()
        if url := os.environ.get("DATABASE_URL"):
            weakest.setdefault("db_url", url)
        return init_settings, env_settings, InitSettingsSource(settings_cls, weakest)


def load_settings(**flags: Any) -> Settings:
    """Combine flags, variables and the file, or raise a `SettingsError` naming the mistake."""
    try:
        return Settings(**flags)
    except ValidationError as error:
        # The value is left out on purpose: it may be a password.
        problems = (_explain(str(e["loc"][0]), e["type"], e["msg"]) for e in error.errors())
        raise SettingsError("; ".join(problems)) from None


def _read_file() -> dict[str, Any]:
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read {SETTINGS_FILE}: {error}") from None


def _explain(name: str, kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        return f"{SETTINGS_FILE}: there is no setting named {name}"
    return f"setting {name}: {message.removeprefix('Value error, ')}"
