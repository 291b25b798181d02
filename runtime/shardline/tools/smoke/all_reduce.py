"""Runs on every rank of a job, and stores the rate: torchrun -m shardline.tools.smoke.all_reduce URI"""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist

from shardline.storage import split_object

_ROUNDS = 10


def measure(nccl_log: Path) -> dict[str, object]:
    os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=str(nccl_log))
    on_gpus = torch.cuda.is_available()
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if on_gpus else "gloo")
    ranks = dist.get_world_size()
    values = torch.ones(1 << (26 if on_gpus else 22), device="cuda" if on_gpus else "cpu")
    dist.all_reduce(values)  # untimed, since it makes the connections
    is_right = bool((values == ranks).all())
    started = time.perf_counter()
    for _ in range(_ROUNDS):
        dist.all_reduce(values.zero_())
    values[0].item()
    bytes_a_second = _ROUNDS * values.nbytes / (time.perf_counter() - started)
    backend = str(dist.get_backend())
    dist.destroy_process_group()
    return {
        "ranks": ranks,
        "backend": backend,
        "mib": values.nbytes >> 20,
        "is_right": is_right,
        "bus_gb_per_second": bytes_a_second * 2 * (ranks - 1) / ranks / 1e9,  # as nccl-tests defines it
        "efa": nccl_log.exists() and used_efa(nccl_log.read_text(errors="replace")),
    }


def used_efa(nccl_log: str) -> bool:
    """The plugin may find EFA, and NCCL still fall back on sockets."""
    found = re.search("Selected provider is efa", nccl_log, re.IGNORECASE)
    return bool(found) and not re.search("Using network Socket|NET/Socket/", nccl_log)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder, "nccl.log"))
    if os.environ["RANK"] == "0":
        store, key = split_object(sys.argv[1])
        store.write(key, json.dumps(result).encode())
