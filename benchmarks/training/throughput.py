"""Compares `shardline train` with a bare PyTorch loop whose batches already lie on the device.

    python benchmarks/training/throughput.py --model resnet50 --precision bf16

Both train with the same precision, memory layout and optimizer, in alternate rounds. Shardline also
streams 500 x 375 JPEGs from a loopback stand-in for S3, with no cache, checks, decodes and crops them, and
logs. Neither's first steps are timed.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import timm
import torch

from shardline.storage import open_store
from shardline.tools.bench.data.photos import CLASSES, write_shards
from shardline.tools.bench.standin import StandIn
from shardline.training.engine import train
from shardline.training.settings import Settings

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def bare(options: argparse.Namespace) -> float:
    torch.backends.cudnn.benchmark = True
    model = timm.create_model(options.model, num_classes=CLASSES)
    model.to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), fused=DEVICE.type == "cuda")
    shape = options.batch_size, options.image_size, options.image_size, 3
    images = [torch.randn(shape, device=DEVICE).permute(0, 3, 1, 2) for _ in range(4)]
    labels = torch.randint(CLASSES, (options.batch_size,), device=DEVICE)

    def clock_after(steps: int) -> float:
        for step in range(steps):
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=options.precision == "bf16"):
                loss = torch.nn.functional.cross_entropy(model(images[step % len(images)]), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        loss.item()
        return time.perf_counter()

    start = clock_after(options.untimed)
    return options.steps * options.batch_size / (clock_after(options.steps) - start)


def shardline(options: argparse.Namespace, data: str, out: Path) -> tuple[float, float]:
    """Samples a second by the wall clock of the run's metrics file, and the share of that spent waiting."""
    names = "model", "image_size", "batch_size", "precision", "workers"
    flags = {name: getattr(options, name) for name in names}
    flags |= {"max_steps": options.untimed + options.steps, "log_every": options.untimed}
    train(Settings.from_flags(data=data, out=str(out), **flags))
    first, *rows = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    rate = options.steps * options.batch_size / (rows[-1]["time"] - first["time"])
    return rate, statistics.mean(row["data_wait_share"] for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--untimed", type=int, default=50, help="also the steps between rows of metrics")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, StandIn(Path(scratch)) as s3:
        os.environ.update(s3.environment)
        data, count = "s3://bucket/data", (options.untimed + options.steps) * options.batch_size
        write_shards(open_store(Path(scratch, "bucket/data")), count, 256 << 20)
        ratios = []
        for number in range(options.rounds):
            baseline, (rate, waited) = bare(options), shardline(options, data, Path(scratch, str(number)))
            ratios.append(rate / baseline)
            print(
                f"bare {baseline:,.1f}/s  shardline {rate:,.1f}/s  data wait {waited:.1%}  {ratios[-1]:.1%}"
            )
    hardware = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU"
    print(f"median {statistics.median(ratios):.1%} of the bare loop, on {hardware}, from {s3.description}")


if __name__ == "__main__":
    main()
