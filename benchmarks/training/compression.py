"""Trains once with each gradient compression, and asks the kernel how many bytes rank 0 sent. Linux only.

    GLOO_SOCKET_IFNAME=lo torchrun --nproc-per-node 2 benchmarks/training/compression.py DATASET

DATASET should be a folder, so that the ranks' own connections are the only ones.
"""

import argparse
import os
import socket
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import torch.distributed as dist

from shardline.training.engine import train
from shardline.training.settings import Settings

_BYTES_ACKED = 120  # the offset of tcpi_bytes_acked in struct tcp_info


def tcp_bytes_sent() -> int:
    """Over the sockets that this process has open, headers of gloo's messages included."""
    total = 0
    for path in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if str(path.readlink()).startswith("socket:"):
                with socket.socket(fileno=os.dup(int(path.name))) as connection:
                    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
                    total += struct.unpack_from("Q", info, _BYTES_ACKED)[0]
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--modes", nargs="+", default=["none", "fp16", "bf16", "powersgd"])
    options = parser.parse_args()
    dist.init_process_group("gloo")
    with tempfile.TemporaryDirectory() as own:
        scratch = [own]
        dist.broadcast_object_list(scratch)
        for mode in options.modes:
            flags = {"epochs": options.epochs, "compress": mode, "device": "cpu"}
            before = tcp_bytes_sent()
            result = train(Settings.from_flags(data=options.dataset, out=f"{scratch[0]}/{mode}", **flags))
            sent = tcp_bytes_sent() - before
            if dist.get_rank() == 0:
                line = f"{mode:9} accuracy {result.val_accuracy:.2%}  TCP {sent / 1e6:.1f} MB"
                reported = result.gradient_bytes_sent
                print(f"{line}  reported {reported / 1e6:.1f} MB" if reported else line)
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
