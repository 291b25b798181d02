"""Loop devices that play a node's disks."""

import errno
import os
import subprocess
import time
from pathlib import Path

GIB = 1 << 30


def tool(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


class Disk:
    def __init__(self, file, size):
        self.file, self.size = file, size
        with file.open("wb") as sparse:
            sparse.truncate(size)
        self.device = tool("losetup", "--find", "--show", "--partscan", file)
        # Detaching a device that is open defers it, so the kernel frees it even if the tests are killed.
        self._held = os.open(self.device, os.O_RDONLY)
        tool("losetup", "--detach", self.device)

    def close(self):
        os.close(self._held)
        self.file.unlink()

    @property
    def number(self):
        return Path(self.device).stat().st_rdev

    @property
    def partition(self):
        return f"{self.device}p1"

    def make_partition(self):
        tool("sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", self.device, input="label: gpt\n,\n")
        tool("partx", "--update", self.device)

    def signature(self, tag):
        done = subprocess.run(
            ["blkid", "-p", "-s", tag, "-o", "value", self.device], capture_output=True, text=True
        )
        return done.stdout.strip()

    def erase(self):
        tool("blkdiscard", "--force", self.device)

    def wait_until_unmounted(self):
        """A namespace's mounts are released a little after its last process ends."""
        deadline = time.monotonic() + 120
        while True:
            try:
                return os.close(os.open(self.device, os.O_RDONLY | os.O_EXCL))
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
