"""Writes the documents that are made from the code. A test fails when one is stale."""

import json
from pathlib import Path

from newsmill.settings import Settings
from tools import asyncapi

ROOT = Path(__file__).parent.parent

_SETTINGS = """\
# Settings

<!-- Generated from shared/newsmill/settings.py by `make docs`. -->

Each setting is a flag (`--data-dir`), a variable (`NEWSMILL_DATA_DIR`) and a key in `newsmill.toml`
in the current folder (`data_dir`), in that order of strength. A switch is turned off by its `--no-`
flag. `newsmill settings` shows the values in force.

| Setting | Default | Meaning |
|---|---|---|
"""


def documents() -> dict[Path, str]:
    return {
        ROOT / "docs/settings.md": _settings(),
        ROOT / "docs/asyncapi.json": json.dumps(asyncapi.document(), indent=2) + "\n",
    }


def _settings() -> str:
    rows = (
        f"| `{name}` | {_default(field.default)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    )
    return _SETTINGS + "".join(rows)


def _default(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"`{value}`" if value or value == 0 else ""


if __name__ == "__main__":
    for path, text in documents().items():
        path.write_text(text)
