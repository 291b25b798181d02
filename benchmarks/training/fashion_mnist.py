"""Writes Fashion-MNIST (Zalando Research, MIT licence) as a dataset. Its test set becomes `val`.

apt-get install dataset-fashion-mnist
python benchmarks/training/fashion_mnist.py DATASET
"""

import argparse
import gzip
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from shardline.shards import Sample, write_dataset

CLASSES = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


def samples(folder: Path, part: str) -> Iterator[Sample]:
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    pictures = np.frombuffer(images, np.uint8).reshape(-1, 28, 28)
    for number, (pixels, label) in enumerate(zip(pictures, labels, strict=True)):
        Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
        yield Sample(f"{number:05}.png", label, {"png": png.getvalue()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--source", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    options = parser.parse_args()
    splits = {"train": samples(options.source, "train"), "val": samples(options.source, "t10k")}
    print(write_dataset(options.dataset, splits, classes=CLASSES).splits)


if __name__ == "__main__":
    main()
