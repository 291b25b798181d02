"""kserve_peer.py PORT VERSION_FOLDER [TIMM_NAME]: kserve's server, on OpenVINO or on eager PyTorch.

Tuned: bodies are raw bytes, with no JSON or base64; work runs on threads; nothing is logged.
"""

import asyncio
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvloop
from handlers import DECODERS, openvino_model, read_card, torch_model

from shardline.serving.options import cpu_count


def main(port: str, folder: str, timm_name: str | None = None) -> None:
    del sys.argv[1:]  # kserve parses them when it is imported
    import kserve
    from kserve.protocol.rest.server import RESTServer

    preprocessing = read_card(Path(folder)).preprocessing
    if timm_name:
        logits, threads = torch_model(timm_name, preprocessing), ThreadPoolExecutor(cpu_count())
    else:
        logits = openvino_model(Path(folder), PERFORMANCE_HINT="THROUGHPUT")
        threads = ThreadPoolExecutor(2 * cpu_count())

    class Classifier(kserve.Model):
        async def predict(self, payload: bytes, headers: object = None) -> dict[str, int]:
            def work() -> int:
                return int(logits(DECODERS[self.name](payload, preprocessing)).argmax())

            return {"index": await asyncio.get_running_loop().run_in_executor(threads, work)}

    server = kserve.ModelServer(enable_grpc=False, enable_latency_logging=False)
    for decoder in DECODERS:
        model = Classifier(decoder)
        model.ready = True
        server.register_model(model)
    # As ModelServer.start does it, but on loopback.
    rest = RESTServer(
        "kserve.model_server:app", server.dataplane, server.model_repository_extension, int(port)
    )
    rest.config.host = "127.0.0.1"
    logging.disable(logging.INFO)
    uvloop.run(rest.start())


if __name__ == "__main__":
    main(*sys.argv[1:])
