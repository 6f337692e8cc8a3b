"""Drives weir-bucket-tool, in which each call is one of the S3 client's."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness import BIN

EVERYTHING = 2**64 - 1


class Failure(Exception):
    """Its text is "CODE: MESSAGE"."""


class BucketTool:
    def __init__(self, folder, url, environment):
        folder.mkdir()
        self.folder = folder
        self.url = url
        self.outage_limit = 60
        self.said = ""
        self._files = 0
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [BIN / "weir-bucket-tool"],
                env=inherited | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def close(self):
        self.give_up()
        self._process.communicate(timeout=60)
        assert self._process.returncode == 0, self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def peak_mb(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def give_up(self):
        (self.folder / "gives-up").touch()

    def file(self, data):
        self._files += 1
        path = self.folder / f"file-{self._files}"
        path.write_bytes(data)
        return str(path)

    def describe(self, op, **arguments):
        flag = str(self.folder / "gives-up")
        usual = {"url": self.url, "outage_limit": self.outage_limit, "gives_up_at": flag}
        return {"op": op} | usual | arguments

    def begin(self, op, **arguments):
        print(json.dumps(self.describe(op, **arguments)), file=self._process.stdin, flush=True)

    def finish(self):
        line = self._process.stdout.readline()
        assert line, self.log()
        self.said += line
        result = json.loads(line)
        if result["code"] != "OK":
            raise Failure(f"{result['code']}: {result['message']}")
        return result["value"]

    def call(self, op, **arguments):
        self.begin(op, **arguments)
        return self.finish()

    def put(self, name, data, **arguments):
        self.call("put", name=name, file=self.file(data), **arguments)

    def get(self, name, start=0, size=EVERYTHING, **arguments):
        file = self.file(b"")
        capacity = self.call("get", name=name, start=start, size=size, file=file, **arguments)
        data = Path(file).read_bytes()
        assert capacity <= max(len(data), 30), "it took more memory than the bytes need"
        return data

    def list(self, **arguments):
        return sorted(self.call("list", **arguments))

    def together(self, lists):
        """Runs each list of described calls on a thread, and returns their codes."""
        return [[one["code"] for one in results] for results in self.call("together", lists=lists)]
