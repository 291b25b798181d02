import io

import pytest
from PIL import Image
from sklearn.datasets import load_digits

from shardline.shards import Sample, write_dataset


def write_digits(location, train, val):
    digits = load_digits()

    def samples(start, stop):
        for number in range(start, stop):
            Image.fromarray((digits.images[number] * 15).astype("uint8")).save(png := io.BytesIO(), "PNG")
            yield Sample(f"{number}.png", int(digits.target[number]), {"png": png.getvalue()})

    splits = {"train": samples(0, train)} | ({"val": samples(train, train + val)} if val else {})
    return write_dataset(location, splits, classes=list("0123456789")).uri


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """160 training images: with batches of 8, 20 steps an epoch on one rank and 10 on two."""
    return write_digits(tmp_path_factory.mktemp("digits"), train=160, val=49)
