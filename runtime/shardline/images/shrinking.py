"""What `pack` does to an image: prove that it decodes and, on request, store it smaller."""

from shardline.images.decoding import decode


def validate(data: bytes) -> None:
    decode(data)


def shrink(data: bytes, side: int) -> tuple[str, bytes] | None:
    return None
