"""An EC2 instance, as far as namespaces and loop devices can make one. See standins/ for what is not real."""

import email
import json
import os
import stat
import subprocess
import uuid
from pathlib import Path

import psutil

from shardline.contract import node
from tests.boot import image
from tests.boot.disks import GIB, Disk, tool

LOCAL_DISK_BYTES = GIB * 2
EBS_BYTES = GIB * 3


class Machine:
    def __init__(self, folder, supplies, endpoint, *, local_disks, ebs_device=None):
        self.instance_id = f"i-{uuid.uuid4().hex[:17]}"
        self._folder, self._supplies, self._ebs_device = folder, supplies, ebs_device
        self._environ = image.environment(supplies, endpoint)
        self._init = None
        self._boots = 0
        self._has_loop_device = False
        self.root_disk = Disk(folder / "root.img", 4 * GIB)
        self.root_disk.make_partition()
        tool("mkfs.xfs", "-q", self.root_disk.partition)
        self.local = [Disk(folder / f"local-{n}.img", LOCAL_DISK_BYTES) for n in range(local_disks)]
        self.ebs = Disk(folder / "ebs.img", EBS_BYTES) if ebs_device else None
        # Where the stand-in for mdadm keeps an array's data. It has no device node until then.
        self.array = Disk(folder / "array.img", max(local_disks, 1) * LOCAL_DISK_BYTES)
        self._disks = [self.root_disk, *self.local, self.array, *filter(None, [self.ebs])]

    def __enter__(self):
        self._power_on()
        image.install(self, self._supplies)
        self.set_environment()
        return self

    def __exit__(self, *_):
        self._power_off()
        for disk in self._disks:
            disk.close()

    def first_boot(self, user_data):
        """Runs each script as cloud-init would, and gives the last one's result."""
        parts = email.message_from_string(user_data)
        scripts = (
            [part.get_payload(decode=True) for part in parts.get_payload()] if parts.is_multipart() else []
        )
        for script in scripts or [user_data.encode()]:
            self.write("/var/lib/cloud/user-data", script, mode=0o700)
            done = self.run("/var/lib/cloud/user-data")
        return done

    def reboot(self):
        self._power_off()
        self._start_again()

    def stop_and_start(self):
        self._power_off()
        for disk in [*self.local, self.array]:
            disk.erase()
        self._start_again()

    def run(self, *command, env=None):
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--pid", "--root", "--wd", "--"]
        words = [*enter, *map(str, command)]
        environ = self._environ | (env or {})
        return subprocess.run(words, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def path(self, inside):
        return Path(f"/proc/{self._pid}/root{inside}")

    def write(self, inside, content, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # an absolute link would be followed on the host
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)

    def calls(self, standin):
        """The arguments of each call to a stand-in, over all boots."""
        record = self.path(f"{image.STANDINS}/{standin}.calls")
        return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []

    @property
    def status(self):
        return self.path(f"{node.STATE_DIR}/{node.BOOT_STATUS}").read_text().strip()

    @property
    def log(self):
        return self.path(f"{node.STATE_DIR}/{node.BOOT_LOG}").read_text()

    @property
    def cache_disk(self):
        """The disk that the cache is on, or None if it is not a whole disk."""
        number = self.path(node.CACHE_VOLUME).stat().st_dev
        return next((disk for disk in self._disks if disk.number == number), None)

    def processes(self, name):
        """Those of this machine's processes that have this name."""
        own = Path(f"/proc/{self._pid}/ns/pid").readlink()
        named = [process for process in psutil.process_iter(["name"]) if process.info["name"] == name]
        return [process for process in named if Path(f"/proc/{process.pid}/ns/pid").readlink() == own]

    def set_environment(self, **variables):
        self._environ |= variables
        self.write(f"{image.STANDINS}/environment.json", json.dumps(self._environ))

    def lend_loop_device(self):
        """Lets the machine, on this and later boots, attach a file to a free loop device."""
        self._has_loop_device = True
        tool("cp", "-a", "/dev/loop-control", tool("losetup", "--find"), self.path("/dev"))

    def _start_again(self):
        self._power_on()
        self.run("systemctl", "default")

    def _power_on(self):
        shared = [self._supplies.python, self._supplies.aws_cli, *self._supplies.wheels]
        command = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--propagation=private", "bash"]
        command += [Path(__file__).with_name("init.sh"), self.root_disk.partition, self._folder, *shared]
        self._init = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._init.stdout.readline() == "ready\n"
        (init,) = psutil.Process(self._init.pid).children()
        self._pid = init.pid
        self._attach_disks()
        if self._has_loop_device:
            self.lend_loop_device()
        self._boots += 1

    def _power_off(self):
        self._init.communicate()
        for disk in self._disks:
            disk.wait_until_unmounted()

    def _attach_disks(self):
        """Stands in for the NVMe driver and udev. The root disk starts second, and each boot renumbers."""
        others = [*self.local, *filter(None, [self.ebs])]
        order = [*others[:1], self.root_disk, *others[1:]]
        self.path("/dev/disk/by-id").mkdir(parents=True)
        self.names = {}
        for position, disk in enumerate(order):
            name = f"nvme{(position + self._boots) % len(order)}n1"
            self.names[disk] = f"/dev/{name}"
            model = "EC2_NVMe_Instance_Storage_AWS" if disk in self.local else "Elastic_Block_Store_vol"
            nodes = [("", "", disk.device), ("p1", "-part1", disk.partition)]
            for suffix, link_suffix, device in (entry for entry in nodes if Path(entry[2]).exists()):
                os.mknod(self.path(f"/dev/{name}{suffix}"), stat.S_IFBLK | 0o600, Path(device).stat().st_rdev)
                for namespace in ("", "-ns-1", "_1"):
                    link = f"/dev/disk/by-id/nvme-Amazon_{model}{position}{namespace}{link_suffix}"
                    self.path(link).symlink_to(f"../../{name}{suffix}")
        self.path("/dev/xvda").symlink_to(Path(self.names[self.root_disk]).name)
        if self.ebs:
            self.path(self._ebs_device).symlink_to(Path(self.names[self.ebs]).name)
        self.write("/run/array-device", str(self.array.number))
