"""SeaweedFS as a local S3 server."""

import json
import os

import httpx

from tools.servers.base import Server
from tools.servers.conda import program
from tools.servers.processes import HOST, Child, free_port

BUCKET = os.environ.get("TEST_S3_BUCKET") or "newsmill-test"
ACCESS_KEY = os.environ.get("TEST_S3_ACCESS_KEY") or "newsmill"
SECRET_KEY = os.environ.get("TEST_S3_SECRET_KEY") or "loopback-only"


def aws_variables(endpoint: str) -> dict[str, str]:
    """What an S3 client needs in its environment to reach `BUCKET`."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


class Seaweed(Server):
    def __init__(self) -> None:
        self._weed = program("weed", "seaweedfs")
        super().__init__()
        parts = ("master", "volume", "filer", "s3")
        self._ports = {f"{p}.port{kind}": free_port() for p in parts for kind in ("", ".grpc")}
        self._ports["s3.port"] = self.port
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "newsmill", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"

    def _launch(self) -> Child:
        flags = self._ports | {
            "dir": self.folder,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
            "volume.preStopSeconds": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [self._weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        return Child(command, self.log, cwd=self.folder)

    def _answers(self) -> bool:
        # A bucket is a folder of the filer: a write makes it, and shows that writes work.
        marker = f"http://{HOST}:{self._ports['filer.port']}/buckets/{BUCKET}/ready"
        try:
            with httpx.Client(trust_env=False) as client:
                up = client.get(f"{self.address}/healthz").is_success
                return up and client.put(marker, content=b"ready").is_success
        except httpx.TransportError:
            return False
