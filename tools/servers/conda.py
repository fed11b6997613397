"""Programs that the tests need: from PATH, else from conda-forge into the cache."""

import shutil
from pathlib import Path

from tools.servers.base import CACHE, Unavailable, installing, run


@installing("conda")
def program(name: str, package: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    prefix = CACHE / package
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            raise Unavailable(f"no {name}: install {package}, or micromamba to have it fetched")
        try:
            run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package])
        except RuntimeError as error:
            raise Unavailable(f"no {name}: install {package}; micromamba could not") from error
    return prefix / "bin" / name
