"""A throwaway MinIO server, which speaks S3's protocol. It needs micromamba."""

import hashlib
import hmac
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote, urlencode

from harness import wait_for
from harness.conda import conda_forge
from harness.processes import free_port

KEY_ID, SECRET, REGION = "weir-tests", "the-secret-of-the-tests", "eu-north-1"


def aws_environment(endpoint: str) -> dict[str, str]:
    """Sends a job to that endpoint only, whatever AWS settings this machine has."""
    inherited = {name: "" for name in os.environ if name.startswith("AWS_")}
    return inherited | {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


def sign(method: str, target: str, headers: dict[str, str], service: str = "s3") -> None:
    """As the server's owner. The headers must include host and x-amz-content-sha256."""
    headers["x-amz-date"] = now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    signed = sorted(name for name in headers if name.startswith(("host", "x-amz-")))
    names, lines = ";".join(signed), "".join(f"{name}:{headers[name]}\n" for name in signed)
    path, _, query = target.partition("?")
    canonical = "\n".join([method, path, query, lines, names, headers["x-amz-content-sha256"]])
    scope = f"{now[:8]}/{REGION}/{service}/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    key = f"AWS4{SECRET}".encode()
    for step in [*scope.split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, "
        f"SignedHeaders={names}, Signature={key.hex()}"
    )


class Minio:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._program = conda_forge("minio", "minio-server") / "bin" / "minio"
        self._process: subprocess.Popen[bytes] | None = None
        self._names = itertools.count()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = aws_environment(self.url)

    def start(self) -> None:
        settings = {
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_SITE_REGION": REGION,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        address = f"--address=127.0.0.1:{self.port}"
        log = self._folder / "server.log"
        with log.open("ab") as out:
            self._process = process = subprocess.Popen(
                [self._program, "server", address, self._folder / "data"],
                env=settings,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )

        def is_ready() -> bool:
            assert process.poll() is None, log.read_text()
            try:
                return self.request("GET", "/")[0] == 200
            except (OSError, HTTPException):
                return False

        wait_for(is_ready, "MinIO to start", pause=0.1)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def freeze(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)

    def bucket(self) -> str:
        """Makes one, and returns its name."""
        name = f"bucket-{next(self._names)}"
        self.call("PUT", f"/{name}")
        return name

    def keys(self, bucket: str) -> list[str]:
        """The first thousand, as XML spells them."""
        return re.findall("<Key>(.*?)</Key>", self.call("GET", f"/{bucket}").decode())

    def uploads(self, bucket: str) -> list[str]:
        """The keys of the multipart uploads that are neither completed nor aborted."""
        return re.findall("<Key>(.*?)</Key>", self.call("GET", f"/{bucket}", "uploads=").decode())

    def temporary_keys(self, *actions: str) -> dict[str, str]:
        """AccessKeyId, SecretAccessKey and SessionToken, which allow those actions, or all."""
        allow = {"Effect": "Allow", "Action": actions or ["s3:*"], "Resource": ["arn:aws:s3:::*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allow]})
        form = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy})
        answer = self.call("POST", "/", body=form.encode(), service="sts").decode()
        return dict(re.findall("<(AccessKeyId|SecretAccessKey|SessionToken)>(.*?)<", answer))

    def call(
        self, method: str, path: str, query: str = "", body: bytes = b"", service: str = "s3"
    ) -> bytes:
        status, answer = self.request(method, path, query, body, service)
        assert status < 300, answer
        return answer

    def request(
        self, method: str, path: str, query: str = "", body: bytes = b"", service: str = "s3"
    ) -> tuple[int, bytes]:
        """Signed as the server's owner. The query must be sorted and encoded already."""
        target = quote(path) + (f"?{query}" if query else "")
        headers = {"host": f"127.0.0.1:{self.port}"}
        headers["x-amz-content-sha256"] = hashlib.sha256(body).hexdigest()
        sign(method, target, headers, service)
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, target, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read()


@contextmanager
def start_minio() -> Iterator[Minio]:
    with tempfile.TemporaryDirectory(prefix="weir-minio-") as folder:
        server = Minio(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.kill()
