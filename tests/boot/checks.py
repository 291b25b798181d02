"""What must hold on a booted node of either fleet."""

import shutil
import time

from shardline.contract import node


def assert_booted(machine):
    assert machine.status == node.BOOT_OK, machine.log
    wanted = machine.ebs or (machine.local[0] if len(machine.local) == 1 else machine.array)
    assert machine.cache_disk is wanted
    assert wanted.signature("TYPE") == "xfs"
    if wanted is machine.array:
        assert {disk.signature("TYPE") for disk in machine.local} == {"linux_raid_member"}
    assert machine.root_disk.signature("PTTYPE") == "gpt"


def assert_mounted(machine, mount, name, content):
    assert machine.output("cat", f"{mount}/{name}") == content
    assert "Read-only file system" in machine.run("touch", f"{mount}/new").stderr
    options = machine.calls("mount-s3")[-1]
    assert options["cache"] == node.MOUNTPOINT_CACHE
    size_mib = shutil.disk_usage(machine.path(node.CACHE_VOLUME)).total / (1 << 20)
    assert abs(options["max_cache_size"] - size_mib * node.MOUNTPOINT_SHARE / 100) <= 1


def shipped_log(account, machine):
    """The lines in CloudWatch Logs under the instance's id."""
    logs = account.client("logs")
    groups = [group["logGroupName"] for group in logs.describe_log_groups()["logGroups"]]
    return [
        event["message"]
        for group in groups
        if logs.describe_log_streams(logGroupName=group, logStreamNamePrefix=machine.instance_id)[
            "logStreams"
        ]
        for event in logs.get_log_events(logGroupName=group, logStreamName=machine.instance_id)["events"]
    ]


def eventually(read, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return value
