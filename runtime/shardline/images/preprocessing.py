"""The square that a model sees: a centre crop for evaluation and serving, a random one for training."""

import math
import random
from functools import partial
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from shardline.images.decoding import decode_square
from shardline.images.formats import MAX_PIXELS, Pixels
from shardline.images.resampling import Box, Interpolation

_Share = Annotated[float, Field(gt=0, le=1)]
_Side = Annotated[int, Field(gt=0, le=4096)]


class Preprocessing(BaseModel):
    """Stored with runs and models. `mean` and `std` are for pixels scaled to 0..1, after `prepare`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: _Side = 224
    crop_fraction: _Share = 0.875  # of the shorter side
    interpolation: Interpolation = "bilinear"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)

    def box(self, width: int, height: int) -> Box:
        side = min(width, height) * self.crop_fraction
        return Box((width - side) / 2, (height - side) / 2, side, side)


class RandomCrop(BaseModel):
    """The distribution of torchvision's RandomResizedCrop followed by RandomHorizontalFlip."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: _Side = 224
    scale: tuple[_Share, _Share] = (0.08, 1.0)  # of the image's area
    ratio: tuple[PositiveFloat, PositiveFloat] = (3 / 4, 4 / 3)  # width to height
    flip: bool = True

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.scale[0] > self.scale[1] or self.ratio[0] > self.ratio[1]:
            raise ValueError("scale and ratio are each (smallest, largest)")
        return self

    def box(self, width: int, height: int, rng: random.Random) -> Box:
        for _ in range(10):
            area = width * height * rng.uniform(*self.scale)
            ratio = math.exp(rng.uniform(math.log(self.ratio[0]), math.log(self.ratio[1])))
            w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if 0 < w <= width and 0 < h <= height:
                left, top = int(rng.random() * (width - w + 1)), int(rng.random() * (height - h + 1))
                return Box(left, top, w, h)
        w = max(1, min(width, round(height * self.ratio[1])))
        h = max(1, min(height, round(width / self.ratio[0])))
        return Box((width - w) // 2, (height - h) // 2, w, h)


def prepare(data: bytes, preprocessing: Preprocessing, *, max_pixels: int = MAX_PIXELS) -> Pixels:
    """The size x size x 3 centre crop. Evaluation, calibration and serving all call this and nothing else."""
    size, interpolation = preprocessing.size, preprocessing.interpolation
    return decode_square(data, preprocessing.box, size, interpolation, max_pixels=max_pixels)


def random_crop(data: bytes, crop: RandomCrop, seed: int, *, out: Pixels | None = None) -> Pixels:
    """A size x size x 3 training view, fixed by `seed`. `out`, if given, is filled and returned."""
    rng = random.Random(seed)
    flip = rng.random() < 0.5 and crop.flip
    pixels = decode_square(data, partial(crop.box, rng=rng), crop.size, "bilinear", rough=True)
    if flip:
        pixels = np.asarray(cv2.flip(pixels, 1), np.uint8)
    if out is None:
        return pixels
    out[:] = pixels
    return out
