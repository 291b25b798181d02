"""Small datasets whose every byte can be told from a sample's name."""

import hashlib
import io

import numpy as np
from PIL import Image

from shardline.shards import Sample, write_dataset


def payload(name, size):
    return hashlib.shake_128(name.encode()).digest(size)


def write(location, count, *, shards=3, size=1000):
    samples = (Sample(f"{n}.bin", n % 3, {"bin": payload(f"{n}.bin", size)}) for n in range(count))
    in_tar = 3 * 512 + -(-size // 512) * 512
    shard_size = -(-count // shards) * in_tar + 2048
    return write_dataset(location, {"train": samples}, classes=["a", "b", "c"], shard_size=shard_size)


def write_images(location, count):
    def sample(n):
        file = io.BytesIO()
        coarse = np.random.default_rng(n).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(coarse).resize((64 + n % 7, 48)).save(file, "JPEG" if n % 5 else "PNG")
        return Sample(f"{n}.jpg", n, {"jpg": file.getvalue()})

    return write_dataset(location, {"train": map(sample, range(count))}, classes=list(map(str, range(count))))


def names(batches):
    """The names in order, having checked each sample's bytes and label."""
    found = []
    for batch in batches:
        for sample in batch:
            assert sample.fields["bin"] == payload(sample.name, len(sample.fields["bin"]))
            assert sample.label == int(sample.name.removesuffix(".bin")) % 3
            found.append(sample.name)
    return found


def each_once(found, count):
    return sorted(found) == sorted(f"{n}.bin" for n in range(count))


def shard_bytes_served(s3):
    return sum(read.length for read in s3.reads if read.key.endswith(".tar"))
