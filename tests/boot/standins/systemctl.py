"""Stands in for systemd: runs the real units' commands, as their user and with their environment and output.

It does not order, sandbox or restart services. `systemctl default` is a boot.
"""

import configparser
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from string import Template

HERE = Path("/var/lib/standins")
UNITS = Path("/etc/systemd/system")
WANTED = HERE / "multi-user.target.wants"
ACTIVE = Path("/run/active")


def read(name):
    unit = configparser.ConfigParser(interpolation=None)
    unit.optionxform = str
    unit.read_string((UNITS / f"{name}.service").read_text())
    return unit


def launch(service, key):
    words = shlex.split(service.get("Environment", "")) + shlex.split(
        Path(service["EnvironmentFile"]).read_text()
    )
    environ = json.loads((HERE / "environment.json").read_text()) | dict(word.split("=", 1) for word in words)
    command = [Template(word).substitute(environ) for word in shlex.split(service[key].removeprefix("-"))]
    destination = service.get("StandardOutput", f"append:{HERE}/journal").removeprefix("append:")
    with Path(destination).open("ab") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        identity = {"user": service.get("User"), "group": service.get("User"), "extra_groups": []}
        return subprocess.Popen(command, env=environ, cwd="/", start_new_session=True, **streams, **identity)


def start(name):
    if (ACTIVE / name).exists():
        return
    service = read(name)["Service"]
    process = launch(service, "ExecStart")
    (ACTIVE / name).write_text(str(process.pid))
    if service.get("Type") in ("oneshot", "forking") and process.wait():
        stop(name)
        sys.exit(f"Job for {name}.service failed because the control process exited with error code.")


def stop(name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        os.killpg(int((ACTIVE / name).read_text()), signal.SIGTERM)
    (ACTIVE / name).unlink(missing_ok=True)
    if "ExecStopPost" in (service := read(name)["Service"]):
        launch(service, "ExecStopPost").wait()


def enable(name):
    if read(name)["Install"]["WantedBy"] == "multi-user.target":
        (WANTED / name).touch()


ACTIVE.mkdir(exist_ok=True)
WANTED.mkdir(exist_ok=True)
match sys.argv[1:]:
    case ["default"]:
        for wanted in sorted(WANTED.iterdir(), reverse=True):  # the one that blocks comes last
            start(wanted.name)
    case ["enable", name]:
        enable(name)
    case ["enable", "--now", name]:
        enable(name)
        start(name)
    case ["start", name]:
        start(name)
    case ["restart", name]:
        stop(name)
        start(name)
    case _:
        sys.exit(f"The stand-in for systemctl does not know {sys.argv[1:]}")
