"""Stands in for mdadm on a kernel with no RAID driver.

Members get a real superblock, so that other tools see them as taken. The data is on a separate loop device.
"""

import argparse
import json
import os
import stat
import struct
import sys
from pathlib import Path

MAGIC = struct.pack("<I", 0xA92B4EFC)
SUPERBLOCK_AT = 4096


def superblock():
    block = bytearray(256)
    block[:8] = MAGIC + struct.pack("<I", 1)
    struct.pack_into("<Q", block, 144, SUPERBLOCK_AT // 512)
    total = sum(struct.unpack("<64I", block))
    struct.pack_into("<I", block, 216, (total & 0xFFFFFFFF) + (total >> 32))
    return block


def is_member(disk):
    with disk.open("rb") as device:
        device.seek(SUPERBLOCK_AT)
        return device.read(4) == MAGIC


def start_array(link):
    os.mknod("/dev/md127", stat.S_IFBLK | 0o600, int(Path("/run/array-device").read_text()))
    link.parent.mkdir(exist_ok=True)
    link.symlink_to("../md127")


if sys.argv[1:] == ["--assemble", "--scan"]:
    if not any(map(is_member, Path("/dev").glob("nvme*n1"))):
        sys.exit("mdadm: No arrays found in config file or automatically")
    start_array(Path("/dev/md/shardline_0"))
    sys.exit()

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--create", type=Path, required=True)
parser.add_argument("--run", action="store_true")
parser.add_argument("--homehost")
parser.add_argument("--level", choices=["0"], required=True)
parser.add_argument("--raid-devices", type=int, required=True)
parser.add_argument("members", nargs="+")
options = parser.parse_args()
if (
    not 1
    < options.raid_devices
    == len(options.members)
    == len({Path(m).stat().st_rdev for m in options.members})
):
    sys.exit("mdadm: an array needs as many different devices as --raid-devices says, and at least two")
for member in options.members:
    descriptor = os.open(member, os.O_WRONLY | os.O_EXCL | os.O_SYNC)
    os.pwrite(descriptor, superblock(), SUPERBLOCK_AT)
start_array(options.create)
with Path("/var/lib/standins/mdadm.calls").open("a") as calls:
    print(json.dumps(options.members), file=calls)
