"""SeaweedFS as an S3 on loopback, behind a proxy that can be down, slow or full."""

import http.client
import json
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal, Self

from ops.rig.processes import free_port, wait_for_port, wait_until

BUCKET = "turnkeeper"
ACCESS_KEY, SECRET_KEY = "the-access-key-of-the-rig", "the-secret-key-of-the-rig"
_WARM_UP_S = 15  # For so long after its start, SeaweedFS stalls all uploads but the first.
Fault = Literal["down", "slow", "full"]


class S3Server:
    """Give a daemon `url` as `store.objects`, and `environment`. Set `fault` at any time, from any thread.

    When down, it hangs up. When slow, it holds each request for `delay_s` and then carries it out, even if
    the client has left. When full, it refuses uploads with a 507.
    """

    def __init__(self, folder: Path) -> None:
        self.fault: Fault | None = None
        self.delay_s = 5.0
        self.requests = Counter[str]()
        """By method."""
        self.url = f"s3://{BUCKET}/objects"
        self.folder = folder / f"s3-{(port := free_port())}"
        self.folder.mkdir()
        self.port = port
        self._filer_port = free_port()
        self._grpc_ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        self._proxy = _Proxy(self)
        self.environment = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self._proxy.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def keys(self, under: str = "") -> list[str]:
        """Of all objects in the bucket, whatever the `fault`."""
        status, body = self._ask_filer("GET", f"{under}?limit=1000000")
        found: list[str] = []
        for entry in (json.loads(body)["Entries"] or ()) if status != 404 else ():
            key, is_folder = entry["FullPath"].removeprefix(f"/buckets/{BUCKET}/"), entry["Mode"] >> 31
            found += self.keys(f"{key}/") if is_folder else [key]
        return found

    def lose(self, key: str) -> None:
        self._ask_filer("DELETE", key)

    def _ask_filer(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self._filer_port, timeout=60)) as connection:
            connection.request(method, f"/buckets/{BUCKET}/{path}", body, {"accept": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def _command(self) -> list[str]:
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "rig", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {"master": free_port(), "volume": free_port(), "filer": self._filer_port, "s3": self.port}
        return [
            *("weed", "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *(f"-{part}.port={port}" for part, port in ports.items()),
            *(f"-{part}.port.grpc={port}" for part, port in self._grpc_ports.items()),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1000"),
            *("-volume.max=32", "-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json"),
            *("-s3.ip.bind=127.0.0.1", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.iam=false"),
        ]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._proxy)
            with (self.folder / "log").open("a") as log:
                process = subprocess.Popen(self._command(), cwd=self.folder, stdout=log, stderr=log)
            self.process = stack.enter_context(process)
            stack.callback(process.kill)
            wait_for_port(self.port, process)
            time.sleep(_WARM_UP_S)
            # The first upload makes the bucket, and shows that a volume is ready.
            wait_until(lambda: self._ask_filer("PUT", "first", b"." * 4096)[0] == 201, "an upload")
            self.lose("first")
            threading.Thread(target=self._proxy.serve_forever, args=[0.1], daemon=True).start()
            stack.callback(self._proxy.shutdown)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        for part, port in self._grpc_ports.items():
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, s3: S3Server) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.s3 = s3


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Proxy

    def handle(self) -> None:
        self._target = http.client.HTTPConnection("127.0.0.1", self.server.s3.port)
        with closing(self._target), suppress(OSError, http.client.HTTPException):
            super().handle()

    def _relay(self) -> None:
        s3, length = self.server.s3, int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        s3.requests[self.command] += 1
        if s3.fault == "down" or len(body) < length:
            self.close_connection = True
        elif s3.fault == "full" and self.command == "PUT":
            error = b"<Error><Code>InsufficientStorage</Code><Message>The disk is full.</Message></Error>"
            self._answer(507, {"content-type": "application/xml"}, error)
        else:
            if s3.fault == "slow":
                time.sleep(s3.delay_s)
            # The signature covers the Host header, so that too is passed on as it came.
            self._target.request(self.command, self.path, body, dict(self.headers))
            response = self._target.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            headers.pop("transfer-encoding", None)
            self._answer(response.status, headers, response.read())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay  # noqa: N815

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in ({"content-length": str(len(body))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
