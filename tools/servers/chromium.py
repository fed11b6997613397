"""A Chromium for the tests: from PATH, else Playwright's download, else Debian's package."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

from newsmill.browser.chromium import on_path
from tools.servers.base import Unavailable, installing, run

_WHERE = """
from playwright.sync_api import sync_playwright
with sync_playwright() as driver:
    print(driver.chromium.executable_path)
"""


def find_chromium() -> str:
    """The path of the program."""
    if found := on_path():
        return found
    with installing("chromium"):
        if found := on_path() or _from_playwright() or _from_debian():
            return found
    raise Unavailable("no Chromium: install chromium, or run `playwright install chromium`")


def _from_playwright() -> str | None:
    with suppress(RuntimeError, OSError, subprocess.SubprocessError):
        run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"])
        program = subprocess.check_output([sys.executable, "-c", _WHERE], text=True).strip()
        run([program, "--version"])  # the download lacks the system's libraries
        return program
    return None


def _from_debian() -> str | None:
    if os.geteuid() == 0 and shutil.which("apt-get"):
        install = ["apt-get", "install", "-qy", "--no-install-recommends", "chromium"]
        with suppress(RuntimeError, subprocess.SubprocessError):
            run(["apt-get", "update", "-q"])
            run(install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    return on_path()
