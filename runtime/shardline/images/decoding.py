"""Whole images."""

from shardline.images.formats import MAX_PIXELS, Pixels, opened
from shardline.images.viewing import as_viewed


def decode(data: bytes, *, max_pixels: int = MAX_PIXELS) -> Pixels:
    """The image as a viewer shows it: upright, sRGB, 8 bits deep, with white behind any transparency."""
    with opened(data, max_pixels) as image:
        return as_viewed(image)
