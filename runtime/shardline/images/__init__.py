"""Encoded images to the pixels that a viewer shows. Every function is thread-safe and releases the GIL."""

from shardline.images.decoding import decode
from shardline.images.formats import IMAGE_EXTENSIONS, MAX_PIXELS, ImageTooLarge, InvalidImage, Pixels
from shardline.images.preprocessing import Preprocessing, RandomCrop, prepare, random_crop

__all__ = [
    "IMAGE_EXTENSIONS",
    "MAX_PIXELS",
    "ImageTooLarge",
    "InvalidImage",
    "Pixels",
    "Preprocessing",
    "RandomCrop",
    "decode",
    "prepare",
    "random_crop",
]
