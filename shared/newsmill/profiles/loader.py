"""Reads profile files, and reports each mistake with its file and key."""

import re
import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from newsmill.errors import SettingsError
from newsmill.profiles.model import Profile

_NAME = re.compile(r"\w[\w.-]*")
_PLAINER = {
    "extra_forbidden": "no such key",
    "missing": "this key is required",
    "model_type": "should be a table",
}


def read_folder(folder: Path) -> list[Profile]:
    """Read every `*.toml` of a folder. No two may claim one host."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise SettingsError(f"sites_dir: cannot read {folder}: {error.strerror}") from None
    profiles = []
    claimed: dict[str, Path] = {}
    for path in paths:
        if path.suffix != ".toml" or path.name.startswith("."):
            continue
        profile = _read_file(path)
        for host in profile.hosts:
            if (first := claimed.setdefault(host, path)) != path:
                raise SettingsError(f"{path}: hosts: {first.name} already claims {host}")
        profiles.append(profile)
    return profiles


def _read_file(path: Path) -> Profile:
    if not _NAME.fullmatch(path.stem):
        raise SettingsError(f"{path}: name the file with letters, digits, '.', '-' and '_' only")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None
    if "name" in table:
        raise SettingsError(f"{path}: name: no such key; a profile takes the name of its file")
    try:
        return Profile.model_validate({"name": path.stem, **table})
    except ValidationError as error:
        mistakes = (f"{path}: {_describe(mistake)}" for mistake in error.errors())
        raise SettingsError("\n".join(mistakes)) from None


def _describe(mistake: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"])
    cause = _PLAINER.get(mistake["type"]) or mistake["msg"].removeprefix("Value error, ")
    return f"{key.removeprefix('.')}: {cause}"
