"""Runs in a job, and stores what it finds on its node: python -m shardline.tools.smoke.probe URI"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from shardline.contract import env, node
from shardline.errors import ShardlineError
from shardline.loading import Loader
from shardline.shards import Sample
from shardline.storage import open_store, split_object
from shardline.tools.smoke.facts import NodeFacts


def probe() -> NodeFacts:
    state, cache = Path(os.environ[env.STATE_DIR]), Path(os.environ[env.CACHE_DIR])
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True) if shutil.which(query[0]) else None
    has_cuda = torch.cuda.is_available() and torch.ones(1, device="cuda").item() == 1
    rates: dict[str, float] = {}
    read_error = missing_key_error = None
    try:
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            rates["S3"] = _read_rate(cache_dir=folder)
            rates["the cache"] = _read_rate(cache_dir=folder)
        rates["the mount"] = _read_rate(client="mount")
    except ShardlineError as error:
        read_error = str(error)
    try:
        for variable in (env.DATASETS, env.RUNS, env.MODELS):
            open_store(os.environ[variable]).exists("no/such/key")
    except ShardlineError as error:
        missing_key_error = str(error)
    return NodeFacts(
        gpus=tuple(listed.stdout.splitlines()) if listed and not listed.returncode else (),
        cuda=torch.version.cuda if has_cuda else None,
        gpus_are_watched=(state / node.GPUS_CHECKED).exists(),
        boot_log=(state / node.BOOT_LOG).read_text(errors="replace"),
        mount_type=_file_system(Path(os.environ[env.DATASETS_MOUNT])),
        cache_type=_file_system(cache),
        cache_gib=shutil.disk_usage(cache).total >> 30,
        read_mb_per_second=rates,
        read_error=read_error,
        missing_key_error=missing_key_error,
        secrets={
            name: bool(os.environ.get(name)) for name in os.environ.get(env.SECRETS, "").split(",") if name
        },
    )


def _size(sample: Sample) -> int:
    return len(sample.image)


def _read_rate(**options: Any) -> float:
    started = time.perf_counter()
    loader = Loader(os.environ[env.DATA], batch_size=64, transform=_size, workers=0, **options)
    try:
        return sum(int(sizes.sum()) for sizes in loader) / 1e6 / (time.perf_counter() - started)
    finally:
        loader.close()


def _file_system(path: Path) -> str:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return max(reversed(mounts), key=lambda it: len(it[1]) if path.is_relative_to(it[1]) else -1)[2]


if __name__ == "__main__":
    store, key = split_object(sys.argv[1])
    store.write(key, probe().encode())
