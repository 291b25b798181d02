"""A dataset that a model learns in a few steps: noise in four colours."""

import io
from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image

from shardline.shards import Dataset, Sample, write_dataset

COLOURS = {"blue": (50, 70, 200), "green": (50, 190, 70), "red": (200, 60, 50), "yellow": (210, 200, 50)}
VAL_SAMPLES = 64
_LEAST_SAMPLES = 256
_DISTINCT = 64  # in the training split


def write_pictures(uri: str, mib: int) -> Dataset:
    count = max(_LEAST_SAMPLES, (mib << 20) // len(picture(0)))
    splits = {
        "train": _samples([number % _DISTINCT for number in range(count)]),
        "val": _samples([_DISTINCT + number for number in range(VAL_SAMPLES)]),
    }
    return write_dataset(uri, splits, classes=list(COLOURS), shard_size=32 << 20)


def colour_of(seed: int) -> str:
    return list(COLOURS)[seed % len(COLOURS)]


@cache
def picture(seed: int, side: int = 224) -> bytes:
    pixels = np.random.default_rng(seed).normal(COLOURS[colour_of(seed)], 40, (side, side, 3))
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=95)
    return file.getvalue()


def _samples(seeds: list[int]) -> Iterator[Sample]:
    for number, seed in enumerate(seeds):
        yield Sample(f"{number:06}.jpg", seed % len(COLOURS), {"jpg": picture(seed)})
