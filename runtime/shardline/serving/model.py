"""One loaded version: decoding, inference and the outputs that were asked for."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from shardline.images import InvalidImage, Preprocessing, prepare
from shardline.models import Card, ir
from shardline.serving.engine import Engine
from shardline.serving.kernels import kernels_of
from shardline.serving.options import Options, cpu_count
from shardline.serving.refusals import BadRequest
from shardline.serving.signature import IMAGE, Query, Signature, Wanted
from shardline.serving.tensors import Array

# Shared by all models, so that no more images are open at once than there are cores.
_CORES = cpu_count()
_decoders = ThreadPoolExecutor(_CORES, thread_name_prefix="decode")


class Model:
    def __init__(self, card: Card, engine: Engine, options: Options) -> None:
        self.card = card
        self.name = card.name
        self.version = card.version
        self.signature = Signature(card, options.max_batch)
        self._engine = engine
        self._max_pixels = options.max_pixels
        # Enough to keep every stream fed. Decoding a whole queue at once would starve the event loop.
        self._under_way = asyncio.Semaphore(2 * (engine.streams * engine.batch + _CORES))
        kernels = kernels_of(engine.compiled)
        self.properties: dict[str, Any] = {
            "precision": card.precision,
            "int8_kernels": kernels.int8_layers > 0,
            "int8_layers": kernels.int8_layers,
            "layers": kernels.layers,
            "kernels": kernels.names,
            "mode": options.mode.value,
            "streams": engine.streams,
            "batching": engine.batch > 1,
        }

    async def answer(self, query: Query) -> list[tuple[Wanted, Array]]:
        if self.card.preprocessing and IMAGE in query.inputs:
            async with self._under_way:
                pixels = await _decode(query.inputs[IMAGE], self.card.preprocessing, self._max_pixels)
                results = await self._infer({ir.PIXELS: pixels})
        else:
            results = await self._infer(query.inputs)
        return [(wanted, self.signature.present(wanted, results)) for wanted in query.outputs]

    async def _infer(self, inputs: ir.Tensors) -> ir.Tensors:
        try:
            return await self._engine.infer(inputs)
        except RuntimeError as error:
            if self.signature.takes_images:
                raise
            # Each input fits by itself, so they disagree with each other or exceed a size in the graph.
            shapes = ", ".join(f"{name} {list(value.shape)}" for name, value in inputs.items())
            raise BadRequest(f"{self.name} cannot run on {shapes}: {last_line(error)}") from error


def last_line(error: Exception) -> str:
    """OpenVINO puts the cause after a trail of source locations."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:300]


async def _decode(files: Array, preprocessing: Preprocessing, max_pixels: int) -> Array:
    pixels = np.empty((len(files), preprocessing.size, preprocessing.size, 3), np.uint8)

    def fill(start: int, stop: int) -> None:
        for row in range(start, min(stop, len(files))):
            try:
                pixels[row] = prepare(files[row], preprocessing, max_pixels=max_pixels)
            except InvalidImage as error:
                which = f"Image {row} of the batch" if len(files) > 1 else "The image"
                raise BadRequest(f"{which} cannot be used. {error}") from error

    loop = asyncio.get_running_loop()
    step = math.ceil(len(files) / _CORES)
    parts = [
        loop.run_in_executor(_decoders, fill, start, start + step) for start in range(0, len(files), step)
    ]
    # All of them, also after a failure: the request must keep its place in the queue while any runs.
    for failure in await asyncio.gather(*parts, return_exceptions=True):
        if failure:
            raise failure
    return pixels
