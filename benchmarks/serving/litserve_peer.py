"""litserve_peer.py PORT VERSION_FOLDER: LitServe on OpenVINO. The first byte of a body names its decoder.

Tuned: bodies are raw bytes; there are two single-threaded workers for each core, so that none idles while
a request crosses between processes; replies go by ZeroMQ; nothing is logged.
"""

import sys
from pathlib import Path
from typing import Annotated

import litserve
from fastapi import Body
from handlers import DECODERS, openvino_model, read_card

from shardline.images import Pixels
from shardline.serving.options import cpu_count


class Classifier(litserve.LitAPI):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def setup(self, device: str) -> None:
        self.preprocessing = read_card(self.folder).preprocessing
        self.logits = openvino_model(self.folder, INFERENCE_NUM_THREADS=1, ENABLE_CPU_PINNING=False)

    def decode_request(self, request: Annotated[bytes, Body()]) -> Pixels:
        return list(DECODERS.values())[request[0]](request[1:], self.preprocessing)

    def predict(self, pixels: Pixels) -> dict[str, int]:
        return {"index": int(self.logits(pixels).argmax())}


if __name__ == "__main__":
    port, folder = sys.argv[1:]
    server = litserve.LitServer(
        Classifier(Path(folder)), accelerator="cpu", workers_per_device=2 * cpu_count(), fast_queue=True
    )
    server.run("127.0.0.1", port, num_api_servers=1, log_level="warning", generate_client_file=False)
