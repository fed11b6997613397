"""Apache Kafka as one local process in KRaft mode, from its Maven artifact."""

import shutil
import socket
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tools.servers.base import CACHE, Server, Unavailable, installing, run
from tools.servers.processes import HOST, Child, free_port

VERSION = "4.1.1"
CLUSTER_ID = "bmV3c21pbGwtdGVzdGluZw"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>newsmill</groupId><artifactId>broker</artifactId><version>1</version>
<dependencies><dependency>
<groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
</dependency></dependencies></project>"""
JVM_FLAGS = ["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 250,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "log.index.size.max.bytes": 2**20,
    # After a crash the broker may register again only when its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}
# A Metadata request, version 1, for no topic: size, API, version, id, no client id, no topics.
METADATA_REQUEST = bytes.fromhex("0000000e 0003 0001 00000001 ffff 00000000")


class Kafka(Server):
    """`listeners` adds to the plain one: `{"SSL": port}`. `properties` override any default."""

    def __init__(
        self,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, int] | None = None,
    ) -> None:
        if not shutil.which("java"):
            raise Unavailable("no broker: install Java 17 and Maven, or set TEST_BROKER")
        self._java = ["java", *JVM_FLAGS, "-cp", _jars() / "*"]
        super().__init__()
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        public = ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())
        controller = f"{HOST}:{free_port()}"
        own = {
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.folder / "data",
        }
        lines = (f"{k}={v}\n" for k, v in {**PROPERTIES, **own, **(properties or {})}.items())
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(lines))

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def _launch(self) -> Child:
        if not (self.folder / "data").exists():
            storage_tool = [*self._java, "kafka.tools.StorageTool"]
            run([*storage_tool, "format", "--cluster-id", CLUSTER_ID, "--config", self._config])
        return Child([*self._java, "kafka.Kafka", self._config], self.log, cwd=self.folder)

    def _answers(self) -> bool:
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=2) as link:
            link.sendall(METADATA_REQUEST)
            return HOST.encode() in link.recv(4096)  # it lists itself once it takes requests
        return False


@installing("kafka")
def _jars() -> Path:
    jars = CACHE / f"kafka-{VERSION}"
    if jars.is_dir():
        return jars
    if not shutil.which("mvn"):
        raise Unavailable("no broker: install Maven, which fetches Kafka, or set TEST_BROKER")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        Path(scratch, "pom.xml").write_text(POM)
        try:
            run(["mvn", "-q", "dependency:copy-dependencies", "-DoutputDirectory=j"], cwd=scratch)
        except RuntimeError as error:
            raise Unavailable(f"no broker: Maven could not fetch Kafka {VERSION}") from error
        Path(scratch, "j").rename(jars)
    return jars
