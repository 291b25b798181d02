"""Makes a test machine's root look like a new Amazon Linux image, with the stand-ins installed."""

import json
from pathlib import Path

STANDINS = "/var/lib/standins"
DNF_FAILURES = f"{STANDINS}/dnf-failures"  # how many more calls to dnf must fail
OLD_MOUNTPOINT = f"{STANDINS}/mountpoint-1.23"
JOURNAL = f"{STANDINS}/journal"

_SOURCES = Path(__file__).with_name("standins")
_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_NOT_IN_THE_IMAGE = ("aws", "mdadm", "mount-s3")


def environment(supplies, endpoint):
    """Of every process. Dummy keys replace the instance role, and local folders the package index."""
    return {
        "PATH": _PATH,
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_ENDPOINT_URL": endpoint,
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": " ".join(folder.as_uri() for folder in supplies.wheels),
        "PAUSE_SECONDS": "1",
    }


def install(machine, supplies):
    python = supplies.python / "bin" / "python3.12"
    folders = _PATH.split(":")
    machine.output("rm", "-f", *(f"{folder}/{name}" for folder in folders for name in _NOT_IN_THE_IMAGE))

    def standin(name):
        return f"#!{python} -ES\n{(_SOURCES / f'{name}.py').read_text()}"

    def wrapper(command):
        return f'#!/bin/sh\n{command} "$@"\n'

    packages = {
        "awscli-2": ("/usr/bin/aws", wrapper(f"PYTHONPATH='{supplies.aws_cli}' exec '{python}' -m awscli")),
        "aws-cfn-bootstrap": ("/opt/aws/bin/cfn-signal", standin("cfn_signal")),
        "mdadm": ("/usr/sbin/mdadm", standin("mdadm")),
        "mount-s3": ("/usr/bin/mount-s3", standin("mount_s3")),
        "python3.12": ("/usr/local/bin/python3.12", wrapper(f"exec '{python}'")),
    }
    machine.write(f"{STANDINS}/packages.json", json.dumps(packages))
    programs = {
        "dnf": standin("dnf"),
        "systemctl": standin("systemctl"),
        "journalctl": f"#!/bin/sh\ncat {JOURNAL}\n",
        "udevadm": "#!/bin/sh\n",
        "nvidia-smi": "#!/bin/sh\necho No devices were found\nexit 6\n",
        "python3": wrapper(f"exec '{python}'"),
    }
    for name, text in programs.items():
        machine.write(f"/usr/local/bin/{name}", text, mode=0o755)
    machine.write("/var/lib/cloud/data/instance-id", f"{machine.instance_id}\n")
    machine.write("/etc/ecs/ecs.config", "ECS_CLUSTER=batch\n")
