"""Starts servers on loopback, and keeps all but the one being measured suspended."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import urllib3

from shardline.models import this_cpu
from shardline.serving.options import cpu_count

PORT = "{port}"


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    url: str
    ready_path: str
    log: IO[bytes]

    def wait(self) -> None:
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(urllib3.exceptions.HTTPError):
                reply = urllib3.request("GET", self.url + self.ready_path, retries=False, timeout=10)
                if reply.status == 200:
                    os.killpg(self.process.pid, signal.SIGSTOP)
                    return
            time.sleep(0.2)
        self.log.seek(0)
        sys.exit(f"{self.process.args} did not start:\n{self.log.read().decode()}")

    @contextmanager
    def awake(self) -> Iterator[str]:
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(0.05)
        try:
            yield self.url
        finally:
            os.killpg(self.process.pid, signal.SIGSTOP)


@contextmanager
def start(ready_path: str, *arguments: object) -> Iterator[Server]:
    """Runs Python with `arguments`, a free port in place of PORT."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that no suspended server is left behind
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *(str(port if each == PORT else each) for each in arguments)]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            yield Server(process, f"http://127.0.0.1:{port}", ready_path, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def shardline(models: Path, *options: str) -> tuple[object, ...]:
    command = ("-m", "shardline", "serve", models, "--host", "127.0.0.1", "--port", PORT, "--no-grpc")
    return ("/v2/health/ready", *command, *options)


def hardware() -> str:
    cpu = this_cpu()
    flags = " ".join(cpu.flags) or "none known"
    return f"{cpu_count()} vCPUs of {cpu.name}; INT8 flags: {flags}; VNNI: {cpu.vnni}; AMX: {cpu.amx}"
