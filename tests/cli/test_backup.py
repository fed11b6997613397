import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support import until

MANUAL = (Path(__file__).parents[2] / "docs/backup.md").read_text()


async def test_a_backup_made_by_the_manual_beside_serve_restores_and_finishes(cli, paper):
    (cli.folder / "backup").mkdir()
    cli("load", cli.jobs(map(paper.url, range(30))))
    server = cli.start("serve", "all", "--host-rate", "20")
    await until(lambda: any(cli.storage.glob("articles/*/images/*")))
    copies = re.findall(r"sqlite3 (\S+) \"VACUUM INTO '(\S+)'\"", MANUAL)
    for source, target in copies:
        with closing(sqlite3.connect(cli.folder / source)) as db:
            db.execute("VACUUM INTO ?", [str(cli.folder / target)])
    server.kill()
    server.wait()
    shutil.copytree(cli.storage, cli.folder / "backup/storage")

    for command in re.findall(r"^newsmill (.* backup)$", MANUAL, re.MULTILINE):
        cli(*command.split())
    articles = cli.lines("export", "--data-dir", "backup")
    assert len(articles) == 30
    paths = [image["path"] for article in articles for image in article["images"]]
    assert paths
    assert all((cli.folder / "backup/storage" / path).is_file() for path in paths)
