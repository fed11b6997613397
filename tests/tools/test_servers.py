import socket
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest

from tests.support import until
from tools import servers

ROOT = Path(__file__).parents[2]
HOLD_A_SERVER = """
from tools.servers import Postgres
with Postgres() as server:
    print(server.port, server.folder, flush=True)
    input()
"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_a_server_keeps_its_data_over_a_crash_and_dies_with_its_owner():
    with servers.Postgres() as server, servers.fresh_database(server.address) as url:
        server.restart(crash=True)
        await (await asyncpg.connect(url)).close()
    assert not listening(server.port)
    assert not server.folder.exists()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_SERVER], cwd=ROOT, **pipes) as owner:
        port, folder = owner.stdout.readline().split()
        assert listening(int(port))
        owner.kill()
    await until(lambda: not listening(int(port)) and not Path(folder).exists())


@pytest.mark.parametrize(("required", "status", "outcome"), [("", 0, "skipped"), ("1", 1, "error")])
def test_a_missing_server_skips_unless_required(tmp_path, required, status, outcome):
    test = tmp_path / "test_needy.py"
    test.write_text(
        "import pytest\nfrom tools.servers import Kafka\n"
        "@pytest.fixture\ndef own(): return Kafka()\n"
        "def test_needy(own): pass\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "tests.conftest", test],
        cwd=ROOT,
        env={"PATH": str(tmp_path), "REQUIRE_SERVERS": required},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert f"1 {outcome}" in done.stdout
    assert "install Java 17 and Maven, or set TEST_BROKER" in done.stdout


def test_two_processes_never_hand_out_the_same_port():
    ours = {servers.free_port() for _ in range(100)}
    program = "from tools.servers import free_port; print(*(free_port() for _ in range(3000)))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)
    theirs = set(map(int, printed.split()))
    assert len(theirs) == 3000
    assert ours.isdisjoint(theirs)
